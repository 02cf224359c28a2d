//! The gate as Markdown, for a pull request.

use super::comparison::{self, TableData};
use super::text::checks::{self, pass_or_fail};
use super::text::sections::{ABSENT, Detail, Figure, sections};
use super::text::{drains, lead, outline, printable, strings, table_row};
use crate::analysis::compare::{Comparison, Verdict};
use crate::results::Results;

pub(crate) fn render(results: Option<&Results>, comparison: Option<&Comparison>) -> String {
    let mut blocks = results.map(run_blocks).unwrap_or_default();
    if let Some(comparison) = comparison {
        // A failure goes first, so that the reader does not see a PASS above it.
        let position = if comparison.passed { blocks.len() } else { 0 };
        blocks.splice(position..position, comparison_blocks(comparison));
        let loosened = comparison.loosened.iter();
        blocks.splice(0..0, loosened.map(|text| labelled("Loosened", text)));
    }
    blocks.join("\n\n") + "\n"
}

fn run_blocks(results: &Results) -> Vec<String> {
    let title = format!("## {}", escape(&results.name));
    let mut blocks = vec![title, outline::provenance(results)];
    if results.interrupted {
        blocks.push(outline::INTERRUPTED.into());
    }
    if let Some((passed, sentence)) = checks::verdict(results) {
        blocks.push(labelled(pass_or_fail(passed), &sentence));
    }
    for point in lead::points(results) {
        blocks.push(labelled(point.kind.label(), &point.text));
        // An indented block is code, whatever the command holds.
        blocks.extend(
            point
                .replay
                .map(|command| format!("    {}", printable(&command))),
        );
    }
    for (severity, text) in outline::findings(results) {
        blocks.push(labelled(outline::severity_name(severity), &text));
    }
    let names = results.strategies.iter().map(|each| each.name.clone());
    let header = |corner: &str| table_row(corner.into(), names.clone());
    let mut rows = Vec::new();
    for (rule, outcomes) in checks::rows(results) {
        let cells = outcomes.iter().map(|outcome| match outcome {
            Some(outcome) => format!("{} {}", outcome.value, pass_or_fail(outcome.passed)),
            None => ABSENT.into(),
        });
        rows.push(table_row(rule, cells));
        rows.extend(
            checks::chances(&outcomes).map(|cells| table_row(checks::CHANCE.into(), cells)),
        );
    }
    if !rows.is_empty() {
        blocks.push(table((header("Threshold"), rows)));
    }
    for (strategies, rows) in drains::list(results) {
        let mut header = strings(&drains::HEADER);
        if !strategies.is_empty() {
            header[0] += &format!(" under {strategies}");
        }
        blocks.push(table((header, rows)));
    }
    let mut tables = Vec::new();
    for (title, section) in sections(results, Detail::Brief) {
        let mut rows = Vec::new();
        for row in section {
            let cells = row.figures.iter().map(Figure::text);
            rows.push(table_row(row.metric.label().into(), cells));
        }
        tables.push(table((header(&title), rows)));
    }
    blocks.push(collapsed("Figures", &tables.join("\n\n")));
    blocks
}

fn comparison_blocks(comparison: &Comparison) -> Vec<String> {
    let outcome = pass_or_fail(comparison.passed);
    let verdict = labelled(outcome, &comparison::verdict(comparison));
    let mut blocks = vec!["## Against the baseline".into(), verdict];
    for (label, text) in comparison::lead(comparison) {
        blocks.push(labelled(label, &text));
    }
    for remark in comparison::remarks(comparison) {
        blocks.push(escape(&remark));
    }
    blocks.extend(comparison::settings(comparison).map(table));
    blocks.extend(comparison::changes(comparison, |verdict| verdict <= Verdict::New).map(table));
    let is_minor = |verdict| matches!(verdict, Verdict::Changed | Verdict::Tolerated);
    if let Some(minor) = comparison::changes(comparison, is_minor) {
        blocks.push(collapsed("Other changes", &table(minor)));
    }
    blocks
}

fn labelled(label: &str, text: &str) -> String {
    format!("**{label}:** {}", escape(text))
}

fn collapsed(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>")
}

fn table((header, rows): TableData) -> String {
    let line = |cells: &Vec<String>| {
        let cells: Vec<String> = cells.iter().map(|cell| escape(cell)).collect();
        format!("| {} |", cells.join(" | "))
    };
    let mut lines = vec![line(&header), format!("|{}", "---|".repeat(header.len()))];
    lines.extend(rows.iter().map(line));
    lines.join("\n")
}

/// Keeps text from becoming markup, a link, a mention or a reference.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_in_word =
            before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '_' if is_in_word => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            // GitHub links these even when they are escaped. An invisible character prevents it.
            '@' | '#' => escaped += &format!("{character}&#8288;"),
            ':' if after.starts_with("//") => escaped += "&#8288;:",
            '.' if before.ends_with("www") => escaped += "&#8288;.",
            _ => escaped.push(character),
        }
    }
    escaped
}

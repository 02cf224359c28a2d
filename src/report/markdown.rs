//! The gate as Markdown, for a pull request.

use super::comparison::{self, Grid};
use super::text::checks::{self, pass_or_fail};
use super::text::sections::{ABSENT, Detail, sections};
use super::text::{drains, outline, printable};
use crate::analysis::compare::{Comparison, Verdict};
use crate::results::Results;

pub fn render(results: Option<&Results>, comparison: Option<&Comparison>) -> String {
    let mut parts = [results.map(of_run), comparison.map(of_comparison)];
    // A reader must not meet a PASS above the failure.
    if comparison.is_some_and(|comparison| !comparison.passed) {
        parts.reverse();
    }
    let loosened = comparison
        .iter()
        .flat_map(|comparison| &comparison.loosened);
    let loosened = loosened.map(|text| format!("**Loosened:** {}", escape(text)));
    Vec::from_iter(loosened.chain(parts.into_iter().flatten().flatten())).join("\n\n") + "\n"
}

fn of_run(results: &Results) -> Vec<String> {
    let mut blocks = vec![
        format!("## {}", escape(&results.name)),
        outline::provenance(results),
    ];
    blocks.extend(results.interrupted.then(|| outline::INTERRUPTED.into()));
    blocks.extend(outline::findings(results).map(|(severity, text)| {
        format!(
            "**{}:** {}",
            outline::severity_name(severity),
            escape(&text)
        )
    }));
    let header = |corner: &str| {
        let names = results
            .strategies
            .iter()
            .map(|strategy| strategy.name.clone());
        [corner.into()].into_iter().chain(names).collect()
    };
    if let Some((passed, sentence)) = checks::verdict(results) {
        let rows = checks::rows(results).into_iter().map(|row| {
            let cells = row.outcomes.into_iter().map(|outcome| match outcome {
                Some(outcome) => format!("{} {}", outcome.value, pass_or_fail(outcome.passed)),
                None => ABSENT.into(),
            });
            [row.rule].into_iter().chain(cells).collect()
        });
        blocks.push(format!(
            "**{}:** {}",
            pass_or_fail(passed),
            escape(&sentence)
        ));
        blocks.push(table((header("Threshold"), rows.collect())));
    }
    for (strategies, rows) in drains::list(results) {
        let mut header = Vec::from(drains::HEADER.map(String::from));
        if !strategies.is_empty() {
            header[0] += &format!(" under {strategies}");
        }
        blocks.push(table((header, rows)));
    }
    let tables = sections(results, Detail::Brief).into_iter().map(|section| {
        let rows = section.rows.into_iter().map(|row| {
            let cells = row.figures.into_iter().map(|figure| match figure.spread {
                Some(spread) => format!("{} {spread}", figure.mean),
                None => figure.mean,
            });
            [row.label.into()].into_iter().chain(cells).collect()
        });
        table((header(&section.title), rows.collect()))
    });
    blocks.push(folded("Figures", &Vec::from_iter(tables).join("\n\n")));
    blocks
}

fn of_comparison(comparison: &Comparison) -> Vec<String> {
    let mut blocks = vec![
        "## Against the baseline".into(),
        format!(
            "**{}:** {}",
            pass_or_fail(comparison.passed),
            comparison::verdict(comparison)
        ),
    ];
    blocks.extend(
        comparison::remarks(comparison)
            .iter()
            .map(|remark| escape(remark)),
    );
    blocks.extend(comparison::settings(comparison).map(table));
    blocks.extend(comparison::changes(comparison, |verdict| verdict <= Verdict::New).map(table));
    let slight = |verdict| matches!(verdict, Verdict::Changed | Verdict::Tolerated);
    let slight = comparison::changes(comparison, slight).map(table);
    blocks.extend(slight.map(|table| folded("Other changes", &table)));
    blocks
}

fn folded(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>")
}

fn table((header, rows): Grid) -> String {
    let line = |cells: &Vec<String>| {
        format!(
            "| {} |",
            Vec::from_iter(cells.iter().map(|cell| escape(cell))).join(" | ")
        )
    };
    let rule = format!("|{}", "---|".repeat(header.len()));
    [line(&header), rule]
        .into_iter()
        .chain(rows.iter().map(line))
        .collect::<Vec<_>>()
        .join("\n")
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
            // Forges link these after parsing, whatever was escaped, unless something invisible intervenes.
            '@' | '#' => escaped += &format!("{character}&#8288;"),
            ':' if after.starts_with("//") => escaped += "&#8288;:",
            '.' if before.ends_with("www") => escaped += "&#8288;.",
            _ => escaped.push(character),
        }
    }
    escaped
}

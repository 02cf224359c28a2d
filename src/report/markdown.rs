//! The gate as Markdown, for a pull request.

use super::comparison::{self, TableData};
use super::outline::{self, Block, Cell, Detail, Statement};
use super::text::checks::pass_or_fail;
use super::text::{about, printable};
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
    let mut blocks = vec![
        format!("## {}", escape(&results.name)),
        about::provenance(results),
    ];
    let mut details_start = None;
    for block in outline::of(results, Detail::Full) {
        match block {
            Block::Verdict(verdict) => blocks.push(statement(&verdict)),
            // A comparison puts these before everything else.
            Block::Statements(all) => blocks.extend(
                all.iter()
                    .filter(|each| each.tag != "Loosened")
                    .map(statement),
            ),
            Block::Table(own) => {
                let texts = |row: Vec<Cell>| Vec::from_iter(row.into_iter().map(|cell| cell.text));
                blocks.push(table((
                    texts(own.header),
                    own.rows.into_iter().map(texts).collect(),
                )));
            }
            Block::Details => details_start = Some(blocks.len()),
            Block::Charts => {}
        }
    }
    let details = blocks.split_off(details_start.unwrap_or(blocks.len()));
    blocks.push(collapsed("Details", &details.join("\n\n")));
    blocks
}

fn statement(statement: &Statement) -> String {
    let mut text = labelled(statement.tag, &statement.text);
    // An indented block is code, whatever the command holds.
    if let Some(command) = &statement.replay {
        text += &format!("\n\n    {}", printable(command));
    }
    text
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

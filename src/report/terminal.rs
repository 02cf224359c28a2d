//! A run's report on a terminal.

use anstyle::{AnsiColor, Style};

use super::outline::{self, Block, Detail, Statement, Table, Tone};
use super::text::{Cell, about, labelled, paragraph, printable, styled_table};
use crate::results::Results;

/// The answer, the thresholds and the key figures. It is styled with ANSI codes, which never carry
/// a meaning that the words do not.
pub fn render(results: &Results) -> String {
    report(results, Detail::Brief)
}

/// The same with every figure, backlog and note.
pub fn render_details(results: &Results) -> String {
    report(results, Detail::Full)
}

fn report(results: &Results, detail: Detail) -> String {
    let mut parts = vec![
        styled(&results.name, Tone::Strong) + &styled(&about::provenance(results), Tone::Quiet),
    ];
    let opens_with_verdict = outline::opens_with_verdict(results);
    for block in outline::of(results, detail) {
        parts.push(match block {
            Block::Verdict(verdict) if opens_with_verdict => statement(&verdict),
            Block::Statements(statements) => statements.iter().map(statement).collect(),
            Block::Table(rows) => table(&rows),
            Block::Verdict(_) | Block::Charts | Block::Details => continue,
        });
    }
    let mut ending = String::new();
    if detail == Detail::Brief {
        ending += &styled(
            "--details gives every figure, backlog and note.",
            Tone::Quiet,
        );
    }
    // The verdict comes last, since that is what a report leaves on the screen. Its advice is given once.
    if let Some(mut verdict) = outline::verdict(results) {
        if opens_with_verdict && let Some(advice) = verdict.text.find(" To accept it") {
            verdict.text.truncate(advice);
        }
        ending += &statement(&verdict);
    }
    parts.extend(Some(ending).filter(|text| !text.is_empty()));
    parts.join("\n")
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Quiet => Style::new().dimmed(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Caution => AnsiColor::Yellow.on_default().bold(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
    }
}

fn styled(text: &str, tone: Tone) -> String {
    let (style, wrapped) = (style(tone), paragraph(text));
    format!("{style}{}{style:#}\n", wrapped.trim_end_matches('\n'))
}

fn statement(statement: &Statement) -> String {
    let (own, quiet) = (style(statement.tone).bold(), style(Tone::Quiet));
    let mut text = labelled(&format!("{own}{}:{own:#} ", statement.tag), &statement.text);
    // It is not wrapped, so that it can be pasted.
    if let Some(command) = &statement.replay {
        text += &format!("{quiet}Replay:{quiet:#} {}\n", printable(command));
    }
    text
}

fn table(table: &Table) -> String {
    let header = Vec::from_iter(
        table
            .header
            .iter()
            .map(|cell| Cell::new(&cell.text, style(Tone::Strong))),
    );
    let cells = |row: &Vec<outline::Cell>| {
        row.iter()
            .map(|cell| Cell::new(&cell.text, style(cell.tone)))
            .collect()
    };
    let rows = Vec::from_iter(table.rows.iter().map(cells));
    let note = table
        .note
        .map_or(String::new(), |note| styled(note, Tone::Quiet));
    styled_table(&header, &rows, table.labels, |column| column >= table.words) + &note
}

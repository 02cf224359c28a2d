//! The report on a terminal: the answer, then thresholds, the strategies side by side and findings.

use anstyle::{AnsiColor, Style};

use super::text::checks::{self, pass_or_fail};
use super::text::lead::{self, Kind};
use super::text::sections::{ABSENT, Detail, Figure, sections};
use super::text::{
    Cell, drains, labelled, outline, paragraph, paragraphs, printable, styled_table, table_row,
};
use crate::results::{Results, Severity};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// Styled with ANSI codes, which never carry a meaning that the words do not.
pub fn render(results: &Results) -> String {
    let mut heading = styled(&results.name, BOLD) + &styled(&outline::provenance(results), DIM);
    if results.interrupted {
        heading += &tagged("INTERRUPTED", BAD, outline::INTERRUPTED);
    }
    let mut loosened = String::new();
    for text in &results.loosened {
        loosened += &tagged("Loosened", CAUTION, text);
    }
    let mut losses = String::new();
    let mut other_findings = String::new();
    for (severity, text) in outline::findings(results) {
        let name = outline::severity_name(severity);
        match severity {
            Severity::Overload | Severity::Loss => losses += &tagged(name, BAD, &text),
            Severity::Warning => other_findings += &tagged(name, CAUTION, &text),
            Severity::Note => other_findings += &tagged(name, BOLD, &text),
        }
    }
    for note in &results.notes {
        other_findings += &tagged(outline::severity_name(Severity::Note), BOLD, note);
    }
    // The verdict also comes last, since that is what a long report leaves on the screen.
    let mut parts = vec![
        heading,
        loosened,
        verdict(results),
        answer(results),
        losses,
        thresholds(results),
        metrics(results),
        backlogs(results),
        paragraphs(&drains::remarks(results)),
        other_findings,
        verdict(results),
    ];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn styled(text: &str, style: Style) -> String {
    let wrapped = paragraph(text);
    format!("{style}{}{style:#}\n", wrapped.trim_end_matches('\n'))
}

fn tagged(tag: &str, style: Style, text: &str) -> String {
    labelled(&format!("{style}{tag}:{style:#} "), text)
}

/// A note under a table on how to read several runs. It is empty for a single run.
fn runs_note(results: &Results, note: &str) -> String {
    if results.has_several_runs() {
        styled(note, DIM)
    } else {
        String::new()
    }
}

fn side_by_side(results: &Results, corner: &str, rows: &[Vec<Cell>]) -> String {
    let mut header = vec![Cell::new(corner, BOLD)];
    for strategy in &results.strategies {
        header.push(Cell::new(&strategy.name, BOLD));
    }
    styled_table(&header, rows, |column| column > 0)
}

/// Each metric's means, and under them its worst runs if any differs.
fn metrics(results: &Results) -> String {
    let mean = |figure: &Figure| {
        let style = if figure.is_harm { BAD } else { PLAIN };
        Cell::new(&figure.text(), style)
    };
    let worst = |figure: &Figure| Cell::new(figure.worst.as_ref().unwrap_or(&figure.mean), DIM);
    let mut rows = Vec::new();
    for (title, section) in sections(results, Detail::Brief) {
        rows.push(vec![Cell::new(&title, BOLD)]);
        for row in &section {
            let label = Cell::new(&format!("  {}", row.metric.label()), PLAIN);
            rows.push(table_row(label, row.figures.iter().map(mean)));
            if row.figures.iter().any(|figure| figure.worst.is_some()) {
                let label = Cell::new("    worst run", DIM);
                rows.push(table_row(label, row.figures.iter().map(worst)));
            }
        }
    }
    if rows.is_empty() {
        return paragraph("Nothing was measured.");
    }
    side_by_side(results, "", &rows) + &runs_note(results, outline::SPREAD_NOTE)
}

fn backlogs(results: &Results) -> String {
    let mut rows = Vec::new();
    for (strategies, backlogs) in drains::list(results) {
        if !strategies.is_empty() {
            rows.push(vec![Cell::new(&strategies, BOLD)]);
        }
        for mut row in backlogs {
            if !strategies.is_empty() {
                row[0].insert_str(0, "  ");
            }
            rows.push(row.iter().map(|text| Cell::new(text, PLAIN)).collect());
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    let header = drains::HEADER.map(|name| Cell::new(name, BOLD));
    styled_table(&header, &rows, |column| column > 1) + &runs_note(results, drains::LIST_NOTE)
}

const fn style_of(passed: bool) -> Style {
    if passed { GOOD } else { BAD }
}

fn verdict(results: &Results) -> String {
    let Some((passed, verdict)) = checks::verdict(results) else {
        return String::new();
    };
    tagged(pass_or_fail(passed), style_of(passed).bold(), &verdict)
}

fn answer(results: &Results) -> String {
    let mut text = String::new();
    for point in lead::points(results) {
        let style = match point.kind {
            Kind::Missed => BAD,
            Kind::Risk => CAUTION,
            Kind::Choice | Kind::Trade => BOLD,
        };
        text += &tagged(point.kind.label(), style, &point.text);
        // It is not wrapped, so that it can be pasted.
        if let Some(command) = point.replay {
            text += &format!("{DIM}Replay:{DIM:#} {}\n", printable(&command));
        }
    }
    text
}

fn thresholds(results: &Results) -> String {
    let mut rows = Vec::new();
    for (rule, outcomes) in checks::rows(results) {
        let cells = outcomes.iter().map(|outcome| match outcome {
            Some(checks::Outcome { value, passed, .. }) => Cell::new(
                &format!("{value} {}", pass_or_fail(*passed)),
                style_of(*passed),
            ),
            None => Cell::new(ABSENT, PLAIN),
        });
        rows.push(table_row(Cell::new(&rule, PLAIN), cells));
        if let Some(chances) = checks::chances(&outcomes) {
            let label = Cell::new(&format!("  {}", checks::CHANCE), PLAIN);
            rows.push(table_row(
                label,
                chances.iter().map(|chance| Cell::new(chance, PLAIN)),
            ));
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    side_by_side(results, "Thresholds", &rows) + &runs_note(results, outline::CHECKS_NOTE)
}

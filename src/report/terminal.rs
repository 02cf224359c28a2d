//! The report on a terminal: losses, the strategies side by side, findings, thresholds.

use anstyle::{AnsiColor, Style};

use super::text::checks::{self, pass_or_fail};
use super::text::sections::{ABSENT, Detail, Figure, Row, sections};
use super::text::{Cell, Table, drains, outline, wrap, wrap_after};
use crate::results::{Results, Severity};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// Styled with ANSI codes, which never carry a meaning that the words do not.
pub fn render(results: &Results) -> String {
    let (losses, others): (Vec<_>, Vec<_>) =
        outline::findings(results).partition(|(severity, _)| severity.is_grave());
    let notes = results
        .notes
        .iter()
        .map(|note| (Severity::Note, note.clone()));
    let mut parts = vec![
        heading(results),
        results
            .loosened
            .iter()
            .map(|text| tagged("Loosened:", CAUTION, text))
            .collect(),
        losses.into_iter().map(finding).collect(),
        comparison(results),
        backlogs(results),
        drains::remarks(results)
            .iter()
            .map(|remark| paragraph(remark, PLAIN))
            .collect(),
        others.into_iter().chain(notes).map(finding).collect(),
        thresholds(results),
    ];
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn paragraph(text: &str, style: Style) -> String {
    format!("{style}{}{style:#}\n", wrap(text))
}

fn tagged(tag: &str, style: Style, text: &str) -> String {
    wrap_after(&format!("{style}{tag}{style:#} "), text) + "\n"
}

fn heading(results: &Results) -> String {
    let mut text = paragraph(&results.name, BOLD) + &paragraph(&outline::provenance(results), DIM);
    if results.interrupted {
        text += &tagged("INTERRUPTED:", BAD, outline::INTERRUPTED);
    }
    text
}

fn finding((severity, text): (Severity, String)) -> String {
    let style = match severity {
        Severity::Overload | Severity::Loss => BAD,
        Severity::Warning => CAUTION,
        Severity::Note => BOLD,
    };
    tagged(
        &format!("{}:", outline::severity_name(severity)),
        style,
        &text,
    )
}

fn side_by_side(results: &Results, corner: &str, rows: Vec<Vec<Cell>>) -> String {
    let names = results
        .strategies
        .iter()
        .map(|strategy| strategy.name.as_str());
    let header: Vec<_> = [corner]
        .into_iter()
        .chain(names)
        .map(|name| Cell::new(name, BOLD))
        .collect();
    let to_right = (0..header.len()).map(|column| column > 0).collect();
    Table {
        header,
        rows,
        to_right,
    }
    .render()
}

fn comparison(results: &Results) -> String {
    let mut rows = Vec::new();
    for section in sections(results, Detail::Brief) {
        rows.push(vec![Cell::new(&section.title, BOLD)]);
        rows.extend(section.rows.iter().flat_map(metric_rows));
    }
    if rows.is_empty() {
        return paragraph("Nothing was measured.", PLAIN);
    }
    let mut text = side_by_side(results, "", rows);
    if outline::most_runs(results) > 1 {
        text += &paragraph(outline::SPREAD_KEY, DIM);
    }
    text
}

/// A metric's means, and under them its worst runs if any differs.
fn metric_rows(row: &Row) -> Vec<Vec<Cell>> {
    let line = |label: Cell, cell: fn(&Figure) -> Cell| {
        [label]
            .into_iter()
            .chain(row.figures.iter().map(cell))
            .collect()
    };
    let mut rows = vec![line(
        Cell::new(&format!("  {}", row.label), PLAIN),
        |figure| {
            let spread = figure.spread.as_deref().unwrap_or_default();
            let style = if figure.is_harm { BAD } else { PLAIN };
            Cell::new(format!("{} {spread}", figure.mean).trim_end(), style)
        },
    )];
    if row.figures.iter().any(|figure| figure.worst.is_some()) {
        rows.push(line(Cell::new("    worst run", DIM), |figure| {
            Cell::new(figure.worst.as_ref().unwrap_or(&figure.mean), DIM)
        }));
    }
    rows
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
    let header = drains::HEADER.map(|name| Cell::new(name, BOLD)).into();
    let to_right = (0..drains::HEADER.len()).map(|column| column > 1).collect();
    let mut text = Table {
        header,
        rows,
        to_right,
    }
    .render();
    if outline::most_runs(results) > 1 {
        text += &paragraph(drains::LIST_KEY, DIM);
    }
    text
}

fn thresholds(results: &Results) -> String {
    let Some((passed, verdict)) = checks::verdict(results) else {
        return String::new();
    };
    let style = |passed| if passed { GOOD } else { BAD };
    let verdict = tagged(
        &format!("{}:", pass_or_fail(passed)),
        style(passed).bold(),
        &verdict,
    );
    let rows = checks::rows(results);
    if rows.is_empty() {
        return verdict;
    }
    let rows = rows.into_iter().map(|row| {
        let outcomes = row.outcomes.iter().map(|outcome| match outcome {
            Some(checks::Outcome { value, passed }) => Cell::new(
                &format!("{value} {}", pass_or_fail(*passed)),
                style(*passed),
            ),
            None => Cell::new(ABSENT, PLAIN),
        });
        [Cell::new(&row.rule, PLAIN)]
            .into_iter()
            .chain(outcomes)
            .collect()
    });
    let mut text = side_by_side(results, "Thresholds", rows.collect());
    if outline::most_runs(results) > 1 {
        text += &paragraph(outline::CHECKS_KEY, DIM);
    }
    text + "\n" + &verdict
}

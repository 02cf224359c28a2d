//! Charts over time with a panel for each measure, and all the strategies in each.

use super::figure::{Figure, Key, Line, Marks, Panel};
use super::history::{History, Reading, Subject, level_or_rate, trailing_mean};
use super::palette::Pen;
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Column, Unit};

/// `None` if the measure is unknown or zero throughout.
fn overlay(
    history: &History<'_>,
    (title, axis, unit): (&str, &str, Unit),
    reading: Reading<'_>,
) -> Option<Panel> {
    let mut marks = Marks::default();
    for subject in &history.subjects {
        history.trace(
            &mut marks,
            subject,
            subject.pen(),
            Some(subject.marker),
            reading,
        );
    }
    let highest = marks.highest();
    (highest > 0.0).then(|| history.panel(title, Scale::rounded(axis, unit, highest), marks))
}

fn column(history: &History<'_>, title: &str, axis: &str, column: Column) -> Option<Panel> {
    let unit = match column {
        Column::OldestAge => Unit::Seconds,
        _ if column.is_count() => Unit::Number,
        _ => Unit::Count,
    };
    overlay(history, (title, axis, unit), &|run| {
        level_or_rate(run, column)
    })
}

fn running_total(history: &History<'_>, title: &str, axis: &str, column: Column) -> Option<Panel> {
    overlay(history, (title, axis, Unit::Count), &|run| {
        let totals = run
            .series
            .values(column)?
            .into_iter()
            .scan(0.0, |total, count| {
                *total += count;
                Some(*total)
            });
        Some(totals.collect())
    })
}

fn compose(
    history: &History<'_>,
    figure: Figure,
    panels: impl IntoIterator<Item = Option<Panel>>,
) -> Figure {
    let legend = history.subjects.iter().map(Subject::key).collect();
    history.over_time(
        Figure { legend, ..figure },
        panels.into_iter().flatten().collect(),
    )
}

pub fn load(history: &History<'_>) -> Figure {
    let panels = [
        column(history, "Request rate", "Requests/s", Column::Requests),
        column(
            history,
            "Most requests at the provider at once",
            "Requests",
            Column::Concurrency,
        ),
    ];
    let title = if panels[1].is_some() {
        "Request rate and concurrency"
    } else {
        "Load on the provider"
    };
    compose(history, history.figure("load.png", title, ""), panels)
}

const OUTCOMES: [(&str, Column); 8] = [
    ("200 OK", Column::Status200),
    ("202 Accepted", Column::Status202),
    ("304 Not Modified", Column::Status304),
    ("429 Too Many Requests", Column::Status429),
    ("503 Service Unavailable", Column::Status503),
    ("Other statuses", Column::StatusOther),
    ("No answer: timed out", Column::Timeouts),
    (
        "No answer: connection refused or reset",
        Column::ConnectionErrors,
    ),
];

pub fn responses(history: &History<'_>) -> Figure {
    let note = "Each status has its own scale. One that never came is left out.";
    let panels = OUTCOMES.map(|(title, outcome)| column(history, title, "Requests/s", outcome));
    compose(
        history,
        history.figure("responses.png", "Responses by status", note),
        panels,
    )
}

pub fn lanes(history: &History<'_>) -> Figure {
    let panels = [
        column(history, "Live lane", "Records waiting", Column::LiveBacklog),
        column(
            history,
            "Backfill lane",
            "Records waiting",
            Column::BackfillBacklog,
        ),
    ];
    compose(
        history,
        history.figure("lanes.png", "Backlog by lane", ""),
        panels,
    )
}

pub fn oldest_age(history: &History<'_>) -> Figure {
    let figure = history.figure("oldest-age.png", "Age of the oldest waiting record", "");
    let mut figure = compose(
        history,
        figure,
        [column(history, "", "Age", Column::OldestAge)],
    );
    let deadline = |subject: &Subject<'_>| subject.strategy.scenario.ingest.as_ref()?.deadline;
    let mut deadlines = history.subjects.iter().map(deadline);
    if let Some(Some(deadline)) = deadlines.next()
        && deadlines.all(|other| other == Some(deadline))
        && let Some(panel) = figure.panels.first_mut()
    {
        let age = deadline.as_secs_f64();
        if age <= panel.y.high {
            panel.marks.lines.push(Line::plain(
                vec![(0.0, age), (history.end, age)],
                Pen::STATED,
            ));
            figure
                .legend
                .push(Key::line(&format!("deadline, {deadline}"), Pen::STATED));
        } else {
            figure
                .notes
                .push(format!("The deadline, {deadline}, is above the chart."));
        }
    }
    figure
}

pub fn dead_letters(history: &History<'_>) -> Figure {
    let note = "A running total, which includes those that were replayed later.";
    let panel = running_total(history, "", "Records", Column::RecordsDeadLettered);
    compose(
        history,
        history.figure("dead-letters.png", "Dead letters", note),
        [panel],
    )
}

pub fn indeterminate(history: &History<'_>) -> Figure {
    let (window, length) = history.smoothing();
    let note = format!(
        "Writes whose effect is unknown, among the requests that ended in the {length} before. \
         A gap means that none ended."
    );
    let reading = |run: &Measurement| {
        let smooth = |column| Some(trailing_mean(&run.series.values(column)?, window));
        let ended: Vec<_> = OUTCOMES
            .iter()
            .filter_map(|(_, outcome)| smooth(*outcome))
            .collect();
        let shares = smooth(Column::Indeterminate)?
            .into_iter()
            .enumerate()
            .map(|(bin, part)| {
                let whole: f64 = ended.iter().map(|counts| counts[bin]).sum();
                if whole > 0.0 { part / whole } else { f64::NAN }
            });
        Some(shares.collect())
    };
    let panel = overlay(history, ("", "Share of requests", Unit::Ratio), &reading);
    compose(
        history,
        history.figure("indeterminate.png", "Indeterminate ÷ total", &note),
        [panel],
    )
}

pub fn deliveries(history: &History<'_>) -> Figure {
    let panels = [
        column(
            history,
            "All deliveries",
            "Deliveries/s",
            Column::Deliveries,
        ),
        column(
            history,
            "Redeliveries",
            "Deliveries/s",
            Column::Redeliveries,
        ),
        column(
            history,
            "Reconciliation",
            "Requests/s",
            Column::ReconciliationRequests,
        ),
    ];
    compose(
        history,
        history.figure("deliveries.png", "Webhook deliveries", ""),
        panels,
    )
}

pub fn events(history: &History<'_>) -> Figure {
    let panels = [
        column(
            history,
            "Published and not yet applied",
            "Events",
            Column::EventsOutstanding,
        ),
        running_total(
            history,
            "False acknowledgements so far",
            "Deliveries",
            Column::FalseAcks,
        ),
    ];
    compose(
        history,
        history.figure("events.png", "Outstanding events", ""),
        panels,
    )
}

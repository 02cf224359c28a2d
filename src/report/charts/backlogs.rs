//! Charts over time that set two things against each other, with a panel for each strategy.

use super::figure::{Figure, Key, Line, Marks, Panel, Point};
use super::history::{History, Subject, level_or_rate, trailing_mean};
use super::palette::{MUTED, Pen};
use super::scale::Scale;
use crate::capacity::{Backlog, Drain};
use crate::ledger::Measurement;
use crate::metrics::{Column, Unit};
use crate::report::text::{drains, value};

/// Gives a figure a panel for each strategy that measured anything, all to one scale, or none if
/// all is zero.
fn by_strategy(
    history: &History<'_>,
    figure: Figure,
    (axis, unit): (&str, Unit),
    marks: impl Fn(&Subject<'_>) -> Marks,
    finish: impl Fn(&Subject<'_>, &mut Panel),
) -> Figure {
    let mut traced: Vec<_> = history
        .subjects
        .iter()
        .map(|each| (each, marks(each)))
        .collect();
    let highest = traced
        .iter()
        .map(|(_, marks)| marks.highest())
        .fold(0.0, f64::max);
    traced.retain(|(_, marks)| highest > 0.0 && !marks.lines.is_empty());
    let is_paired = traced.len() > 4;
    let panels = traced.into_iter().map(|(subject, marks)| {
        let mut panel = history.panel(&subject.name, Scale::rounded(axis, unit, highest), marks);
        finish(subject, &mut panel);
        panel
    });
    history.over_time(
        Figure {
            is_paired,
            ..figure
        },
        panels.collect(),
    )
}

pub fn drain(history: &History<'_>, backlog: Backlog) -> Figure {
    let (file_name, axis) = match backlog {
        Backlog::Records => ("backlog.png", "Records waiting"),
        Backlog::Jobs => ("job-backlog.png", "Jobs waiting"),
        Backlog::Events => ("consumer-backlog.png", "Events waiting"),
        Backlog::Creations => ("creation-backlog.png", "Pollers without a job"),
    };
    // Some pollers are always on their way to a job, which is nothing to draw.
    let is_drawn = backlog != Backlog::Creations
        || history
            .subjects
            .iter()
            .any(|each| !each.shown.backlogs_that_matter(backlog).is_empty());
    let has_estimate = history
        .subjects
        .iter()
        .any(|subject| subject.shown.drain(backlog).is_some());
    let title = format!(
        "{}{}",
        drains::title(backlog),
        if has_estimate {
            ", measured and estimated"
        } else {
            ""
        }
    );
    let mut figure = history.figure(file_name, &title, "The measured backlog is in colour.");
    figure.legend.extend(
        has_estimate.then(|| Key::line("estimate from each peak: B − (μ − λ) × time", Pen::STATED)),
    );
    let marks = |subject: &Subject<'_>| {
        let mut marks = Marks::default();
        let pen = Pen {
            width: 3.0,
            ..subject.pen()
        };
        if is_drawn {
            history.trace(&mut marks, subject, pen, None, &|run| {
                level_or_rate(run, backlog.column())
            });
        }
        marks
    };
    by_strategy(
        history,
        figure,
        (axis, Unit::Count),
        marks,
        |subject, panel| {
            let Some(drain) = subject.shown.drain(backlog) else {
                return;
            };
            panel.caption = format!(
                "{}. Measured: {}.",
                drains::estimate(drain),
                drains::measured(drain)
            );
            for drain in subject
                .shown
                .drains
                .iter()
                .filter(|drain| drain.backlog == backlog && !drain.live_lane)
            {
                let line = estimate(drain, (history.end, panel.y.high));
                panel
                    .marks
                    .lines
                    .extend(line.map(|ends| Line::plain(ends.into(), Pen::STATED)));
            }
        },
    )
}

/// The straight line from the peak, as far as zero or the panel's far corner.
fn estimate(drain: &Drain, (end, top): Point) -> Option<[Point; 2]> {
    let (start, peak) = (drain.peak_at_s, drain.peak as f64);
    let fall = drain.capacity.per_second() - drain.arrival_rate_per_s.0?;
    let to_edge = if fall > 0.0 {
        peak / fall
    } else {
        (top - peak) / fall.abs()
    };
    let length = to_edge.min(end - start);
    fall.is_finite()
        .then_some([(start, peak), (start + length, peak - fall * length)])
}

pub fn goodput(history: &History<'_>) -> Figure {
    // Whole batches land in one bin or the next, which would bury the gap between the lines.
    let (window, length) = history.smoothing();
    let note = format!(
        "Records accepted are in colour, and the gap above them is sends that were wasted. Both \
         are means over {length}."
    );
    let mut figure = history.figure("goodput.png", "Goodput against attempts", &note);
    let attempts = Pen {
        width: 3.0,
        ..Pen::solid(MUTED)
    };
    figure
        .legend
        .push(Key::line("records sent, every attempt counted", attempts));
    let marks = |subject: &Subject<'_>| {
        let mut marks = Marks::default();
        for (pen, column) in [
            (attempts, Column::RecordsSent),
            (subject.pen(), Column::RecordsAccepted),
        ] {
            let reading =
                |run: &Measurement| Some(trailing_mean(&level_or_rate(run, column)?, window));
            history.trace(&mut marks, subject, pen, None, &reading);
        }
        marks
    };
    by_strategy(
        history,
        figure,
        ("Records/s", Unit::Number),
        marks,
        |subject, panel| {
            let total = |column| Some(subject.shown.series.values(column)?.iter().sum::<f64>());
            let show = |column| value(Unit::Count, total(column).into());
            panel.caption = format!(
                "{} accepted of {} sent",
                show(Column::RecordsAccepted),
                show(Column::RecordsSent)
            );
        },
    )
}

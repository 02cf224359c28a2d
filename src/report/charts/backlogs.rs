//! Charts over time that set two things against each other, with a panel for each strategy.

use super::data::{ChartData, StrategyView, level_or_rate, trailing_mean};
use super::figure::{Figure, Line, Marks, Panel, Swatch};
use super::palette::{MUTED, Pen};
use super::scale::Scale;
use crate::capacity::{Backlog, Drain};
use crate::ledger::Measurement;
use crate::metrics::{Column, Unit};
use crate::report::text::{drains, value};

/// A panel for each strategy that measured anything, all to one scale. There are none if every
/// value is zero.
fn panel_per_strategy<'a>(
    data: &'a ChartData<'a>,
    axis: &str,
    unit: Unit,
    plot: impl Fn(&mut Marks, &StrategyView<'_>),
) -> Vec<(&'a Measurement, Panel)> {
    let mut plotted = Vec::new();
    let mut highest: f64 = 0.0;
    for view in &data.views {
        let mut marks = Marks::default();
        plot(&mut marks, view);
        highest = highest.max(marks.highest());
        plotted.push((view, marks));
    }
    let mut panels = Vec::new();
    for (view, marks) in plotted {
        if highest > 0.0 && !marks.lines.is_empty() {
            let y = Scale::rounded(axis, unit, highest);
            panels.push((view.median_run, data.panel(&view.name, y, marks)));
        }
    }
    panels
}

pub(super) fn drain(data: &ChartData<'_>, backlog: Backlog) -> Figure {
    let axis = match backlog {
        Backlog::Records => "Records waiting",
        Backlog::Jobs => "Jobs waiting",
        Backlog::Events => "Events waiting",
        Backlog::Creations => "Pollers without a job",
    };
    let note = "The measured backlog is in colour.";
    let mut figure = data.figure(drains::title(backlog), note);
    let runs = || data.views.iter().map(|view| view.median_run);
    // A few pollers are always waiting for their job to be created, which is not a backlog.
    if backlog == Backlog::Creations
        && runs().all(|run| run.backlogs_that_matter(backlog).is_empty())
    {
        return figure;
    }
    if runs().any(|run| run.drain(backlog).is_some()) {
        figure.title += ", measured and estimated";
        let label = "estimate from each peak: B − (μ − λ) × time";
        figure.add_to_legend(label, Swatch::Line(Pen::DASHED));
    }
    let panels = panel_per_strategy(data, axis, Unit::Count, |marks, view| {
        let pen = Pen::solid(view.marker.colour, 3.0);
        let read = |run: &Measurement| level_or_rate(run, backlog.column());
        data.plot(marks, view, pen, &read);
    });
    for (run, mut panel) in panels {
        if let Some(drain) = run.drain(backlog) {
            let (estimate, measured) = (drains::estimate(drain), drains::measured(drain));
            panel.caption = format!("{estimate}. Measured: {measured}.");
            for drain in &run.drains {
                if drain.backlog == backlog && !drain.live_lane {
                    let line = estimate_line(drain, data.end, panel.y.high);
                    panel.marks.lines.extend(line);
                }
            }
        }
        figure.panels.push(panel);
    }
    figure.two_columns = figure.panels.len() > 4;
    data.annotate(figure)
}

/// The straight line from the peak, as far as zero or the edge of the panel.
fn estimate_line(drain: &Drain, end: f64, top: f64) -> Option<Line> {
    let (start, peak) = (drain.peak_at_s, drain.peak as f64);
    let fall = drain.capacity.per_second() - drain.arrival_rate_per_s.0?;
    let to_edge = if fall > 0.0 {
        peak / fall
    } else {
        (top - peak) / fall.abs()
    };
    let length = to_edge.min(end - start);
    let points = vec![(start, peak), (start + length, peak - fall * length)];
    let line = Line::new(points, Pen::DASHED, None);
    fall.is_finite().then_some(line)
}

pub(super) fn goodput(data: &ChartData<'_>) -> Figure {
    // A whole batch falls in one bin, and without smoothing that noise would hide the gap.
    let (window, length) = data.smoothing();
    let note = format!(
        "Records accepted are in colour, and the gap above them is sends that were wasted. Both \
         are means over {length}."
    );
    let mut figure = data.figure("Goodput against attempts", &note);
    let attempts = Pen::solid(MUTED, 3.0);
    let label = "records sent, every attempt counted";
    figure.add_to_legend(label, Swatch::Line(attempts));
    let (sent, accepted) = (Column::RecordsSent, Column::RecordsAccepted);
    let smooth =
        |run: &Measurement, column| Some(trailing_mean(&level_or_rate(run, column)?, window));
    let panels = panel_per_strategy(data, "Records/s", Unit::Number, |marks, view| {
        data.plot(marks, view, attempts, &|run| smooth(run, sent));
        data.plot(marks, view, view.pen(), &|run| smooth(run, accepted));
    });
    for (run, mut panel) in panels {
        let total = |column| Some(run.series.values(column)?.iter().sum::<f64>());
        let show = |column| value(Unit::Count, total(column).into());
        panel.caption = format!("{} accepted of {} sent", show(accepted), show(sent));
        figure.panels.push(panel);
    }
    figure.two_columns = figure.panels.len() > 4;
    data.annotate(figure)
}

//! Cumulative distributions of times. Work that never finished keeps a line short of 100%.

use super::data::{ChartData, band};
use super::figure::{Figure, Line, Marks, Panel};
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Metric, Part, Quantiles, Unit};
use crate::report::text::value;

/// The number of segments in a line.
const SEGMENTS: usize = 1_000;

/// A run's distribution for one part. `None` if the run did not measure it, and empty if nothing
/// finished. The distribution is named by the metric of its mean.
fn read<'r>(run: &'r Measurement, part: Part<'_>, mean: Metric) -> Option<&'r Quantiles> {
    run.measures.named(&part.name_of(mean))?;
    run.distributions.get(&part.name_of(mean))
}

pub(super) fn detection_lag(data: &ChartData<'_>) -> Figure {
    let note = "From a job's end being published to its being seen. Further left is sooner.";
    figure(
        data,
        "Detection lag",
        note,
        "jobs",
        Metric::DetectionLagMean,
    )
}

pub(super) fn acceptance_latency(data: &ChartData<'_>) -> Figure {
    let note = "From a record's arrival to its confirmation. Further left is sooner.";
    let mean = Metric::AcceptanceLatencyMean;
    figure(data, "Acceptance latency", note, "records", mean)
}

pub(super) fn processing_lag(data: &ChartData<'_>) -> Figure {
    let note = "From an event's publication to its first application. Further left is sooner.";
    let mean = Metric::ProcessingLagMean;
    figure(data, "Processing lag", note, "events", mean)
}

fn figure(data: &ChartData<'_>, title: &str, note: &str, noun: &str, mean: Metric) -> Figure {
    let mut figure = data.figure(title, note);
    let mut parts = vec![Part::Whole];
    for name in data
        .views
        .iter()
        .flat_map(|view| view.median_run.distributions.keys())
    {
        if let Some((part, metric)) = Part::parse(name)
            && metric == mean
            && !parts.contains(&part)
        {
            parts.push(part);
        }
    }
    let mut longest: f64 = 0.0;
    // The scale must keep the quickest quarter of each distribution visible.
    let mut lowest_quartile = f64::INFINITY;
    for run in data.views.iter().flat_map(|view| &view.strategy.runs) {
        for points in parts.iter().filter_map(|part| read(run, *part, mean)) {
            if let Some((_, last)) = points.last() {
                longest = longest.max(*last);
                let (_, quartile) = points[points.len() / 4];
                if quartile > 0.0 {
                    lowest_quartile = lowest_quartile.min(quartile);
                }
            }
        }
    }
    let min = lowest_quartile.min(longest) / 2.0;
    let x = Scale::spanning(&figure.title, Unit::Seconds, min, longest);
    for &part in &parts {
        let marks = marks(data, part, mean, &x);
        if marks.lines.is_empty() && marks.bands.is_empty() {
            continue;
        }
        figure.panels.push(Panel {
            title: match part {
                Part::Group(group) => format!("Group {group}"),
                _ if parts.len() > 1 => "All groups".into(),
                _ => String::new(),
            },
            caption: unfinished(data, part, mean),
            x: x.clone(),
            y: Scale::rounded(&format!("Share of {noun}"), Unit::Ratio, 1.0),
            marks,
        });
    }
    figure.legend = data.legend();
    figure.notes.extend(data.runs_note());
    figure
}

fn marks(data: &ChartData<'_>, part: Part<'_>, mean: Metric, x: &Scale) -> Marks {
    let time = |index: usize| x.value_at(index as f64 / SEGMENTS as f64);
    let shares = |run| -> Option<Vec<f64>> {
        let points = read(run, part, mean)?;
        let shares = (0..=SEGMENTS).map(|index| share_within(points, time(index)));
        Some(shares.collect())
    };
    let mut marks = Marks::default();
    for view in &data.views {
        let runs = &view.strategy.runs;
        if runs.len() > 1 && runs.iter().any(|run| read(run, part, mean).is_some()) {
            let runs = runs.iter().filter_map(shares);
            marks.bands.push(band(runs, time, view.marker.colour));
        }
        if let Some(shares) = shares(view.median_run) {
            let points = (0..).map(time).zip(shares).collect();
            let line = Line::new(points, view.pen(), Some(view.marker));
            marks.lines.push(line);
        }
    }
    marks
}

fn share_within(points: &Quantiles, limit: f64) -> f64 {
    let within = points.partition_point(|(_, time)| *time <= limit * (1.0 + 1e-9));
    let Some(&(share, time)) = points[..within].last() else {
        return 0.0;
    };
    let Some(&(next_share, next_time)) = points.get(within) else {
        return share;
    };
    // Points are half a percent apart, so a larger rise means many equal values and stays a step.
    share + (next_share - share).min(0.005) * (limit - time) / (next_time - time)
}

/// Names each strategy that left work unfinished, with the share in its worst run.
fn unfinished(data: &ChartData<'_>, part: Part<'_>, mean: Metric) -> String {
    let mut shares = Vec::new();
    for view in &data.views {
        let mut worst: f64 = 0.0;
        for run in &view.strategy.runs {
            if let Some(points) = read(run, part, mean) {
                worst = worst.max(1.0 - share_within(points, f64::INFINITY));
            }
        }
        if worst > 0.0 {
            let share = value(Unit::Ratio, worst.into());
            shares.push(format!("{} {share}", view.name));
        }
    }
    if shares.is_empty() {
        String::new()
    } else if data.results.has_several_runs() {
        format!("Never finished, in the worst run: {}", shares.join(", "))
    } else {
        format!("Never finished: {}", shares.join(", "))
    }
}

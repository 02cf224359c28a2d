//! Cumulative distributions of times. Work that never finished keeps a line short of 100%.

use super::data::{ChartData, bands};
use super::figure::{Dot, Figure, Line, Marks, Panel, Swatch};
use super::palette::{Fill, INK, Marker, Shape};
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

pub(super) fn figure(
    data: &ChartData<'_>,
    title: &str,
    note: &str,
    noun: &str,
    mean: Metric,
) -> Figure {
    let mut figure = data.figure(title, &format!("{note} Further left is sooner."));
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
    let reach = Scale::rounded("", Unit::Seconds, 4.0 * longest);
    for dot in parts
        .iter()
        .flat_map(|part| targets(data, *part, mean, &reach))
    {
        longest = longest.max(dot.at.0);
    }
    let min = lowest_quartile.min(longest) / 2.0;
    let x = Scale::spanning(&figure.title, Unit::Seconds, min, longest);
    for &part in &parts {
        let mut marks = marks(data, part, mean, &x);
        if marks.lines.is_empty() && marks.bands.is_empty() {
            continue;
        }
        marks.dots.extend(targets(data, part, mean, &x));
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
            changes: Vec::new(),
        });
    }
    figure.legend = data.legend();
    if figure
        .panels
        .iter()
        .any(|panel| !panel.marks.dots.is_empty())
    {
        figure.add_to_legend("target: a line must pass above it", Swatch::Dot(TARGET));
    }
    figure.notes.extend(data.runs_note());
    figure
}

const TARGET: Marker = Marker {
    shape: Shape::Diamond,
    colour: INK,
    radius: 7.0,
    fill: Fill::Hollow,
    series: None,
};

/// A mark for each threshold on a percentile of this time, as far as the axis reaches.
fn targets(data: &ChartData<'_>, part: Part<'_>, mean: Metric, x: &Scale) -> Vec<Dot> {
    let mut dots: Vec<Dot> = Vec::new();
    for (name, threshold) in data.views.iter().flat_map(|view| &view.scenario.thresholds) {
        if let Some((own, metric)) = Part::parse(name)
            && own == part
            && threshold.every.is_none()
            && let Some(share) = metric.share_of(mean)
            && let Some(max) = threshold.max
            && (x.low..=x.high).contains(&max)
            && dots.iter().all(|dot| dot.at != (max, share))
        {
            let label = format!(
                "{} within {}",
                value(Unit::Ratio, share.into()),
                value(Unit::Seconds, max.into())
            );
            dots.push(Dot::new((max, share), TARGET, Some(label)));
        }
    }
    dots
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
            marks.bands.extend(bands(runs, time, view.pen()));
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

//! Cumulative distributions of times. Work that never finished keeps a line short of 100%.

use indexmap::IndexSet;

use super::figure::{Figure, Line, Marks, Panel};
use super::history::{History, Subject, band};
use super::scale::Scale;
use crate::ledger::Measurement;
use crate::metrics::{Metric, Part, Quantiles, Unit};
use crate::report::text::value;

/// How many places along the axis a line is read at.
const PLACES: usize = 1_000;

/// One distribution that every run has.
struct Source<'a> {
    part: Part<'a>,
    mean: Metric,
    quantiles: fn(&Measurement) -> &Quantiles,
}

impl Source<'_> {
    /// `None` if the run did not measure it; empty if nothing finished.
    fn read<'r>(&self, run: &'r Measurement) -> Option<&'r Quantiles> {
        run.measures.named(&self.part.name_of(self.mean))?;
        match self.part {
            Part::Group(group) => run
                .group_lags
                .iter()
                .find(|(name, _)| name == group)
                .map(|(_, lags)| lags),
            _ => Some((self.quantiles)(run)),
        }
    }
}

pub fn detection_lag(history: &History<'_>) -> Figure {
    let note = "From a job's end being published to its being seen. Further left is sooner.";
    let groups = history
        .subjects
        .iter()
        .flat_map(|subject| &subject.shown.group_lags);
    let groups: IndexSet<&str> = groups.map(|(name, _)| name.as_str()).collect();
    let parts = [Part::Whole]
        .into_iter()
        .chain(groups.into_iter().map(Part::Group));
    let sources: Vec<_> = parts
        .map(|part| Source {
            part,
            mean: Metric::DetectionLagMean,
            quantiles: |run| &run.detection_lag,
        })
        .collect();
    compose(
        history,
        history.figure("detection-lag.png", "Detection lag", note),
        "jobs",
        &sources,
    )
}

pub fn acceptance_latency(history: &History<'_>) -> Figure {
    let note = "From a record's arrival to its confirmation. Further left is sooner.";
    let figure = history.figure("acceptance-latency.png", "Acceptance latency", note);
    let (part, mean) = (Part::Whole, Metric::AcceptanceLatencyMean);
    compose(
        history,
        figure,
        "records",
        &[Source {
            part,
            mean,
            quantiles: |run| &run.acceptance_latency,
        }],
    )
}

pub fn processing_lag(history: &History<'_>) -> Figure {
    let note = "From an event's publication to its first application. Further left is sooner.";
    let figure = history.figure("processing-lag.png", "Processing lag", note);
    let (part, mean) = (Part::Whole, Metric::ProcessingLagMean);
    compose(
        history,
        figure,
        "events",
        &[Source {
            part,
            mean,
            quantiles: |run| &run.processing_lag,
        }],
    )
}

fn compose(
    history: &History<'_>,
    mut figure: Figure,
    noun: &str,
    sources: &[Source<'_>],
) -> Figure {
    let runs = || {
        history
            .subjects
            .iter()
            .flat_map(|subject| &subject.strategy.runs)
    };
    let all = || {
        sources
            .iter()
            .flat_map(|source| runs().filter_map(|run| source.read(run)))
    };
    let longest = all()
        .filter_map(|points| points.last())
        .map(|(_, time)| *time)
        .fold(0.0, f64::max);
    // The quickest quarter must not vanish into the axis.
    let quartiles = all()
        .filter_map(|points| points.get(points.len() / 4))
        .map(|(_, time)| *time);
    let least = quartiles.filter(|time| *time > 0.0).fold(longest, f64::min);
    let x = Scale::spanning(&figure.title, Unit::Seconds, least / 2.0, longest);
    let y = Scale::rounded(&format!("Share of {noun}"), Unit::Ratio, 1.0);
    for source in sources {
        let title = match source.part {
            Part::Group(group) => format!("Group {group}"),
            _ if sources.len() > 1 => "All groups".into(),
            _ => String::new(),
        };
        let (marks, caption) = (marks(history, source, &x), unfinished(history, source));
        if !(marks.lines.is_empty() && marks.bands.is_empty()) {
            figure.panels.push(Panel {
                title,
                caption,
                x: x.clone(),
                y: y.clone(),
                marks,
            });
        }
    }
    figure.legend = history.subjects.iter().map(Subject::key).collect();
    figure.notes.extend(history.runs_note());
    figure
}

fn marks(history: &History<'_>, source: &Source<'_>, x: &Scale) -> Marks {
    let time = |place: usize| x.at(place as f64 / PLACES as f64);
    let shares = |run| {
        let points = source.read(run)?;
        Some(
            (0..=PLACES)
                .map(|place| share_within(points, time(place)))
                .collect::<Vec<f64>>(),
        )
    };
    let mut marks = Marks::default();
    for subject in &history.subjects {
        let runs = &subject.strategy.runs;
        if runs.len() > 1 && runs.iter().any(|run| source.read(run).is_some()) {
            marks.bands.push(band(
                runs.iter().filter_map(shares),
                time,
                subject.marker.colour,
            ));
        }
        marks.lines.extend(shares(subject.shown).map(|shares| Line {
            points: (0..).map(time).zip(shares).collect(),
            pen: subject.pen(),
            marker: Some(subject.marker),
        }));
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
    // Points are half a percent apart, and a longer rise is many equal values: a true step.
    share + (next_share - share).min(0.005) * (limit - time) / (next_time - time)
}

/// Names each strategy that left work unfinished, with the share in its worst run.
fn unfinished(history: &History<'_>, source: &Source<'_>) -> String {
    let shares = history.subjects.iter().filter_map(|subject| {
        let runs = subject
            .strategy
            .runs
            .iter()
            .filter_map(|run| source.read(run));
        let share = runs
            .map(|points| 1.0 - share_within(points, f64::INFINITY))
            .fold(0.0, f64::max);
        (share > 0.0).then(|| format!("{} {}", subject.name, value(Unit::Ratio, share.into())))
    });
    let shares = shares.collect::<Vec<_>>().join(", ");
    match history.runs_note() {
        _ if shares.is_empty() => shares,
        Some(_) => format!("Never finished, in the worst run: {shares}"),
        None => format!("Never finished: {shares}"),
    }
}

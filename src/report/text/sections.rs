//! The strategies side by side: which rows apply, and what each cell says.

use indexmap::IndexMap;

use super::value;
use crate::capacity::Backlog;
use crate::metrics::{Family, Metric, Part, Shown, Value, Worse};
use crate::results::{Results, StrategyResults};

/// Stands where a strategy has no such metric.
pub(crate) const ABSENT: &str = "–";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// What fits a screen.
    Brief,
    Full,
}

pub(crate) struct Section {
    pub title: String,
    pub rows: Vec<Row>,
}

pub(crate) struct Row {
    /// The metric's full name.
    pub name: String,
    pub metric: Metric,
    pub label: &'static str,
    /// One for each strategy.
    pub figures: Vec<Figure>,
}

#[derive(Default)]
pub(crate) struct Figure {
    pub mean: String,
    /// The mean's interval, or in how many runs there was no number.
    pub spread: Option<String>,
    /// Left out where it reads the same as the mean.
    pub worst: Option<String>,
    /// Whether it counts work that was lost, doubled or never finished.
    pub is_harm: bool,
}

/// The catalogue's rule, except for the parts of a run that had nothing to do. `occurs` tells whether
/// any strategy has a metric above zero.
fn shown(part: Part<'_>, metric: Metric, occurs: impl Fn(Metric) -> bool) -> Option<Shown> {
    let no_records = metric.family() == Family::Ingest && !occurs(Metric::RecordsArrived);
    if no_records && metric != Metric::RecordsArrived && !metric.is_harm() {
        return Some(Shown::IfNonzero);
    }
    let creations_waited =
        occurs(Metric::CreationDrainEstimate) || occurs(Metric::CreationDrainMeasured);
    if Backlog::Creations.metrics().contains(&metric) && !creations_waited {
        return Some(Shown::InFull);
    }
    metric.shown(part)
}

/// A section's place in the report, and its title.
fn heading(part: Part<'_>, metric: Metric) -> (u8, String) {
    let (place, title) = match (part, metric.family()) {
        (Part::Group(group), _) => return (3, format!("Group {group}")),
        (Part::Lane(lane), _) => return (6, format!("Lane {lane}")),
        _ if metric == Metric::Cost => (10, "Cost"),
        (_, Family::Traffic) => (0, "Traffic"),
        (_, Family::Failures) => (1, "Failures by class"),
        (_, Family::Polling) => (2, "Polling"),
        (_, Family::Jobs) => (4, "Job backlog"),
        (_, Family::Ingest) => (5, "Ingest"),
        (_, Family::Webhooks) => (7, "Webhooks"),
        (_, Family::Grading) => (8, "Grading"),
        (_, Family::Live) => (9, "Live timing"),
    };
    (place, title.into())
}

pub(crate) fn sections(results: &Results, detail: Detail) -> Vec<Section> {
    let strategies = &results.strategies;
    let occurs = |metric| {
        strategies
            .iter()
            .any(|strategy| strategy.mean(metric) > Some(0.0))
    };
    let names = strategies
        .iter()
        .flat_map(|strategy| strategy.metrics.keys());
    let mut sections: IndexMap<(u8, String), Vec<Row>> = IndexMap::new();
    for name in names.collect::<indexmap::IndexSet<_>>() {
        let Some((part, metric)) = Part::parse(name) else {
            continue;
        };
        let runs = strategies.iter().flat_map(|strategy| &strategy.runs);
        let mut values = runs
            .filter_map(|run| run.measures.0.get(name))
            .map(|value| value.0);
        let is_shown = match shown(part, metric, occurs) {
            Some(Shown::Always) => true,
            Some(Shown::With(other)) if occurs(other) => true,
            Some(Shown::IfKnown) => values.any(|value| value.is_some()),
            Some(Shown::UnlessZero) => values.any(|value| value != Some(0.0)),
            Some(Shown::InFull) if detail == Detail::Brief => false,
            _ => values.flatten().any(|figure| figure != 0.0),
        };
        if is_shown {
            let figures = strategies
                .iter()
                .map(|strategy| figure(strategy, name, metric))
                .collect();
            let row = Row {
                name: name.clone(),
                metric,
                label: metric.label(),
                figures,
            };
            sections.entry(heading(part, metric)).or_default().push(row);
        }
    }
    sections.sort_by_key(|(place, _), _| *place);
    for rows in sections.values_mut() {
        rows.sort_by_key(|row| row.metric);
    }
    sections
        .into_iter()
        .map(|((_, title), rows)| Section { title, rows })
        .collect()
}

fn figure(strategy: &StrategyResults, name: &str, metric: Metric) -> Figure {
    let Some(spread) = strategy.metrics.get(name) else {
        return Figure {
            mean: ABSENT.into(),
            ..Figure::default()
        };
    };
    let show = |figure: Value| value(metric.unit(), figure);
    let (mean, worst) = (show(spread.mean), show(spread.worst));
    let runs = &strategy.runs;
    let spread_text = match (spread.mean.0, spread.interval) {
        (Some(middle), Some((low, high))) => {
            let (below, above) = (middle - low, high - middle);
            let (low, high) = (show(low.into()), show(high.into()));
            // It is lopsided where it was cut at what the metric can be.
            let is_symmetric = (above - below).abs() <= middle.abs() * 1e-9;
            if low == high {
                None
            } else if is_symmetric {
                Some(format!("± {}", show(above.into())))
            } else {
                Some(format!("({low} to {high})"))
            }
        }
        (None | Some(f64::INFINITY), _) => {
            let alike = runs
                .iter()
                .filter(|run| run.measures.named(name) == spread.mean.0)
                .count();
            (alike < runs.len()).then(|| format!("in {alike} of {}", runs.len()))
        }
        _ => None,
    };
    let has_worst = metric.worse() != Worse::Neither && worst != mean;
    let is_endless = spread.mean == Value::NEVER && metric.worse() == Worse::Higher;
    Figure {
        mean,
        spread: spread_text,
        worst: has_worst.then_some(worst),
        is_harm: is_endless || (metric.is_harm() && spread.mean.0 > Some(0.0)),
    }
}

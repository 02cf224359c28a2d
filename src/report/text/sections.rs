//! The strategies side by side: which rows apply, and what each cell says.

use indexmap::IndexMap;

use super::{label, value};
use crate::capacity::Backlog;
use crate::metrics::{Family, Metric, Part, Value, Worse};
use crate::results::{Results, StrategyResults};

/// Stands where a strategy has no such metric.
pub const ABSENT: &str = "–";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What fits a screen.
    Brief,
    Full,
}

pub struct Section {
    pub title: String,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// The metric's full name.
    pub name: String,
    pub metric: Metric,
    pub label: &'static str,
    /// One for each strategy.
    pub figures: Vec<Figure>,
}

#[derive(Default)]
pub struct Figure {
    pub mean: String,
    /// The mean's interval, or in how many runs there was no number.
    pub spread: Option<String>,
    /// Left out where it reads the same as the mean.
    pub worst: Option<String>,
    /// Whether it counts work that was lost, doubled or never finished.
    pub is_harm: bool,
}

/// When a row earns its place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rank {
    Always,
    /// When any run knows it.
    Known,
    /// Unless every run knows it to be zero: a missing row would pass for that.
    Possible,
    Nonzero,
    /// When it is not zero, in a full report.
    Minor,
}

/// `occurs` tells whether any strategy has more than none of a metric.
fn rank(part: Part<'_>, metric: Metric, occurs: impl Fn(Metric) -> bool) -> Rank {
    use Metric::*;
    let is_whole = part == Part::Whole;
    let is_idle = metric.family() == Family::Ingest && !occurs(RecordsArrived);
    match metric {
        _ if is_idle && metric != RecordsArrived && !metric.is_harm() => Rank::Nonzero,
        _ if Backlog::Creations.metrics().contains(&metric) => {
            if occurs(CreationDrainEstimate) || occurs(CreationDrainMeasured) {
                Rank::Always
            } else {
                Rank::Minor
            }
        }
        TurnaroundP99 if is_whole => Rank::Always,
        Requests | JobsStarted | DetectionLagMean | DetectionLagP99 | RecordsArrived
        | RecordsAccepted | AcceptanceLatencyP99 | JobWaitMean | JobWaitP99 | Deliveries
        | EventsPublished | EventsLost | EventsAppliedTwice | WrongFinalStates
        | ProcessingLagP99 | SendLatenessP99 | SendLatenessMax | BacklogPeak => Rank::Always,
        _ if metric.is_harm() => Rank::Possible,
        Status429 | Status503 | RefusedRatio if !is_whole => Rank::Nonzero,
        OldestAgeMax | WithinDeadlineRatio | Cost => Rank::Known,
        _ if !is_whole => Rank::Minor,
        Status304 | NotModifiedRatio if occurs(Polls) => Rank::Always,
        Status200 | BytesUp | BytesDown | PeakConcurrency if occurs(Requests) => Rank::Always,
        JobsCompleted | DetectionLagP95 => Rank::Always,
        QuotaExhaustedAt | TenantFairness => Rank::Known,
        Status202
        | RefusedRatio
        | RunTime
        | RecordsSent
        | EventsApplied
        | DownstreamWrites
        | LatencyMean
        | LatencyP50
        | LatencyP95
        | LatencyMax
        | DetectionLagP50
        | DetectionLagMax
        | TurnaroundMean
        | TurnaroundP50
        | TurnaroundP95
        | TurnaroundMax
        | JobWaitP50
        | JobWaitP95
        | JobWaitMax
        | AcceptanceLatencyMean
        | AcceptanceLatencyP50
        | AcceptanceLatencyP95
        | AcceptanceLatencyMax
        | ProcessingLagMean
        | ProcessingLagP95
        | ProcessingLagMax
        | SocketBytesUp
        | SocketBytesDown => Rank::Minor,
        Evictions => Rank::Nonzero,
        _ if metric.family() == Family::Grading => Rank::Always,
        _ if Backlog::ALL
            .iter()
            .any(|backlog| backlog.metrics().contains(&metric)) =>
        {
            Rank::Always
        }
        _ => Rank::Nonzero,
    }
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

pub fn sections(results: &Results, detail: Detail) -> Vec<Section> {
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
        let is_shown = match rank(part, metric, occurs) {
            Rank::Always => true,
            Rank::Known => values.any(|value| value.is_some()),
            Rank::Possible => values.any(|value| value != Some(0.0)),
            Rank::Minor if detail == Detail::Brief => false,
            Rank::Nonzero | Rank::Minor => values.flatten().any(|figure| figure != 0.0),
        };
        if is_shown {
            let figures = strategies
                .iter()
                .map(|strategy| figure(strategy, name, metric))
                .collect();
            let row = Row {
                name: name.clone(),
                metric,
                label: label(metric),
                figures,
            };
            sections.entry(heading(part, metric)).or_default().push(row);
        }
    }
    sections.sort_by_key(|(place, _), _| *place);
    sections
        .values_mut()
        .for_each(|rows| rows.sort_by_key(|row| row.metric));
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
            (low != high).then(|| match (above - below).abs() <= middle.abs() * 1e-9 {
                true => format!("± {}", show(above.into())),
                false => format!("({low} to {high})"),
            })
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

//! One metric of one strategy, before and after.

use serde::Serialize;

use super::noise;
use super::tolerance::{Figures, allowance};
use crate::analysis::spread::{Sample, mean};
use crate::metrics::{Metric, Part, Value, Worse};
use crate::scenario::Tolerance;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub strategy: String,
    pub metric: String,
    pub before: Value,
    pub after: Value,
    pub verdict: Verdict,
    /// Of so large a difference arising from noise alone, before any correction; `None` if untested.
    pub chance: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Regressed,
    /// In the baseline alone.
    Missing,
    /// Worse beyond its tolerance, but these runs cannot tell that from noise.
    Unclear,
    Improved,
    New,
    /// Different, where neither direction is worse.
    Changed,
    /// Different, within its tolerance or within noise.
    Tolerated,
    Same,
}

impl Verdict {
    pub const fn fails(self) -> bool {
        matches!(self, Self::Regressed | Self::Missing)
    }
}

impl Change {
    pub(super) fn allow_for_noise(&mut self, cut_off: f64) {
        if self.chance.is_some_and(|chance| chance >= cut_off) {
            self.verdict = match self.verdict {
                Verdict::Regressed => Verdict::Unclear,
                Verdict::Improved => Verdict::Tolerated,
                other => other,
            };
        }
    }
}

/// A metric's value in each run, on the sides that have it.
pub(super) struct Runs<'a> {
    pub before: Option<&'a [Value]>,
    pub after: Option<&'a [Value]>,
    pub paired: bool,
    pub is_wall_time: bool,
    /// Whether both sides have the same workloads, so that a metric which the baseline lacks is
    /// only one that its version of simctl did not measure.
    pub has_same_workloads: bool,
}

impl Runs<'_> {
    pub fn judge(&self, strategy: &str, metric: &str, stated: Option<&Tolerance>) -> Change {
        let (verdict, chance) = match (self.before, self.after) {
            _ if self.is_new_harm(metric, stated) => (Verdict::Regressed, None),
            (None, _) => (Verdict::New, None),
            (_, None) => (Verdict::Missing, None),
            (Some(before), Some(after)) if before == after => (Verdict::Same, None),
            (Some(before), Some(after)) => self.weigh(metric, stated, before, after),
        };
        let [before, after] =
            [self.before, self.after].map(|runs| runs.map_or(Value::UNKNOWN, mean));
        Change {
            strategy: strategy.into(),
            metric: metric.into(),
            before,
            after,
            verdict,
            chance,
        }
    }

    /// In the same worlds, harm that no baseline run had came with the change, however rare it is.
    fn is_new_harm(&self, name: &str, stated: Option<&Tolerance>) -> bool {
        let is_harm = Part::parse(name).is_some_and(|(_, metric)| metric.is_harm());
        let had_none = match self.before {
            Some(before) => before.iter().all(|value| value.0 == Some(0.0)),
            None => !self.has_same_workloads,
        };
        let allowed = stated
            .and_then(|tolerance| tolerance.absolute)
            .unwrap_or(0.0);
        let has_more = self
            .after
            .is_some_and(|after| mean(after).0 > Some(allowed));
        self.paired && is_harm && had_none && has_more
    }

    fn weigh(
        &self,
        name: &str,
        stated: Option<&Tolerance>,
        before: &[Value],
        after: &[Value],
    ) -> Weighed {
        // Stating a tolerance for a metric with no worse direction bounds it both ways.
        let metric = Part::parse(name).map(|(_, metric)| metric);
        let Some(metric) =
            metric.filter(|metric| metric.worse() != Worse::Neither || stated.is_some())
        else {
            let is_same = mean(before) == mean(after);
            return (
                if is_same {
                    Verdict::Same
                } else {
                    Verdict::Changed
                },
                None,
            );
        };
        let numbers = |runs: &[Value]| runs.iter().map(finite).collect::<Option<Vec<f64>>>();
        match (numbers(before), numbers(after)) {
            (Some(before), Some(after)) => self.weigh_numbers(metric, stated, &before, &after),
            _ => (self.weigh_gaps(metric, before, after), None),
        }
    }

    fn weigh_numbers(
        &self,
        metric: Metric,
        stated: Option<&Tolerance>,
        before: &[f64],
        after: &[f64],
    ) -> Weighed {
        let verdict = |before: f64, after: f64, runs| {
            let figures = Figures {
                before,
                after,
                runs,
                is_wall_time: self.is_wall_time,
            };
            match (after - before).abs() > allowance(metric, stated, &figures) * (1.0 + 1e-9) {
                true => direction(metric, after > before),
                false => Verdict::Tolerated,
            }
        };
        let overall = verdict(
            Sample::of(before).mean,
            Sample::of(after).mean,
            before.len().min(after.len()),
        );
        // A t-test on two or three pairs must not excuse what each pair alone would have shown.
        let is_unanimous = self.paired
            && !self.is_wall_time
            && overall != Verdict::Tolerated
            && before
                .iter()
                .zip(after)
                .all(|(old, new)| verdict(*old, *new, 1) == overall);
        (
            overall,
            noise::chance(before, after, self.paired).filter(|_| !is_unanimous),
        )
    }

    /// Some runs have never or unknown for a figure, so what is left to compare is how many.
    fn weigh_gaps(&self, metric: Metric, before: &[Value], after: &[Value]) -> Verdict {
        // Never is the best that can be where lower is worse.
        let never = if metric.worse() == Worse::Lower {
            0.0
        } else {
            2.0
        };
        let badness = |value: &Value| match *value {
            Value::UNKNOWN => 2.0,
            Value::NEVER => never,
            _ => 1.0,
        };
        let [old, new] = [before, after].map(|runs| Vec::from_iter(runs.iter().map(badness)));
        let rise = Sample::of(&new).mean - Sample::of(&old).mean;
        // In the same worlds a run that lost its figure lost it to the change; in others, maybe to luck.
        let is_luck =
            !self.paired && noise::chance(&old, &new, false).is_some_and(noise::may_be_luck);
        match rise {
            0.0 => Verdict::Tolerated,
            0.0.. if is_luck => Verdict::Unclear,
            0.0.. => Verdict::Regressed,
            _ if is_luck => Verdict::Tolerated,
            _ if mean(before) == Value::UNKNOWN => Verdict::Changed,
            _ => Verdict::Improved,
        }
    }
}

/// A verdict, and the chance that it is noise if that is still to be allowed for.
type Weighed = (Verdict, Option<f64>);

fn finite(value: &Value) -> Option<f64> {
    value.0.filter(|figure| figure.is_finite())
}

fn direction(metric: Metric, rose: bool) -> Verdict {
    match (metric.worse(), rose) {
        (Worse::Higher, false) | (Worse::Lower, true) => Verdict::Improved,
        _ => Verdict::Regressed,
    }
}

//! One metric of one strategy, before and after.

use serde::Serialize;

use super::noise;
use super::tolerance::{Figures, allowance};
use crate::analysis::spread::mean;
use crate::metrics::{Part, Value, Worse};
use crate::scenario::Tolerance;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub strategy: String,
    pub metric: String,
    pub before: Value,
    pub after: Value,
    pub verdict: Verdict,
    /// Of so large a difference arising from noise alone, before any correction.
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
}

impl Runs<'_> {
    pub fn judge(&self, strategy: &str, metric: &str, stated: Option<&Tolerance>) -> Change {
        let (verdict, chance) = match (self.before, self.after) {
            (None, _) => (Verdict::New, None),
            (_, None) => (Verdict::Missing, None),
            (Some(before), Some(after)) if before == after => (Verdict::Same, None),
            (Some(before), Some(after)) => self.weigh(metric, stated, before, after),
        };
        let [before, after] =
            [self.before, self.after].map(|runs| runs.map_or(Value::UNKNOWN, mean));
        Change { strategy: strategy.into(), metric: metric.into(), before, after, verdict, chance }
    }

    fn weigh(
        &self,
        name: &str,
        stated: Option<&Tolerance>,
        before: &[Value],
        after: &[Value],
    ) -> (Verdict, Option<f64>) {
        // Stating a tolerance for a metric with no worse direction bounds it both ways.
        let metric = Part::parse(name).map(|(_, metric)| metric);
        let Some(metric) =
            metric.filter(|metric| metric.worse() != Worse::Neither || stated.is_some())
        else {
            let is_same = mean(before) == mean(after);
            return (if is_same { Verdict::Same } else { Verdict::Changed }, None);
        };
        let verdict = |rose: bool| match (metric.worse(), rose) {
            (Worse::Higher, false) | (Worse::Lower, true) => Verdict::Improved,
            _ => Verdict::Regressed,
        };
        let figures = |runs: &[Value], figure: &dyn Fn(&Value) -> f64| {
            Vec::from_iter(runs.iter().map(figure))
        };
        let chance = |figure: &dyn Fn(&Value) -> f64| {
            noise::chance(&figures(before, figure), &figures(after, figure), self.paired)
        };
        let is_finite = |value: &Value| value.0.is_some_and(f64::is_finite);
        match (mean(before), mean(after)) {
            (Value(Some(old)), Value(Some(new))) if old.is_finite() && new.is_finite() => {
                let runs = before.len().min(after.len());
                let means =
                    Figures { before: old, after: new, runs, is_wall_time: self.is_wall_time };
                let is_beyond =
                    (new - old).abs() > allowance(metric, stated, &means) * (1.0 + 1e-9);
                let verdict = if is_beyond { verdict(new > old) } else { Verdict::Tolerated };
                (verdict, chance(&|value| value.0.unwrap_or_default()))
            }
            (Value(Some(_)), Value::UNKNOWN) if metric.worse() == Worse::Lower => {
                (Verdict::Regressed, None)
            }
            (old, Value::UNKNOWN) if is_finite(&old) => (Verdict::Regressed, None),
            (old, Value::NEVER) if is_finite(&old) => (verdict(true), None),
            (Value::NEVER, new) if is_finite(&new) => (verdict(false), None),
            (Value::UNKNOWN, new) if is_finite(&new) => (Verdict::Changed, None),
            // Neither mean is a number, so what is left to compare is how many runs had none.
            _ => {
                let lacks = |value: &Value| f64::from(u8::from(!is_finite(value)));
                let share = |runs| figures(runs, &lacks).iter().sum::<f64>() / runs.len() as f64;
                let (old, new) = (share(before), share(after));
                let is_unknown = [before, after].iter().any(|runs| mean(runs) == Value::UNKNOWN);
                let verdict = match new > old {
                    _ if new == old => Verdict::Tolerated,
                    true if is_unknown => Verdict::Regressed,
                    false if is_unknown => Verdict::Improved,
                    rose => verdict(rose),
                };
                (verdict, chance(&lacks))
            }
        }
    }
}

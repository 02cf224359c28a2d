//! Holds each limit or quota whose period outlasts the run to the pace of the endless work.

use super::trend::{Pace, Trend};
use super::{NO_HEADROOM, NO_HEADROOM_WORDS};
use crate::ledger::{Balance, Measurement, Renewal};
use crate::metrics::figures::number;
use crate::queues::{Outlook, Overload};
use crate::scenario::{LONGEST_RUN, Scenario};
use crate::time::{Duration, Time};

/// A pace is known well enough once its standard error is under this share of it.
const PRECISION: f64 = 0.007;
/// An allowance that falls short by less than this share is within the error of its pace.
const TOLERANCE: f64 = 0.01;
/// A bucket that is spent this much faster than it refills is running down.
const LIVING_ON_SAVINGS: f64 = 0.005;
/// The standard errors by which a pace may have been low by chance.
const LUCK: f64 = 3.0;
/// A bucket that holds no more than this only spaces requests out, and is nothing to use up.
const PACER: f64 = 2.0;

/// How one limit or quota was spent in the long run.
#[derive(Clone, Debug)]
pub(super) struct Spending {
    /// As the long run ended.
    pub balance: Balance,
    pace: Pace,
    /// Whether its period outlasts the scenario's own run.
    is_long: bool,
}

impl Spending {
    pub(super) fn all(trend: Trend<'_>, duration: Duration) -> Vec<Self> {
        let of = |balance: &Balance| Self {
            balance: balance.clone(),
            pace: trend.pace(&balance.key),
            is_long: match balance.renewal {
                Renewal::Gradual(period) => period > duration && balance.size > PACER,
                Renewal::AtOnce { period, .. } => period.is_none_or(|period| period > duration),
            },
        };
        trend.last().balances.iter().map(of).collect()
    }

    /// The share of its rate that is in use.
    pub(super) fn utilisation(&self) -> f64 {
        self.share_taken_by(self.pace.per_second)
    }

    fn share_taken_by(&self, per_second: f64) -> f64 {
        let period = self.balance.period().unwrap_or_default();
        per_second * period.as_secs_f64() / self.balance.size
    }

    /// Whether the long run itself has used it up, and so says no more of anything else.
    pub(super) fn has_run_out(&self) -> bool {
        let has_refilled = matches!(self.balance.renewal, Renewal::Gradual(_))
            && self.utilisation() < 1.0 - TOLERANCE;
        self.is_long && self.balance.ran_out_at.is_some() && !has_refilled
    }

    /// Whether a whole period of this pace would take more than it has.
    pub(super) fn is_exceeded(&self) -> bool {
        self.is_long && self.utilisation() > 1.0 + TOLERANCE
    }

    /// The time that a run must cover several times over to show what this one does.
    pub(super) fn period_to_cover(&self) -> Duration {
        match self.balance.renewal {
            Renewal::AtOnce { period, .. } if !self.is_long => period.unwrap_or_default(),
            _ => Duration::ZERO,
        }
    }

    /// A long one needs a pace that is precise. A short one must not be living on what it had saved.
    pub(super) fn is_settled(&self) -> bool {
        if self.is_long {
            return self.pace.standard_error <= PRECISION * self.pace.per_second;
        }
        let at_most = self.pace.per_second + LUCK * self.pace.standard_error;
        self.balance.ran_out_at.is_some() || self.share_taken_by(at_most) <= 1.0 + LIVING_ON_SAVINGS
    }

    /// What the endless work asks of it in a second.
    fn demand(&self) -> f64 {
        let Some(at) = self.balance.ran_out_at.filter(|_| self.has_run_out()) else {
            return self.pace.per_second;
        };
        let until_empty = self.balance.size / at.as_secs_f64().max(1.0);
        match self.balance.renewal {
            Renewal::Gradual(period) => until_empty + self.balance.size / period.as_secs_f64(),
            Renewal::AtOnce { .. } => until_empty,
        }
    }

    /// Adds an overload if it would run out before it renews, or else any warning that is due.
    pub(super) fn judge(&self, scenario: &Scenario, run: &Measurement, outlook: &mut Outlook) {
        if !self.is_long {
            return self.warn_if_tight(self.utilisation().min(1.0), outlook);
        }
        let demand = self.demand();
        let Some(own) = self.after(run).filter(|_| demand > 0.0) else {
            return;
        };
        let (key, end) = (&own.key, scenario.arrivals_end());
        let runs_out = |spending: f64| match own.ran_out_at {
            Some(at) if own.left < TOLERANCE * own.size => at,
            _ => end + Duration::from_secs_f64(own.left / spending),
        };
        let needs = |period: Duration| {
            let amount = number((demand * period.as_secs_f64()).round());
            let (noun, size) = (own.counts.noun(), number(own.size));
            format!("the lasting load needs {amount} {noun} in {period}, and `{key}` allows {size}")
        };
        let overload = match own.renewal {
            Renewal::Gradual(period) => {
                let refill = own.size / period.as_secs_f64();
                self.warn_if_tight(demand / refill, outlook);
                let at = scenario.moment(runs_out(demand - refill));
                let period = Duration::from_secs(period.ceil_secs());
                (demand > (1.0 + TOLERANCE) * refill)
                    .then(|| format!("{}, so it runs out at {at}", needs(period)))
            }
            Renewal::AtOnce { next, period } => {
                let renews = |at: Time, next: Time| {
                    let [at, next] = [at, next].map(|time| scenario.moment(time));
                    format!("runs out at {at}, and does not renew until {next}")
                };
                let until_renewal = demand * (next - end).as_secs_f64();
                let of_a_period = period.map(|period| demand * period.as_secs_f64() / own.size);
                let fresh = next + Duration::from_secs_f64(own.size / demand);
                let is_short_now = next < Time::NEVER
                    && (until_renewal - own.left > TOLERANCE * own.size || runs_out(demand) < end);
                match (period, of_a_period > Some(1.0 + TOLERANCE)) {
                    (Some(period), true) if is_short_now => Some(format!(
                        "{}. It {}",
                        needs(period),
                        renews(runs_out(demand), next)
                    )),
                    (Some(period), true) => Some(format!(
                        "{}. It {}",
                        needs(period),
                        renews(fresh, next + period)
                    )),
                    _ if is_short_now => Some(format!(
                        "at the pace of the lasting load, what is left of `{key}` {}",
                        renews(runs_out(demand), next)
                    )),
                    // Only the peak of a loop can have done this.
                    (Some(period), false) if self.has_run_out() => Some(format!(
                        "`{key}` runs out within one {period}, at the busiest part of the loop"
                    )),
                    (Some(_), false) => {
                        let this_period = 1.0 + (until_renewal - own.left) / own.size;
                        self.warn_if_tight(this_period.max(of_a_period.unwrap_or(0.0)), outlook);
                        None
                    }
                    (None, _) => {
                        let at = if next < Time::NEVER {
                            fresh
                        } else {
                            runs_out(demand)
                        };
                        outlook.warnings.extend(date_of_the_end(scenario, key, at));
                        None
                    }
                }
            }
        };
        outlook.overloads.extend(overload.map(|reason| Overload {
            backlog: None,
            reason: format!("{reason}. {}", scenario.how_to_end()),
        }));
    }

    /// Its balance at the end of `duration`, less what the work that had arrived by then went on to spend.
    fn after(&self, run: &Measurement) -> Option<Balance> {
        let own = |balances: &[Balance]| {
            let mut balances = balances.iter();
            balances.find(|each| each.key == self.balance.key).cloned()
        };
        let mut balance = own(&run.course.samples.last()?.balances)?;
        if let Some(at_last) = own(&run.course.balances) {
            balance.left = (balance.left - (at_last.spent - balance.spent)).max(0.0);
        }
        Some(balance)
    }

    fn warn_if_tight(&self, share_needed: f64, outlook: &mut Outlook) {
        let is_said = outlook
            .warnings
            .iter()
            .any(|other| other.starts_with(NO_HEADROOM_WORDS));
        if !is_said && (1.0 - NO_HEADROOM..=1.0 + TOLERANCE).contains(&share_needed) {
            outlook.warnings.push(format!(
                "{NO_HEADROOM_WORDS}: the lasting load uses all that `{}` allows, to within 2%.",
                self.balance.key
            ));
        }
    }
}

/// `None` if the run has shown that already, or if it is over a year off.
fn date_of_the_end(scenario: &Scenario, key: &str, at: Time) -> Option<String> {
    let is_news = at >= scenario.arrivals_end() && at <= Time::at(LONGEST_RUN);
    is_news.then(|| {
        let at = scenario.moment(at);
        format!("At the pace of the lasting load, `{key}` runs out for good at {at}.")
    })
}

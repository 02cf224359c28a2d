//! Failures by class, what was decided about them, and how long dispatch stood still.

use std::collections::BTreeMap;

use super::{Decision, DecisionLog, Ledger, Reason};
use crate::metrics::{Column, Measures, Metric, Value};
use crate::scenario::Class;
use crate::time::{Duration, Time};

const CLASSES: usize = Class::Review as usize + 1;

pub(super) struct Failures<'a> {
    by_class: [u64; CLASSES],
    breaker_opens: u64,
    /// For each cause: the length of its pauses, and when the last one ends.
    pauses: BTreeMap<Reason, (Duration, Time)>,
    log: Option<DecisionLog<'a>>,
}

impl<'a> Failures<'a> {
    pub fn new(log: Option<DecisionLog<'a>>) -> Self {
        Self { by_class: [0; CLASSES], breaker_opens: 0, pauses: BTreeMap::new(), log }
    }
}

impl Ledger<'_> {
    pub fn request_failed(&mut self, class: Class) {
        self.failures.by_class[class as usize] += 1;
        self.series.count(Column::Indeterminate, u64::from(class == Class::Indeterminate));
    }

    #[inline]
    pub fn decided(&mut self, decision: &Decision) {
        if let Some(log) = &mut self.failures.log {
            log(decision);
        }
    }

    pub fn dispatch_paused(&mut self, reason: Reason, until: Time) {
        self.failures.breaker_opens += u64::from(reason == Reason::BreakerOpen);
        let (length, ends) = self.failures.pauses.entry(reason).or_default();
        *length += until - self.now.max(*ends);
        *ends = until.max(*ends);
    }

    pub(super) fn pauses(&self) -> BTreeMap<Reason, Duration> {
        self.failures
            .pauses
            .iter()
            .map(|(reason, (length, ends))| (*reason, *length - (*ends - self.now)))
            .collect()
    }

    pub(super) fn report_failures(&self, measures: &mut Measures) {
        if !self.sides.has_clients() {
            return;
        }
        let metrics = &Metric::ALL[Metric::FailuresThrottled as usize..];
        metrics
            .iter()
            .zip(self.failures.by_class)
            .for_each(|(metric, count)| measures.set(*metric, count));
        let indeterminate = self.failures.by_class[Class::Indeterminate as usize];
        measures
            .set(Metric::IndeterminateRatio, Value::ratio(indeterminate, self.traffic.requests()));
        if self.scenario.retry.breaker.is_some() {
            measures.set(Metric::BreakerOpens, self.failures.breaker_opens);
        }
        let ends = self.scenario.faults.values().map(|fault| fault.until);
        if let Some(last_end) = ends
            .filter(|end| *end < self.scenario.arrivals_end() && self.sides.has_provider())
            .max()
        {
            measures.set(Metric::OverloadAfterFault, self.overload_after(last_end));
        }
    }

    fn overload_after(&self, fault_end: Time) -> Value {
        let width = self.series.width();
        let bin_at = |time: Time| time.as_nanos().div_ceil(width.as_nanos()) as usize;
        let shares = self.series.overloaded_shares();
        let mut lasted = Duration::ZERO;
        for (bin, share) in shares
            .iter()
            .enumerate()
            .take(bin_at(self.scenario.arrivals_end()))
            .skip(bin_at(fault_end))
        {
            match share {
                Some(share) if *share > 0.5 => {
                    lasted = Time::at(width * (bin as u64 + 1)) - fault_end
                }
                Some(_) => return lasted.as_secs_f64().into(),
                None => {}
            }
        }
        let recovered_unseen = lasted.is_zero()
            || self.now < self.scenario.arrivals_end() && lasted < self.now - fault_end;
        if recovered_unseen { lasted.as_secs_f64().into() } else { Value::NEVER }
    }
}

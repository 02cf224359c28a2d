//! Failures by class, what was decided about them, and how long dispatch stood still.

use std::collections::BTreeMap;

use super::aftermath::Aftermath;
use super::{Decision, DecisionLog, Ledger, Reason};
use crate::metrics::{Column, Measures, Metric, Value};
use crate::scenario::{Class, Scenario};
use crate::time::{Duration, Time};

const CLASSES: usize = Class::Review as usize + 1;

pub(super) struct Failures<'a> {
    pub aftermath: Aftermath,
    by_class: [u64; CLASSES],
    breaker_opens: u64,
    /// For each cause: the length of its pauses, and when the last one ends.
    pauses: BTreeMap<Reason, (Duration, Time)>,
    log: Option<DecisionLog<'a>>,
}

impl<'a> Failures<'a> {
    pub fn new(scenario: &Scenario, log: Option<DecisionLog<'a>>) -> Self {
        Self {
            aftermath: Aftermath::new(scenario),
            by_class: [0; CLASSES],
            breaker_opens: 0,
            pauses: BTreeMap::new(),
            log,
        }
    }
}

impl Ledger<'_> {
    pub fn request_failed(&mut self, class: Class) {
        self.failures.by_class[class as usize] += 1;
        self.series.count(
            Column::Indeterminate,
            u64::from(class == Class::Indeterminate),
        );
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

    pub fn has_failures(&self) -> bool {
        let permanent = self.failures.by_class[Class::Permanent as usize];
        self.failures.by_class.iter().sum::<u64>() > permanent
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
        measures.set(
            Metric::IndeterminateRatio,
            Value::ratio(indeterminate, self.traffic.requests()),
        );
        if self.scenario.retry.breaker.is_some() {
            measures.set(Metric::BreakerOpens, self.failures.breaker_opens);
        }
        if let Some(lasted) = self.failures.aftermath.lasted() {
            measures.set(
                Metric::OverloadAfterFault,
                lasted.0.filter(|_| self.sides.has_provider()),
            );
        }
    }
}

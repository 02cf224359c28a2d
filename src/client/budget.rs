//! A retry budget: work that goes well earns the right to retry.

use indexmap::IndexMap;

use super::Attempts;
use crate::scenario::{Budget, Class, Counts, EarnedBy, Retry};

/// The level is kept in millionths, so that ten first attempts at 0.1 earn exactly one retry.
const ONE: u64 = 1_000_000;

pub(crate) struct RetryBudget {
    /// `None` if retries are not budgeted.
    config: Option<Budget>,
    costs: IndexMap<Class, u16>,
    level: u64,
}

impl RetryBudget {
    pub(super) fn new(retry: &Retry) -> Self {
        let mut costs = IndexMap::new();
        for (class, settings) in &retry.classes {
            if let Some(cost) = settings.budget_cost {
                costs.insert(*class, cost as u16);
            }
        }
        let level = retry
            .budget
            .as_ref()
            .map_or(0, |budget| u64::from(budget.capacity) * ONE);
        Self {
            config: retry.budget.clone(),
            costs,
            level,
        }
    }

    /// Whether each record of a batch pays for its own retry.
    pub(crate) fn counts_records(&self) -> bool {
        self.config
            .as_ref()
            .is_some_and(|config| config.counts == Counts::Records)
    }

    /// A request is being sent. `work` has the attempts of each of its records, or its own.
    #[inline]
    pub(crate) fn sent(&mut self, work: impl Iterator<Item = Attempts>) {
        self.earn(EarnedBy::Attempt, work);
    }

    /// The same work was answered with a success.
    #[inline]
    pub(crate) fn succeeded(&mut self, work: impl Iterator<Item = Attempts>) {
        self.earn(EarnedBy::Success, work);
    }

    #[inline]
    fn earn(&mut self, event: EarnedBy, work: impl Iterator<Item = Attempts>) {
        let Some(config) = &self.config else { return };
        if config.earned_by != event {
            return;
        }
        let amounts = work.map(|attempts| match event {
            _ if attempts.count <= 1 => (config.ratio * ONE as f64).round() as u64,
            EarnedBy::Attempt => 0,
            EarnedBy::Success => u64::from(attempts.budget_spent) * ONE,
        });
        let earned = match config.counts {
            Counts::Records => amounts.sum(),
            Counts::Requests => amounts.max().unwrap_or(0),
        };
        self.level = (self.level + earned).min(u64::from(config.capacity) * ONE);
    }

    /// Pays for the retry of a request with so many records, and returns the price of each unit.
    /// `None` if there is not enough left. A request with no records costs what one record does.
    pub(super) fn spend(&mut self, class: Class, records: u64) -> Option<u16> {
        let Some(config) = &self.config else {
            return Some(0);
        };
        let cost = self
            .costs
            .get(&class)
            .copied()
            .unwrap_or(config.cost as u16);
        let units = config.counts.cost(records).max(1);
        self.level = self.level.checked_sub(units * u64::from(cost) * ONE)?;
        Some(cost)
    }
}

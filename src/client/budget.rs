//! A retry budget: work that goes well earns the right to retry.

use super::Attempts;
use crate::scenario::{BudgetCounts, Class, EarnedBy, Retry};

/// The level is kept in millionths, so that ten first attempts at 0.1 earn exactly one retry.
const ONE: u64 = 1_000_000;

pub(crate) struct RetryBudget {
    config: Retry,
    level: u64,
}

impl RetryBudget {
    pub(super) fn new(retry: &Retry) -> Self {
        let capacity = retry.budget.as_ref().map_or(0, |budget| budget.capacity);
        Self {
            config: retry.clone(),
            level: u64::from(capacity) * ONE,
        }
    }

    /// Whether each record of a batch pays for its own retry.
    pub(crate) fn counts_records(&self) -> bool {
        matches!(&self.config.budget, Some(budget) if budget.counts == BudgetCounts::Records)
    }

    /// A request is being sent. `work` has the attempts of each of its records, or its own.
    pub(crate) fn sent(&mut self, work: impl Iterator<Item = Attempts>) {
        self.earn(EarnedBy::Attempt, work);
    }

    /// The same work was answered with a success.
    pub(crate) fn succeeded(&mut self, work: impl Iterator<Item = Attempts>) {
        self.earn(EarnedBy::Success, work);
    }

    fn earn(&mut self, event: EarnedBy, work: impl Iterator<Item = Attempts>) {
        let Some(config) = &self.config.budget else {
            return;
        };
        if config.earned_by != event {
            return;
        }
        let amounts = work.map(|attempts| match event {
            _ if attempts.count <= 1 => (config.ratio * ONE as f64).round() as u64,
            EarnedBy::Attempt => 0,
            EarnedBy::Success => u64::from(attempts.budget_spent) * ONE,
        });
        let earned = match config.counts {
            BudgetCounts::Records => amounts.sum(),
            BudgetCounts::Requests => amounts.max().unwrap_or(0),
        };
        self.level = (self.level + earned).min(u64::from(config.capacity) * ONE);
    }

    /// Pays for the retry of a request with so many records, and returns the price of each unit.
    /// `None` if there is not enough left. A request with no records costs what one record does.
    pub(super) fn spend(&mut self, class: Class, records: u64) -> Option<u16> {
        let Some(config) = &self.config.budget else {
            return Some(0);
        };
        let of_class = self.config.classes.get(&class);
        let cost = of_class
            .and_then(|own| own.budget_cost)
            .unwrap_or(config.cost);
        let units = match config.counts {
            BudgetCounts::Requests => 1,
            BudgetCounts::Records => records.max(1),
        };
        self.level = self.level.checked_sub(units * u64::from(cost) * ONE)?;
        Some(cost as u16)
    }
}

//! The best row of a sweep, as TOML to paste.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Row, Sweep};
use crate::analysis::Subject;
use crate::analysis::quantity::Scale;
use crate::scenario::Override;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recommendation {
    pub point: usize,
    pub strategy: String,
    /// A whole new strategy, since TOML would refuse a key that the file already sets.
    pub toml: String,
}

impl Recommendation {
    pub(super) fn new(subject: &Subject, row: &Row, tried: &[Override]) -> Self {
        let overrides = [&subject.overrides, tried].concat();
        let mut table =
            subject.source.strategy_table(&row.strategy, &overrides).unwrap_or_default();
        // All strategies share the first three. The others may hold secrets, and played no part.
        table.retain(|key, _| !matches!(key, "name" | "seed" | "runs" | "target" | "serve"));
        let toml = format!("[strategies.recommended]\n{}", lines(&[], table));
        Self { point: row.point, strategy: row.strategy.clone(), toml }
    }

    pub(super) fn is(&self, row: &Row) -> bool {
        (self.point, &self.strategy) == (row.point, &row.strategy)
    }
}

fn lines(parents: &[String], table: Table) -> String {
    let line = |(name, value)| {
        let path = [parents, &[name]].concat();
        match value {
            Value::Table(inner) if !inner.is_empty() => lines(&path, inner),
            value => {
                let set = Override { path, value };
                format!("{} = {}\n", set.key(), set.value)
            }
        }
    };
    table.into_iter().map(line).collect()
}

impl Sweep {
    /// The recommended row's place. Part of a sweep recommends nothing.
    pub fn recommended(&self) -> Option<usize> {
        let recommendation = self.recommendation.as_ref().filter(|_| self.is_whole())?;
        self.rows.iter().position(|row| recommendation.is(row))
    }

    /// The passing row that is lowest in what was to be minimized. A tie goes to the better on the
    /// front's metrics, then to the first.
    pub(super) fn best(&self) -> Option<&Row> {
        let goal = self.question.minimize.as_ref()?;
        let figure =
            |row: &Row| match self.question.settings(row.point).find(|(key, _)| key == goal) {
                Some((_, value)) => {
                    Scale::read(&[value]).ok().map(|(scale, amounts)| scale.standard(amounts[0]))
                }
                None => row.metrics.named(goal).filter(|figure| figure.is_finite()),
            };
        let passing = self.rows.iter().filter(|row| row.passed());
        let ranked = passing.filter_map(|row| {
            Some((row, (figure(row)?, self.costs(row).unwrap_or([f64::INFINITY; 2]))))
        });
        ranked.reduce(|best, next| if next.1 < best.1 { next } else { best }).map(|(row, _)| row)
    }
}

//! The best row of a sweep, as TOML to paste.

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::{Row, Sweep};
use crate::analysis::Subject;
use crate::analysis::remarks::describe_ignored;
use crate::metrics::Metric;
use crate::scenario::{Override, Scale, Scenario};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recommendation {
    pub point: usize,
    pub strategy: String,
    /// A whole new strategy, since TOML would refuse a key that the file already sets.
    pub toml: String,
    /// A sentence for each varied key that the clients of this row do not act on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
}

impl Recommendation {
    pub(super) fn new(
        subject: &Subject,
        row: &Row,
        scenario: &Scenario,
        tried: &[Override],
    ) -> Self {
        let overrides = [&subject.overrides, tried].concat();
        let table = subject.source.strategy_table(&row.strategy, &overrides);
        let mut table = table.unwrap_or_default();
        // All strategies share the first four. The others may hold secrets, and played no part.
        table.retain(|key, _| {
            !matches!(key, "name" | "seed" | "runs" | "start" | "target" | "serve")
        });
        let ignored =
            |set: &Override| Some(describe_ignored(&set.key(), scenario.ignores(&set.path)?));
        Self {
            ignored: tried.iter().filter_map(ignored).collect(),
            point: row.point,
            strategy: row.strategy.clone(),
            toml: format!("[strategies.recommended]\n{}", lines(&[], table)),
        }
    }

    pub(super) fn is(&self, row: &Row) -> bool {
        (self.point, &self.strategy) == (row.point, &row.strategy)
    }
}

fn lines(parents: &[String], table: Table) -> String {
    let mut text = String::new();
    for (name, value) in table {
        let path = [parents, &[name]].concat();
        let set = Override { path, value };
        text += &match &set.value {
            Value::Table(inner) if !inner.is_empty() => lines(&set.path, inner.clone()),
            _ if set.is_secret() => {
                format!("# {} is left out, as it may hold a secret.\n", set.key())
            }
            value => format!("{} = {value}\n", set.key()),
        };
    }
    text
}

impl Sweep {
    /// The recommended row's place. Part of a sweep recommends nothing.
    pub(crate) fn recommended(&self) -> Option<usize> {
        if !self.is_whole() {
            return None;
        }
        let recommendation = self.recommendation.as_ref()?;
        self.rows.iter().position(|row| recommendation.is(row))
    }

    /// The other passing rows that are as low as the recommended one in what was to be minimized.
    pub(crate) fn ties(&self) -> Vec<&Row> {
        let Some(best) = self.recommended() else {
            return Vec::new();
        };
        let lowest = self.goal_figure(&self.rows[best]);
        let others = self.ranking().into_iter().filter(|place| *place != best);
        let rows = others.map(|place| &self.rows[place]);
        rows.filter(|row| row.passed() && self.goal_figure(row) == lowest)
            .collect()
    }

    /// The places of the rows that passed their own runs, the lowest in what was to be minimized
    /// first. A tie goes to less load, then to fewer bytes, then to the better on the front's
    /// metrics, then to the first.
    pub(super) fn ranking(&self) -> Vec<usize> {
        if self.varies_nothing() {
            return Vec::new();
        }
        let mut ranked = Vec::new();
        for (place, row) in self.rows.iter().enumerate() {
            let figure = match self.goal_figure(row) {
                Some(figure) if row.objections.is_empty() => figure,
                _ => continue,
            };
            let count = |metric| row.metrics.get(metric).unwrap_or(0.0);
            let load = count(Metric::Requests) + count(Metric::Deliveries);
            let bytes = count(Metric::BytesUp) + count(Metric::BytesDown);
            let [across, up] = self.costs(row).unwrap_or([f64::INFINITY; 2]);
            ranked.push(([figure, load, bytes, across, up], place));
        }
        ranked.sort_by(|a, b| a.partial_cmp(b).expect("no figure is NaN"));
        ranked.into_iter().map(|(_, place)| place).collect()
    }

    fn goal_figure(&self, row: &Row) -> Option<f64> {
        let goal = self.question.minimize.as_ref()?;
        let mut settings = self.question.settings(row.point);
        let Some((_, value)) = settings.find(|(key, _)| key == goal) else {
            return row.metrics.named(goal).filter(|figure| figure.is_finite());
        };
        let (scale, amounts) = Scale::read(&[value]).ok()?;
        Some(scale.standard(amounts[0]))
    }
}

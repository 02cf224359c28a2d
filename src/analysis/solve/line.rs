//! The values that one key can take between two bounds.

use crate::analysis::quantity::Scale;
use crate::analysis::trial::{QuestionError, Subject};
use crate::results::stored::Settings;
use crate::scenario::{Override, Plan};
use crate::time::Rate;

/// Stretches in the first look along the line, on an even scale and again on a geometric one.
const STRETCHES: u32 = 12;
/// The search ends when a passing and a failing value are this close, as a share of their size.
const PRECISION: f64 = 0.002;

#[derive(Debug)]
pub(super) struct Line<'a> {
    subject: &'a Subject,
    path: Vec<String>,
    pub scale: Scale,
    pub low: f64,
    pub high: f64,
    is_whole: bool,
}

impl<'a> Line<'a> {
    pub fn new(
        subject: &'a Subject,
        key: &str,
        [low, high]: [&str; 2],
    ) -> Result<Self, QuestionError> {
        let path = Override::new(key, "").map_err(QuestionError::Invalid)?.path;
        let (scale, bounds) = Scale::read(&[low, high]).map_err(QuestionError::Invalid)?;
        if bounds[0] > bounds[1] {
            return Err(QuestionError::Invalid(format!(
                "{low} is above {high}; give the lower first"
            )));
        }
        let mut line = Self {
            subject,
            path,
            scale,
            low: bounds[0],
            high: bounds[1],
            is_whole: false,
        };
        if let Some(window) = line.window() {
            [line.low, line.high] = [line.low, line.high].map(|bound| scale.convert(bound, window));
            line.scale = window;
        }
        // The key's own rules say whether it takes fractions.
        let halves = line
            .survey()
            .into_iter()
            .flat_map(|amount| [amount, amount.floor() + 0.5]);
        let mut fractions = halves.filter(|amount| amount.fract() != 0.0);
        line.is_whole = scale == Scale::Bytes || !fractions.any(|amount| line.plan(amount).is_ok());
        Ok(line)
    }

    /// A window limit's period is its window, which must stay as the scenario has it.
    fn window(&self) -> Option<Scale> {
        let plan = self
            .subject
            .plan(&[])
            .ok()
            .filter(|_| matches!(self.scale, Scale::Per(_)))?;
        let limit = self.path.strip_suffix(&["rate".to_owned()])?.join(".");
        plan.strategies.iter().find_map(|strategy| {
            let settings = Settings::of(&strategy.scenario).flat();
            let is_window = settings
                .get(&format!("{limit}.algorithm"))?
                .ends_with("window");
            let rate: Rate = settings.get(&format!("{limit}.rate"))?.parse().ok()?;
            is_window.then_some(Scale::Per(rate.period()))
        })
    }

    pub fn setting(&self, amount: f64) -> Override {
        Override {
            path: self.path.clone(),
            value: self.scale.value(amount),
        }
    }

    pub fn plan(&self, amount: f64) -> Result<Plan, QuestionError> {
        self.subject.plan(&[self.setting(amount)])
    }

    /// Both ends and round values in between, in rising order.
    pub fn survey(&self) -> Vec<f64> {
        let (low, high) = (self.low, self.high);
        let least = if low > 0.0 { low } else { high / 1e3 };
        let even = |share: f64| low + (high - low) * share;
        let geometric = |share: f64| least * libm::pow(high / least, share);
        let mut amounts = vec![low, high];
        for stretch in 1..STRETCHES {
            let ends = [-0.25, 0.25].map(|side| (f64::from(stretch) + side) / f64::from(STRETCHES));
            amounts
                .extend([ends.map(even), ends.map(geometric)].map(|[from, to]| roundest(from, to)));
        }
        if self.is_whole {
            amounts
                .iter_mut()
                .for_each(|amount| *amount = amount.round());
            // A short line is tried in full.
            let all = (0..=2 * STRETCHES).map(|step| low.ceil() + f64::from(step));
            amounts.extend(all.filter(|_| high - low <= f64::from(2 * STRETCHES)));
        }
        amounts.retain(|amount| (low..=high).contains(amount));
        amounts.sort_by(f64::total_cmp);
        amounts.dedup();
        amounts
    }

    /// A round value near the middle, or `None` if the two are close enough.
    pub fn between(&self, one: f64, other: f64) -> Option<f64> {
        let (low, high) = (one.min(other), one.max(other));
        let (gap, middle) = (
            high - low,
            roundest(low + (high - low) / 4.0, high - (high - low) / 4.0),
        );
        let (middle, finest) = match self.is_whole {
            true => (middle.round(), 1.0),
            // A millionth is the finest that a rate can be.
            false => (
                middle,
                (high * PRECISION)
                    .max((self.high - self.low) * 1e-9)
                    .max(1e-5),
            ),
        };
        (gap > finest && low < middle && middle < high).then_some(middle)
    }
}

/// The number with the fewest digits from `low` to `high`.
fn roundest(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high);
    let rounded = (0..15).filter_map(|digits| format!("{middle:.digits$e}").parse().ok());
    rounded
        .into_iter()
        .find(|round| (low..=high).contains(round))
        .unwrap_or(middle)
}

//! An axis: its range, and ticks at values that people would choose.

use std::num::NonZero;
use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::font::TextStyle;
use crate::metrics::Unit;
use crate::metrics::figures::significant;
use crate::report::text;
use crate::scenario::{Start, moment};

#[derive(Clone, Default)]
pub(super) struct Scale {
    /// With its unit.
    pub title: String,
    pub low: f64,
    pub high: f64,
    is_logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
    pub reading: Reading,
}

/// How a value on an axis is put into words.
#[derive(Clone, Copy, Default)]
pub(super) enum Reading {
    /// By the label of its tick.
    #[default]
    Label,
    Amount(Unit),
    Moment(Option<Start>),
}

/// This lets plotters place values and ticks on it.
impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    /// What lies beyond the axis is drawn along its edge.
    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (self.share(*value).clamp(0.0, 1.0) * f64::from(to - from)).round() as i32
    }

    /// Some ticks are skipped if there is no room for all their labels.
    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let Some(room) = NonZero::new(hint.max_num_points()) else {
            return Vec::new();
        };
        let stride = self.ticks.len().div_ceil(room.get()).max(1);
        self.ticks
            .iter()
            .step_by(stride)
            .map(|(tick, _)| *tick)
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map_or(String::new(), |(_, label)| text::printable(label))
    }
}

impl Scale {
    /// From zero to a round value at or over `max`.
    pub(super) fn rounded(title: &str, unit: Unit, max: f64) -> Self {
        let round_up = |step: f64| (max / step - 1e-9).ceil().max(1.0) * step;
        Self::linear(title, unit, max, 5.0, round_up)
    }

    /// From zero to exactly `end`, by the clock if the run has a `start`.
    pub(super) fn time(end: f64, start: Option<Start>) -> Self {
        const MINUTES: [f64; 16] = [
            1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 180.0, 360.0, 720.0, 1_440.0, 2_880.0,
            10_080.0, 40_320.0, 131_040.0,
        ];
        let mut scale = Self::linear("Time", Unit::Seconds, end, 10.0, |_| end);
        scale.reading = Reading::Moment(start);
        let Some(start) = start.filter(|_| end >= 180.0) else {
            return scale;
        };
        let mut steps = MINUTES.into_iter().map(|minutes| minutes * 60.0);
        let step = steps.find(|step| end / step <= 8.0).unwrap_or(end / 8.0);
        let format = match step {
            ..86_400.0 => "%a %H:%M",
            _ => "%a %-d %b",
        };
        // Ticks fall on whole hours of the clock, wherever the run starts.
        let first = (-start.time_of_day()).rem_euclid(step.min(86_400.0));
        let ticks = (0..)
            .map(|index| first + f64::from(index) * step)
            .take_while(|tick| *tick <= end);
        scale.ticks = ticks
            .map(|tick| (tick, start.format(tick, format)))
            .collect();
        scale.title = "Time".into();
        scale
    }

    /// From a round value at or under `min` to one at or over `max`, for figures that are far from zero.
    pub(super) fn between(title: &str, unit: Unit, min: f64, max: f64) -> Self {
        if min >= max || min < max / 3.0 {
            return Self::rounded(title, unit, max);
        }
        let (size, name) = unit_for(unit, max);
        let step = round_step((max - min) / size / 5.0);
        let steps =
            (min / size / step + 1e-9).floor() as i64..=(max / size / step - 1e-9).ceil() as i64;
        let ticks = Vec::from_iter(
            steps
                .map(|index| index as f64 * step)
                .map(|tick| (tick * size, significant(tick, 9))),
        );
        Self {
            title: name.map_or(title.into(), |name| format!("{title} ({name})")),
            low: ticks[0].0,
            high: ticks[ticks.len() - 1].0,
            reading: Reading::Amount(unit),
            is_logarithmic: false,
            ticks,
        }
    }

    /// A place for each label, at 0, 1 and so on.
    pub(super) fn of_labels(title: &str, labels: impl Iterator<Item = String>) -> Self {
        let short = |label: String| TextStyle::SMALL.shorten(&label, 200.0);
        let ticks = Vec::from_iter((0..).map(f64::from).zip(labels.map(short)));
        Self {
            title: title.into(),
            low: -0.5,
            high: ticks.len() as f64 - 0.5,
            reading: Reading::Label,
            is_logarithmic: false,
            ticks,
        }
    }

    /// Reaches all the values, and is logarithmic if a linear scale would show `min` as zero.
    pub(super) fn spanning(title: &str, unit: Unit, min: f64, max: f64) -> Self {
        if min <= 0.0 || max < min * 100.0 {
            return Self::rounded(title, unit, max);
        }
        let powers = min.log10().floor() as i32..=max.log10().ceil() as i32;
        let mut ticks: Vec<f64> = powers.map(|power| 10f64.powi(power)).collect();
        if unit == Unit::Seconds && max > 10.0 && max <= 864e4 {
            ticks.retain(|tick| *tick <= 10.0);
            ticks.extend([60.0, 600.0, 3_600.0, 21_600.0, 86_400.0, 864e3, 864e4]);
            let first = ticks.iter().rposition(|tick| *tick <= min).unwrap_or(0);
            ticks = ticks[first..=ticks.partition_point(|tick| *tick < max)].to_vec();
        }
        let label = |tick: f64| match tick {
            60.0..3_600.0 if unit == Unit::Seconds => format!("{} min", text::number(tick / 60.0)),
            _ => text::value(unit, tick.into()),
        };
        Self {
            title: format!("{title} (log scale)"),
            low: ticks[0],
            high: ticks[ticks.len() - 1],
            reading: Reading::Amount(unit),
            is_logarithmic: true,
            ticks: ticks.iter().map(|tick| (*tick, label(*tick))).collect(),
        }
    }

    /// `high` gives the end of the axis from the step between ticks.
    fn linear(title: &str, unit: Unit, max: f64, steps: f64, high: impl Fn(f64) -> f64) -> Self {
        let max = if max > 0.0 { max } else { 1.0 };
        let (size, name) = unit_for(unit, max);
        let mut step = round_step(max / size / steps);
        if unit == Unit::Count {
            step = step.max(1.0);
        }
        let high = high(step * size);
        let ticks = (0..=(high / size / step + 1e-9) as u32).map(|index| f64::from(index) * step);
        let ticks = ticks.map(|tick| (tick * size, text::number(tick)));
        Self {
            title: name.map_or(title.into(), |name| format!("{title} ({name})")),
            low: 0.0,
            high,
            reading: Reading::Amount(unit),
            is_logarithmic: false,
            ticks: ticks.collect(),
        }
    }

    /// A value with its unit.
    pub(super) fn words(&self, value: f64) -> String {
        match self.reading {
            Reading::Label => self.format_ext(&value),
            Reading::Amount(unit) => text::value(unit, value.into()),
            Reading::Moment(start) => moment(start, value.floor()),
        }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        if self.is_logarithmic {
            (value.clamp(self.low, f64::MAX) / self.low).ln() / (self.high / self.low).ln()
        } else {
            (value - self.low) / (self.high - self.low)
        }
    }

    /// The inverse of [`Self::share`].
    pub(super) fn value_at(&self, share: f64) -> f64 {
        if self.is_logarithmic {
            self.low * (self.high / self.low).powf(share)
        } else {
            self.low + share * (self.high - self.low)
        }
    }
}

/// A step of 1, 2 or 5 times a power of ten that is about `least` or more.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    let is_enough = |factor: &f64| factor * power >= least * 0.9;
    [1.0, 2.0, 5.0].into_iter().find(is_enough).unwrap_or(10.0) * power
}

/// The size and name of the unit in which values up to `max` read best.
fn unit_for(unit: Unit, max: f64) -> (f64, Option<&'static str>) {
    let (size, name) = match (unit, max) {
        (Unit::Seconds, ..1.0) => (1e-3, "ms"),
        (Unit::Seconds, ..300.0) => (1.0, "s"),
        (Unit::Seconds, ..18_000.0) => (60.0, "min"),
        (Unit::Seconds, ..432_000.0) => (3_600.0, "h"),
        (Unit::Seconds, _) => (86_400.0, "days"),
        (Unit::Bytes, ..1e6) => (1e3, "kB"),
        (Unit::Bytes, ..1e9) => (1e6, "MB"),
        (Unit::Bytes, _) => (1e9, "GB"),
        (Unit::Ratio, _) => (0.01, "%"),
        (Unit::PerSecond, _) => (1.0, "per s"),
        (Unit::Count | Unit::Number | Unit::Money, _) => return (1.0, None),
    };
    (size, Some(name))
}

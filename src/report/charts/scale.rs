//! An axis: its range, and ticks at figures that people would choose.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::metrics::Unit;
use crate::report::text;

#[derive(Clone)]
pub struct Scale {
    /// With its unit.
    pub title: String,
    pub low: f64,
    pub high: f64,
    is_logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// From zero to a round figure at or over `most`.
    pub fn rounded(title: &str, unit: Unit, most: f64) -> Self {
        Self::linear(title, unit, most, 5.0, |step| {
            (most / step - 1e-9).ceil().max(1.0) * step
        })
    }

    /// From zero to exactly `end`.
    pub fn time(end: f64) -> Self {
        Self::linear("Time", Unit::Seconds, end, 10.0, |_| end)
    }

    /// Reaches all the figures, and is logarithmic if a linear scale would crush `least` into zero.
    pub fn spanning(title: &str, unit: Unit, least: f64, most: f64) -> Self {
        if least <= 0.0 || most < least * 100.0 {
            return Self::rounded(title, unit, most);
        }
        let powers = least.log10().floor() as i32..=most.log10().ceil() as i32;
        let mut rungs: Vec<f64> = powers.map(|power| 10f64.powi(power)).collect();
        if unit == Unit::Seconds && most > 10.0 && most <= 864e4 {
            rungs.retain(|rung| *rung <= 10.0);
            rungs.extend([60.0, 600.0, 3_600.0, 21_600.0, 86_400.0, 864e3, 864e4]);
            let first = rungs.iter().rposition(|rung| *rung <= least).unwrap_or(0);
            rungs = rungs[first..=rungs.partition_point(|rung| *rung < most)].to_vec();
        }
        let label = |rung: f64| match rung {
            60.0..3_600.0 if unit == Unit::Seconds => format!("{} min", text::number(rung / 60.0)),
            _ => text::value(unit, rung.into()),
        };
        Self {
            title: format!("{title} (log scale)"),
            low: rungs[0],
            high: rungs[rungs.len() - 1],
            is_logarithmic: true,
            ticks: rungs.iter().map(|rung| (*rung, label(*rung))).collect(),
        }
    }

    fn linear(title: &str, unit: Unit, most: f64, steps: f64, high: impl Fn(f64) -> f64) -> Self {
        let most = if most > 0.0 { most } else { 1.0 };
        let (size, name) = unit_for(unit, most);
        let least_step = most / size / steps;
        let power = 10f64.powf(least_step.log10().floor());
        let multiple = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|each| each * power >= least_step * 0.9);
        let step = multiple.unwrap_or(10.0) * power;
        let step = if unit == Unit::Count {
            step.max(1.0)
        } else {
            step
        };
        let high = high(step * size);
        let ticks = (0..=(high / size / step + 1e-9) as u32).map(|index| f64::from(index) * step);
        Self {
            title: name.map_or(title.into(), |name| format!("{title} ({name})")),
            low: 0.0,
            high,
            is_logarithmic: false,
            ticks: ticks
                .map(|tick| (tick * size, text::number(tick)))
                .collect(),
        }
    }

    /// How far along the axis a figure is, from 0 to 1.
    pub fn share(&self, figure: f64) -> f64 {
        match self.is_logarithmic {
            true => {
                (figure.clamp(self.low, f64::MAX) / self.low).ln() / (self.high / self.low).ln()
            }
            false => figure / self.high,
        }
    }

    /// The figure so far along the axis.
    pub fn at(&self, share: f64) -> f64 {
        match self.is_logarithmic {
            true => self.low * (self.high / self.low).powf(share),
            false => share * self.high,
        }
    }
}

/// The size and name of the unit in which figures up to `most` read best.
fn unit_for(unit: Unit, most: f64) -> (f64, Option<&'static str>) {
    let (size, name) = match (unit, most) {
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

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, figure: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*figure) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        match hint.weight().allow_light_points() {
            true => Vec::new(),
            false => self.ticks.iter().map(|(tick, _)| *tick).collect(),
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

//! Parses one number, with either decimal mark and any thousands separators.

use super::layout::{DecimalMark, TimeUnit};

/// Exactly `digits` × 10^`exponent`, because a float cannot hold an epoch time to the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    digits: i128,
    exponent: i32,
}

/// This leaves room to multiply by the nanoseconds in a day.
const MAX_DIGITS: i128 = 10_i128.pow(22);

impl Number {
    pub(super) fn parse(text: &str, mark: DecimalMark) -> Option<Self> {
        let (mark, thousands) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let (sign, text) = match text.strip_prefix(['-', '−']) {
            Some(rest) => (-1, rest),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        let (text, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let mut exponent = i64::from(power.parse::<i16>().ok()?);
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        // A number with an exponent has no thousands separators, so 7.000E+03 is not ambiguous.
        let is_whole = all_digits(whole) || power == "0" && is_grouped(whole, thousands);
        if !is_whole || !all_digits(fraction) || whole.len() + fraction.len() == 0 {
            return None;
        }

        let mut digits = 0;
        exponent -= fraction.len() as i64;
        for digit in text.bytes().filter(u8::is_ascii_digit) {
            if digits < MAX_DIGITS {
                digits = digits * 10 + i128::from(digit - b'0');
            } else {
                exponent += 1;
            }
        }
        Some(Self {
            digits: sign * digits,
            exponent: exponent.clamp(-300, 300) as i32,
        })
    }

    pub(super) fn parse_either(text: &str) -> Option<Self> {
        Self::parse(text, DecimalMark::Point).or_else(|| Self::parse(text, DecimalMark::Comma))
    }

    pub(super) fn as_f64(self) -> f64 {
        let scale = libm::pow(10.0, f64::from(self.exponent.abs()));
        if self.exponent < 0 {
            self.digits as f64 / scale
        } else {
            self.digits as f64 * scale
        }
    }

    /// Converts a time in `unit` to nanoseconds. Returns `None` if that overflows.
    pub(super) fn nanos(self, unit: TimeUnit) -> Option<i64> {
        let exact = self.times(unit.nanos())?;
        if unit != TimeUnit::Days {
            return exact.try_into().ok();
        }
        // A fraction of a day is rounded in its last digit. Prefer a whole second that fits it.
        let last_digit = Self { digits: 1, ..self }.times(unit.nanos())?;
        let second = divide_rounding(exact, 1_000_000_000) * 1_000_000_000;
        if (second - exact).abs() <= last_digit / 2 {
            return second.try_into().ok();
        }
        i64::try_from(divide_rounding(exact, 1_000_000) * 1_000_000).ok()
    }

    /// The product, rounded to a whole number. It must fit in an `i64`.
    fn times(self, factor: i64) -> Option<i128> {
        let product = self.digits.checked_mul(factor.into())?;
        let rounded = match 10_i128.checked_pow(self.exponent.unsigned_abs()) {
            scale if self.exponent >= 0 => product.checked_mul(scale?)?,
            Some(scale) => divide_rounding(product, scale),
            None => 0,
        };
        i64::try_from(rounded).ok().map(i128::from)
    }

    /// Whether it looks like 1.70929E+12, a long number cut to fit a spreadsheet's cell.
    pub(super) fn is_abbreviated(self) -> bool {
        self.exponent > 0 && self.digits.abs() < 1_000_000
    }
}

/// Whether the cell is one of the ways in which exports say that they have no value.
pub(super) fn is_missing(cell: &str) -> bool {
    let mut words = r"- null \n nan na n/a #n/a none undefined".split(' ');
    cell.is_empty() || words.any(|word| cell.eq_ignore_ascii_case(word))
}

fn divide_rounding(value: i128, divisor: i128) -> i128 {
    (value + divisor / 2).div_euclid(divisor)
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Digits are in groups of three, or in groups of two before the last, as in 12,34,567.
fn is_grouped(text: &str, thousands: char) -> bool {
    let mut groups = text.split([thousands, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else {
        return false;
    };
    let fits = |group: &str, least| (least..=3).contains(&group.len()) && all_digits(group);
    fits(first, 1) && !first.starts_with('0') && fits(last, 3) && groups.all(|group| fits(group, 2))
}

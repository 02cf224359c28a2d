//! One number, with either decimal mark and any thousands separators.

use super::layout::DecimalMark;

/// Exactly `digits` × 10^`exponent`: a float cannot hold an epoch time to the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    digits: i128,
    exponent: i32,
}

/// Leaves room to multiply by the nanoseconds in a day.
const MAX_DIGITS: i128 = 10_i128.pow(22);

impl Number {
    pub fn parse(text: &str, mark: DecimalMark) -> Option<Self> {
        let (mark, thousands) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let (sign, text) = match text.strip_prefix(['-', '−']) {
            Some(rest) => (-1, rest),
            None => (1, text.strip_prefix('+').unwrap_or(text)),
        };
        let (text, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let mut exponent = i32::from(power.parse::<i16>().ok()?);
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let is_whole = all_digits(whole) || is_grouped(whole, thousands);
        if !is_whole || !all_digits(fraction) || whole.len() + fraction.len() == 0 {
            return None;
        }

        let mut digits = 0;
        for digit in whole.bytes().filter(u8::is_ascii_digit) {
            if digits < MAX_DIGITS {
                digits = digits * 10 + i128::from(digit - b'0');
            } else {
                exponent = exponent.saturating_add(1);
            }
        }
        for digit in fraction.bytes() {
            if digits < MAX_DIGITS {
                digits = digits * 10 + i128::from(digit - b'0');
                exponent = exponent.saturating_sub(1);
            }
        }
        Some(Self {
            digits: sign * digits,
            exponent: exponent.clamp(-300, 300),
        })
    }

    pub fn parse_either(text: &str) -> Option<Self> {
        Self::parse(text, DecimalMark::Point).or_else(|| Self::parse(text, DecimalMark::Comma))
    }

    pub fn as_f64(self) -> f64 {
        let scale = libm::pow(10.0, f64::from(self.exponent.abs()));
        if self.exponent < 0 {
            self.digits as f64 / scale
        } else {
            self.digits as f64 * scale
        }
    }

    /// The product, to the nearest whole number.
    pub fn times(self, factor: i64) -> Option<i64> {
        let product = self.digits.checked_mul(factor.into())?;
        let rounded = match (
            10_i128.checked_pow(self.exponent.unsigned_abs()),
            self.exponent,
        ) {
            (scale, 0..) => product.checked_mul(scale?)?,
            (Some(scale), _) => (product + scale / 2).div_euclid(scale),
            (None, _) => 0,
        };
        rounded.try_into().ok()
    }

    /// One in the last place written.
    pub fn precision(self) -> Self {
        Self { digits: 1, ..self }
    }

    /// Whether it looks like 1.70929E+12, a long number cut to fit a spreadsheet's cell.
    pub fn is_abbreviated(self) -> bool {
        self.exponent > 0 && self.digits.abs() < 1_000_000
    }
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Groups of three, or of two before the last three as in 12,34,567.
fn is_grouped(text: &str, thousands: char) -> bool {
    let mut groups = text.split([thousands, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else {
        return false;
    };
    let fits = |group: &str, least| (least..=3).contains(&group.len()) && all_digits(group);
    fits(first, 1) && !first.starts_with('0') && fits(last, 3) && groups.all(|group| fits(group, 2))
}

//! Decides a column's decimal mark from all of its numbers.

use super::error::{Place, TraceError};
use super::layout::DecimalMark;
use super::number::Number;

/// The first cell of each sort that bears on the decimal mark.
#[derive(Default)]
pub struct WrittenNumbers {
    only_point: Option<Place>,
    only_comma: Option<Place>,
    /// A different number under each mark, such as 1.234.
    either: Option<Place>,
}

impl WrittenNumbers {
    /// Returns whether the text is a number at all.
    pub fn observe(&mut self, line: u64, text: &str) -> bool {
        let point = Number::parse(text, DecimalMark::Point);
        let comma = Number::parse(text, DecimalMark::Comma);
        let first = match (point, comma) {
            (None, None) => return false,
            _ if point == comma => return true,
            (Some(_), None) => &mut self.only_point,
            (None, Some(_)) => &mut self.only_comma,
            (Some(_), Some(_)) => &mut self.either,
        };
        first.get_or_insert_with(|| Place::new(line, text));
        true
    }

    /// Commas between cells suggest a decimal point. That is trusted only where it also gives
    /// the likelier reading: "1,234" if the column `is_whole` by nature, 1.234 if it is not.
    pub fn mark(
        self,
        stated: Option<DecimalMark>,
        separator: u8,
        is_whole: bool,
    ) -> Result<DecimalMark, TraceError> {
        match (stated, self.only_point, self.only_comma) {
            (_, Some(point), Some(comma)) => Err(TraceError::MixedDecimalMarks { point, comma }),
            (Some(DecimalMark::Point), _, Some(at)) => {
                Err(TraceError::WrongDecimalMark { at, mark: "point" })
            }
            (Some(DecimalMark::Comma), Some(at), _) => {
                Err(TraceError::WrongDecimalMark { at, mark: "comma" })
            }
            (Some(mark), ..) => Ok(mark),
            (None, Some(_), None) => Ok(DecimalMark::Point),
            (None, None, Some(_)) => Ok(DecimalMark::Comma),
            (None, None, None) => match self.either {
                Some(at) if separator != b',' || at.value.contains(',') != is_whole => {
                    Err(TraceError::WhichDecimalMark { at })
                }
                _ => Ok(DecimalMark::Point),
            },
        }
    }
}

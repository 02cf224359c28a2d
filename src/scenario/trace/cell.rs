//! What a cell looks like, before its column is known.

use super::moment::Moment;
use super::number::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Text,
    Number,
    Moment,
}

impl Kind {
    pub fn of(cell: &str) -> Self {
        if Number::parse_either(cell).is_some() {
            Self::Number
        } else if Moment::parse(cell).is_some() {
            Self::Moment
        } else {
            Self::Text
        }
    }
}

pub fn is_moment(cell: &str) -> bool {
    Kind::of(cell) == Kind::Moment
}

/// The ways that exports say they have no value.
pub fn is_missing(cell: &str) -> bool {
    [
        "",
        "-",
        "null",
        "\\n",
        "nan",
        "na",
        "n/a",
        "#n/a",
        "none",
        "undefined",
    ]
    .iter()
    .any(|missing| cell.eq_ignore_ascii_case(missing))
}

/// A number, perhaps with a unit as dashboards format them: 1.2 K, 40 req/s.
pub fn is_quantity(cell: &str) -> bool {
    let is_unit = |character: char| character.is_alphabetic() || " /%".contains(character);
    Number::parse_either(cell.trim_end_matches(is_unit)).is_some()
}

//! One `--vary`: a key and its values.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::MAX_ROWS;
use crate::scenario::Override;
use crate::scenario::Scale;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub key: String,
    /// Each is TOML, or else a bare string.
    pub values: Vec<String>,
}

/// `KEY=A,B,C`, where any item may be a range, `LOW..HIGH` or `LOW..HIGH:STEP`.
impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, list) = text
            .split_once('=')
            .ok_or("expected KEY=A,B,C or KEY=LOW..HIGH:STEP, like retry.base=1s..5s:500ms")?;
        let mut values = Vec::new();
        for item in items(list).into_iter().map(str::trim) {
            if item.is_empty() {
                return Err("a value is empty".into());
            }
            values.extend(range(item)?.unwrap_or_else(|| vec![item.into()]));
        }
        let key = Override::new(key, "")?.key();
        Ok(Self { key, values })
    }
}

/// Splits at the commas that are outside any quotes or brackets.
fn items(list: &str) -> Vec<&str> {
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    let is_separator = |character| {
        match (quote, character) {
            _ if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0 && quote.is_none()
    };
    list.split(is_separator).collect()
}

/// `None` if the item is no range, as the path `../trace.csv` is not.
fn range(item: &str) -> Result<Option<Vec<String>>, String> {
    let Some((low, rest)) = item.split_once("..") else {
        return Ok(None);
    };
    if Scale::read(&[low]).is_err() {
        return Ok(None);
    }
    let mut texts = vec![low];
    texts.extend(rest.splitn(2, ':'));
    let (scale, amounts) = Scale::read(&texts)?;
    let (low, high) = (amounts[0], amounts[1]);
    let is_whole = scale == Scale::Number && low.fract() == 0.0 && high.fract() == 0.0;
    let no_step = || format!("`{item}` needs a step, as in 1s..5s:500ms or 0..1:0.25");
    let step = amounts.get(2).copied().or(is_whole.then_some(1.0));
    let step = step.ok_or_else(no_step)?;
    if step <= 0.0 || high < low {
        return Err(format!("`{item}` must go upwards, by a step above zero"));
    }
    // The slack keeps the last value when the division comes out just short.
    let count = ((high - low) / step + 1e-9).floor() + 1.0;
    if count > MAX_ROWS as f64 {
        return Err(format!(
            "`{item}` has {count} values; the limit is {MAX_ROWS}"
        ));
    }
    let value = |index| scale.text(low + step * f64::from(index));
    Ok(Some((0..count as u32).map(value).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(list: &str) -> Vec<String> {
        format!("key={list}").parse::<Axis>().unwrap().values
    }

    #[test]
    fn a_range_includes_both_ends_and_keeps_its_unit() {
        assert_eq!(values("1..3,8"), ["1", "2", "3", "8"]);
        assert_eq!(values("0..0.3:0.1"), ["0", "0.1", "0.2", "0.3"]);
        assert_eq!(values("0..1s:500ms"), ["0s", "500ms", "1s"]);
        assert_eq!(values("60/min..3/s:1/s"), ["60/min", "120/min", "180/min"]);
    }

    #[test]
    fn commas_and_dots_inside_a_value_do_not_split_it() {
        let table = r#"{ dist = "uniform", min = "1s", max = "2s" }"#;
        let list = format!(r#"{table},"a\",b",../trace.csv"#);
        assert_eq!(values(&list), [table, r#""a\",b""#, "../trace.csv"]);
    }

    #[test]
    fn a_range_that_cannot_be_stepped_names_the_cause() {
        for (list, cause) in [
            ("1s..5s", "needs a step"),
            ("5..1", "upwards"),
            ("1..5:0", "upwards"),
            ("1s..5/s:1s", "one kind"),
            ("1..1e12", "the limit"),
            ("1,,2", "empty"),
        ] {
            let error = format!("key={list}").parse::<Axis>().unwrap_err();
            assert!(error.contains(cause), "{list}: {error}");
        }
    }
}

//! The headers that tell a client how to behave, and the rules for reading them.

use std::time::UNIX_EPOCH;

use crate::time::Duration;

/// Whole seconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HttpDate(pub u32);

impl HttpDate {
    pub(crate) fn at(since_epoch: Duration) -> Self {
        Self(since_epoch.as_secs().try_into().unwrap_or(u32::MAX))
    }

    pub(crate) fn since_epoch(self) -> Duration {
        Duration::from_secs(self.0.into())
    }

    /// Reads all three formats of RFC 9110 §5.6.7.
    pub(crate) fn parse(value: &str) -> Option<Self> {
        let date = httpdate::parse_http_date(value).ok()?;
        Some(Self::at(date.duration_since(UNIX_EPOCH).ok()?.into()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RetryAfter {
    Seconds(u32),
    /// `retry-after-ms`, which no standard defines. Retry-After goes beside it, rounded up.
    Millis(u32),
    Date(HttpDate),
    /// Present, but neither form of RFC 9110 §10.2.3.
    Invalid,
}

impl RetryAfter {
    /// Rounds up, so that the hint is never too short.
    pub(crate) fn of(wait: Duration) -> Self {
        match wait.as_nanos().div_ceil(1_000_000).try_into() {
            Ok(millis) => Self::Millis(millis),
            Err(_) => Self::Seconds(wait.ceil_secs().try_into().unwrap_or(u32::MAX)),
        }
    }

    /// As it is without `retry-after-ms`.
    pub(crate) fn in_whole_seconds(self) -> Self {
        match self {
            Self::Millis(millis) => Self::Seconds(millis.div_ceil(1_000)),
            other => other,
        }
    }

    /// Reads `retry-after-ms`. Its senders and readers allow a fraction.
    pub(crate) fn parse_millis(value: &str) -> Option<Self> {
        let millis: f64 = value.trim().parse().ok()?;
        (millis.is_finite() && millis >= 0.0)
            .then(|| Self::of(Duration::from_secs_f64(millis / 1e3)))
    }

    pub(crate) fn parse(value: &str) -> Self {
        let value = value.trim();
        if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
            // The standard sets no maximum, so too many digits still mean a long wait.
            return Self::Seconds(value.parse().unwrap_or(u32::MAX));
        }
        HttpDate::parse(value).map_or(Self::Invalid, Self::Date)
    }

    /// How long to wait if the time is now `since_epoch`. A date in the past gives zero.
    pub(crate) fn wait(self, since_epoch: Duration) -> Option<Duration> {
        match self {
            Self::Seconds(seconds) => Some(Duration::from_secs(seconds.into())),
            Self::Millis(millis) => Some(Duration::from_millis(millis.into())),
            Self::Date(date) => Some(date.since_epoch() - since_epoch),
            Self::Invalid => None,
        }
    }
}

/// Identifies one version of one job's status, or holds a digest of some resources. It is packed because every poller keeps one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(2))]
pub(crate) struct ETag {
    pub job_serial: u32,
    pub version: u16,
}

impl ETag {
    /// Stands for any tag that this provider did not issue. No job has serial 0.
    pub(crate) const FOREIGN: Self = Self {
        job_serial: 0,
        version: 0,
    };
}

/// An If-None-Match header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    #[default]
    None,
    Tag(ETag),
    Any,
}

impl Condition {
    pub(crate) fn matches(self, current: ETag) -> bool {
        self == Self::Any || self == Self::Tag(current)
    }
}

/// A RateLimit header (draft-ietf-httpapi-ratelimit-headers).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allowance {
    /// Which of the provider's limits it describes, by position; 0 until a reader has matched its name.
    pub limit: u16,
    pub remaining: u32,
    pub reset_seconds: u32,
}

impl Allowance {
    /// Returns the tightest limit listed. The draft says to ignore a malformed header.
    pub(crate) fn parse(value: &str) -> Option<Self> {
        let Ok(list) = sfv::Parser::new(value).parse::<sfv::List>() else {
            return Self::parse_draft_7(value);
        };
        let limits: Option<Vec<Self>> = list.iter().map(Self::from_entry).collect();
        limits?.into_iter().min_by_key(Self::tightness)
    }

    /// Draft 7 has one limit, as in "limit=100, remaining=50, reset=5".
    fn parse_draft_7(value: &str) -> Option<Self> {
        let fields: sfv::Dictionary = sfv::Parser::new(value).parse().ok()?;
        let field = |name: &str| match fields.get(name)? {
            sfv::ListEntry::Item(item) => number(&item.bare_item),
            _ => None,
        };
        Some(Self {
            limit: 0,
            remaining: field("remaining")?,
            reset_seconds: field("reset")?,
        })
    }

    fn from_entry(entry: &sfv::ListEntry) -> Option<Self> {
        let sfv::ListEntry::Item(item) = entry else {
            return None;
        };
        // Draft 10 calls them `r` and `t`, and draft 12 `a` and `w`.
        let either = |older, newer| item.params.get(older).or(item.params.get(newer));
        Some(Self {
            limit: 0,
            remaining: number(either("r", "a")?)?,
            reset_seconds: either("t", "w").map_or(Some(0), number)?,
        })
    }

    /// A sort key that puts the most restrictive limit first.
    pub(crate) fn tightness(&self) -> (u32, std::cmp::Reverse<u32>) {
        (self.remaining, std::cmp::Reverse(self.reset_seconds))
    }
}

fn number(value: &sfv::BareItem) -> Option<u32> {
    let value = u64::try_from(i64::from(value.as_integer()?)).ok()?;
    Some(value.try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_whole_seconds_or_a_date() {
        assert_eq!(RetryAfter::parse("0"), RetryAfter::Seconds(0));
        let too_long = RetryAfter::parse("99999999999999999999999");
        assert_eq!(too_long, RetryAfter::Seconds(u32::MAX));
        for invalid in ["2.0", "-1", "+3", "", "soon"] {
            assert_eq!(RetryAfter::parse(invalid), RetryAfter::Invalid, "{invalid}");
        }
        for date in [
            "Sun, 06 Nov 1994 08:49:37 GMT",
            "Sunday, 06-Nov-94 08:49:37 GMT",
            "Sun Nov  6 08:49:37 1994",
        ] {
            let expected = RetryAfter::Date(HttpDate(784_111_777));
            assert_eq!(RetryAfter::parse(date), expected, "{date}");
        }
    }

    #[test]
    fn ratelimit_gives_the_tightest_limit_and_ignores_a_malformed_field() {
        let tightest = Allowance::parse(r#""day";r=900;t=4000, "burst";r=50;t=30"#);
        let fields = tightest.map(|limit| (limit.limit, limit.remaining, limit.reset_seconds));
        assert_eq!(fields, Some((0, 50, 30)));
        let draft_7 = Allowance::parse("limit=100, remaining=0, reset=7").unwrap();
        assert_eq!((draft_7.remaining, draft_7.reset_seconds), (0, 7));
        for malformed in [
            "limit=9, remaining=-1, reset=1",
            r#""a";t=3"#,
            r#""a";r=-1"#,
            r#""a";r=1.5"#,
            "r=5; t",
            "",
        ] {
            assert_eq!(Allowance::parse(malformed), None, "{malformed}");
        }
    }
}

//! Rate-limit headers that no standard defines, but many services send.

use std::cmp::Reverse;

use http::{HeaderMap, HeaderName};

use super::{HttpResponse, header_text};
use crate::protocol::{Allowance, Body, HttpDate, Problem, Response, RetryAfter};
use crate::time::Duration;

/// The names of the headers that describe one limit.
#[derive(Clone, Copy)]
struct Names {
    remaining: &'static str,
    reset: &'static str,
    /// The size of the limit, if the reset is when it is full again and not when it has room.
    size: Option<&'static str>,
}

const fn window(remaining: &'static str, reset: &'static str) -> Names {
    Names {
        remaining,
        reset,
        size: None,
    }
}

macro_rules! bucket {
    ($before:literal, $after:literal) => {
        Names {
            remaining: concat!($before, "remaining", $after),
            reset: concat!($before, "reset", $after),
            size: Some(concat!($before, "limit", $after)),
        }
    };
}

/// The first of these that is there is read.
const OF_REQUESTS: [Names; 6] = [
    // Discord, which also sends the next pair.
    window("x-ratelimit-remaining", "x-ratelimit-reset-after"),
    // GitHub and many others.
    window("x-ratelimit-remaining", "x-ratelimit-reset"),
    window("x-rate-limit-remaining", "x-rate-limit-reset"),
    // The early drafts of RateLimit.
    window("ratelimit-remaining", "ratelimit-reset"),
    // OpenAI and Azure OpenAI.
    bucket!("x-ratelimit-", "-requests"),
    bucket!("anthropic-ratelimit-requests-", ""),
];
/// These say nothing of how many requests are left, until they reach zero.
const OF_TOKENS: [Names; 4] = [
    bucket!("x-ratelimit-", "-tokens"),
    bucket!("anthropic-ratelimit-tokens-", ""),
    bucket!("anthropic-ratelimit-input-tokens-", ""),
    bucket!("anthropic-ratelimit-output-tokens-", ""),
];
/// What GitHub asks of a client that meets its secondary limit and is told no time.
const WAIT_FOR_SECONDARY_LIMIT: Duration = Duration::from_secs(60);

/// What is left of a limit, and how long it is until there is more.
#[derive(Clone, Copy)]
struct Left {
    remaining: u32,
    wait: Duration,
}

impl Names {
    fn read(self, headers: &HeaderMap, date: HttpDate) -> Option<Left> {
        let number = |name| {
            let number: f64 = header_text(headers, name)?.trim().parse().ok()?;
            number.is_finite().then_some(number)
        };
        let remaining = number(self.remaining)?;
        let mut wait = read_reset(header_text(headers, self.reset)?.trim(), date)?;
        match self.size.map(number) {
            // It fills evenly, so one more comes after its share of the time.
            Some(Some(size)) => wait /= (size - remaining).max(1.0),
            // There may be room at any moment, and a refusal will say when if there is not.
            Some(None) => wait = wait.min(1.0),
            None => {}
        }
        Some(Left {
            remaining: remaining as u32,
            wait: Duration::from_secs_f64(wait),
        })
    }
}

/// The headers that have to do with a rate limit, whether or not they can be read.
fn limit_headers(headers: &HeaderMap) -> impl Iterator<Item = &HeaderName> {
    let words = ["ratelimit", "rate-limit", "call-limit"];
    headers
        .keys()
        .filter(move |name| words.iter().any(|word| name.as_str().contains(word)))
}

/// The limit that has least left, and of several the one with the longest wait.
fn tightest_limit(now: Duration, headers: &HeaderMap, response: &Response) -> Option<Left> {
    // Most answers have none, and one look through them is quicker than ten lookups.
    limit_headers(headers).next()?;
    let date = response.date.unwrap_or(HttpDate::at(now));
    let read = |names: Names| names.read(headers, date);
    let standard = response.allowance.map(|allowance| Left {
        remaining: allowance.remaining,
        wait: Duration::from_secs(allowance.reset_seconds.into()),
    });
    let of_requests = standard.or_else(|| OF_REQUESTS.into_iter().find_map(read));
    let of_tokens = OF_TOKENS.into_iter().filter_map(read);
    let spent = of_tokens.filter(|tokens| tokens.remaining == 0);
    spent
        .chain(of_requests)
        .min_by_key(|left| (left.remaining, Reverse(left.wait)))
}

/// Fills in what the standard headers left out. `now` is since the Unix epoch, by our own clock.
/// If a limit is spent, it returns the time until there is room.
pub(crate) fn read_vendor_limits(
    now: Duration,
    answer: &HttpResponse,
    response: &mut Response,
) -> Option<Duration> {
    let headers = answer.headers();
    let left = tightest_limit(now, headers, response);
    response.allowance = left.map(|left| Allowance {
        limit: 0,
        remaining: left.remaining,
        reset_seconds: left.wait.ceil_secs().try_into().unwrap_or(u32::MAX),
    });
    let mut wait = left
        .filter(|left| left.remaining == 0)
        .map(|left| left.wait);
    if is_secondary_limit(answer) && response.body == Body::Problem(Problem::Plain) {
        response.body = Body::Problem(Problem::RateLimited);
        wait = wait.or(Some(WAIT_FOR_SECONDARY_LIMIT));
    }
    if response.retry_after.is_none() && response.status < 400 {
        let interval = header_text(headers, "x-poll-interval").and_then(|text| text.parse().ok());
        response.retry_after = interval.map(RetryAfter::Seconds);
    } else if response.retry_after.is_none() && response.is_refusal() {
        response.retry_after = wait.map(RetryAfter::of);
    }
    wait
}

/// Only its wording tells GitHub's secondary limit from a lack of permission.
fn is_secondary_limit(answer: &HttpResponse) -> bool {
    matches!(answer.status().as_u16(), 403 | 429)
        && String::from_utf8_lossy(answer.body())
            .to_ascii_lowercase()
            .contains("secondary rate limit")
}

/// The seconds until a reset. It is written as seconds to wait, as a span like "6m0s", as a time
/// since the epoch, or in RFC 3339.
fn read_reset(text: &str, date: HttpDate) -> Option<f64> {
    /// No service asks for a wait of 31 years, so a number from here up is a time.
    const EPOCH_SECONDS_FROM: f64 = 1e9;
    const EPOCH_MILLISECONDS_FROM: f64 = 1e12;
    let at = match text.parse::<f64>() {
        Ok(0.0..EPOCH_SECONDS_FROM) => return text.parse().ok(),
        Ok(seconds @ EPOCH_SECONDS_FROM..EPOCH_MILLISECONDS_FROM) => seconds,
        Ok(millis @ EPOCH_MILLISECONDS_FROM..1e14) => millis / 1e3,
        Ok(_) => return None,
        Err(_) => match text.parse::<jiff::SignedDuration>() {
            Ok(span) => return Some(span.as_secs_f64().max(0.0)),
            Err(_) => text
                .parse::<jiff::Timestamp>()
                .ok()?
                .as_duration()
                .as_secs_f64(),
        },
    };
    Some((at - f64::from(date.0)).max(0.0))
}

/// A header about a rate limit that could not be read.
pub(crate) fn unread_limit_header<'h>(
    headers: &'h HeaderMap,
    response: &Response,
) -> Option<&'h HeaderName> {
    let first = limit_headers(headers).next()?;
    let is_unread = |names: &Names| {
        header_text(headers, names.reset)
            .is_some_and(|text| read_reset(text.trim(), HttpDate(0)).is_none())
    };
    match OF_TOKENS.into_iter().find(is_unread) {
        Some(names) => headers.keys().find(|name| *name == names.reset),
        None => response.allowance.is_none().then_some(first),
    }
}

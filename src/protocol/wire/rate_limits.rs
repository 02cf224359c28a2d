//! Rate-limit headers that no standard defines, but many services send.

use http::{HeaderMap, HeaderName};

use super::header_text;
use crate::protocol::{Allowance, HttpDate, Response, RetryAfter};
use crate::time::Duration;

/// The header that says how many requests are left, and the one that says when there are more.
/// The first pair that is there is read.
const OF_REQUESTS: [(&str, &str); 6] = [
    // Discord, which also sends the next pair.
    ("x-ratelimit-remaining", "x-ratelimit-reset-after"),
    // GitHub and many others.
    ("x-ratelimit-remaining", "x-ratelimit-reset"),
    ("x-rate-limit-remaining", "x-rate-limit-reset"),
    // The early drafts of RateLimit.
    ("ratelimit-remaining", "ratelimit-reset"),
    (
        "x-ratelimit-remaining-requests",
        "x-ratelimit-reset-requests",
    ),
    (
        "anthropic-ratelimit-requests-remaining",
        "anthropic-ratelimit-requests-reset",
    ),
];
/// These say nothing of how many requests are left, until they reach zero.
const OF_TOKENS: [(&str, &str); 4] = [
    ("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"),
    (
        "anthropic-ratelimit-tokens-remaining",
        "anthropic-ratelimit-tokens-reset",
    ),
    (
        "anthropic-ratelimit-input-tokens-remaining",
        "anthropic-ratelimit-input-tokens-reset",
    ),
    (
        "anthropic-ratelimit-output-tokens-remaining",
        "anthropic-ratelimit-output-tokens-reset",
    ),
];

/// The headers that have to do with a rate limit, whether or not they can be read.
fn limit_headers(headers: &HeaderMap) -> impl Iterator<Item = &HeaderName> {
    let words = ["ratelimit", "rate-limit", "call-limit"];
    headers
        .keys()
        .filter(move |name| words.iter().any(|word| name.as_str().contains(word)))
}

/// Fills in what the standard headers left out. `now` is since the Unix epoch, by our own clock.
pub(crate) fn read_vendor_limits(now: Duration, headers: &HeaderMap, response: &mut Response) {
    let date = response.date.unwrap_or(HttpDate::at(now));
    let read = |(remaining, reset): (&str, &str)| {
        let remaining: f64 = header_text(headers, remaining)?.trim().parse().ok()?;
        let wait = read_reset(header_text(headers, reset)?.trim(), date)?;
        remaining.is_finite().then(|| Allowance {
            limit: 0,
            remaining: remaining as u32,
            reset_seconds: wait.ceil() as u32,
        })
    };
    // Most answers have none, and one look through them is quicker than ten lookups.
    if limit_headers(headers).next().is_some() {
        let of_requests = response
            .allowance
            .or_else(|| OF_REQUESTS.into_iter().find_map(read));
        let spent = OF_TOKENS
            .into_iter()
            .filter_map(read)
            .filter(|tokens| tokens.remaining == 0);
        response.allowance = spent.chain(of_requests).min_by_key(Allowance::tightness);
    }
    if response.retry_after.is_some() {
        return;
    }
    if response.status < 400 {
        let interval = header_text(headers, "x-poll-interval").and_then(|text| text.parse().ok());
        response.retry_after = interval.map(RetryAfter::Seconds);
    } else if let Some(Allowance {
        remaining: 0,
        reset_seconds,
        ..
    }) = response.allowance
        && response.is_refusal()
    {
        response.retry_after = Some(RetryAfter::Seconds(reset_seconds));
    }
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
    let is_unread = |(_, reset): &(&str, &str)| {
        header_text(headers, *reset)
            .is_some_and(|text| read_reset(text.trim(), HttpDate(0)).is_none())
    };
    match OF_TOKENS.into_iter().find(is_unread) {
        Some((_, reset)) => headers.keys().find(|name| *name == reset),
        None => response.allowance.is_none().then_some(first),
    }
}

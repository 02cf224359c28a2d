//! Headers that no standard defines, but many services send.

use http::HeaderMap;

use crate::protocol::wire::header_text;
use crate::protocol::{Allowance, Response, RetryAfter};
use crate::time::Duration;

/// Uses GitHub's headers where the standard ones are missing. `now` is since the Unix epoch.
pub(super) fn read_vendor_headers(now: Duration, headers: &HeaderMap, response: &mut Response) {
    /// A reset from this value up is a date. A smaller one is a number of seconds to wait.
    const EPOCH_SECONDS_FROM: u32 = 1_000_000_000;
    let number = |name| header_text(headers, name)?.parse::<u32>().ok();
    if response.allowance.is_none()
        && let Some(remaining) = number("x-ratelimit-remaining")
        && let Some(mut reset) = number("x-ratelimit-reset")
    {
        if reset >= EPOCH_SECONDS_FROM {
            reset = reset.saturating_sub(response.date.map_or(now.as_secs() as u32, |date| date.0));
        }
        response.allowance = Some(Allowance {
            limit: 0,
            remaining,
            reset_seconds: reset,
        });
    }
    if response.retry_after.is_none() && response.status < 400 {
        response.retry_after = number("x-poll-interval").map(RetryAfter::Seconds);
    }
}

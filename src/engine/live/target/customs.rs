//! Headers that no standard defines, but many services send.

use http::{HeaderMap, HeaderName};

use crate::protocol::wire::header_text;
use crate::protocol::{Allowance, Response, RetryAfter};
use crate::time::Duration;

/// GitHub's, which fill in for standard ones that are missing. `today` is since the Unix epoch.
pub(super) fn read_customary_headers(
    today: Duration,
    headers: &HeaderMap,
    response: &mut Response,
) {
    static REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");
    static RESET: HeaderName = HeaderName::from_static("x-ratelimit-reset");
    static POLL_INTERVAL: HeaderName = HeaderName::from_static("x-poll-interval");
    const EPOCH_SECONDS_FROM: u32 = 1_000_000_000;
    let number = |name| header_text(headers, name)?.parse::<u32>().ok();
    let today = response.date.map_or(today.as_secs() as u32, |date| date.0);
    response.allowance = response.allowance.or_else(|| {
        let (remaining, reset) = (number(&REMAINING)?, number(&RESET)?);
        let reset_seconds = if reset < EPOCH_SECONDS_FROM {
            reset
        } else {
            reset.saturating_sub(today)
        };
        Some(Allowance {
            limit: 0,
            remaining,
            reset_seconds,
        })
    });
    if response.retry_after.is_none() && response.status < 400 {
        response.retry_after = number(&POLL_INTERVAL).map(RetryAfter::Seconds);
    }
}

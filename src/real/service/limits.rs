//! What a real service has said of its rate limits.

use http::{HeaderMap, HeaderName};

use crate::privacy::hide_uncommon;
use crate::protocol::Response;
use crate::protocol::wire::unread_limit_header;
use crate::time::{Duration, Time};

#[derive(Default)]
pub(super) struct ServiceLimits {
    waits_for_reset: bool,
    /// No request may go before then.
    pub spent_until: Time,
    waited: Duration,
    unread_header: Option<String>,
}

impl ServiceLimits {
    pub(super) fn new(waits_for_reset: bool) -> Self {
        Self {
            waits_for_reset,
            ..Self::default()
        }
    }

    /// `until_room` is there if a limit is spent. `hint` is the answer's Retry-After, which for a refusal takes precedence over the reset.
    pub(super) fn observe(
        &mut self,
        now: Time,
        headers: &HeaderMap,
        response: &Response,
        until_room: Option<Duration>,
        hint: Option<Duration>,
    ) {
        if self.unread_header.is_none() {
            self.unread_header = unread_limit_header(headers, response).map(shown);
        }
        if let Some(until_room) = until_room
            && self.waits_for_reset
        {
            let wait = match hint {
                Some(hint) if response.is_refusal() => hint,
                _ => until_room,
            };
            self.waited += (now + wait) - self.spent_until.max(now);
            self.spent_until = self.spent_until.max(now + wait);
        }
    }

    pub(super) fn add_cautions(&self, cautions: &mut Vec<String>) {
        if !self.waited.is_zero() {
            cautions.push(format!(
                "The service said that its rate limit was spent, so every client was told to wait \
                 for room: {:.1} s in all.",
                self.waited.as_secs_f64()
            ));
        }
        if let Some(name) = &self.unread_header {
            cautions.push(format!(
                "The service sent `{name}`, but simctl could not read what is left of that limit \
                 and when it resets, so no client went by it."
            ));
        }
    }
}

/// A header's name, with only its common words.
fn shown(name: &HeaderName) -> String {
    Vec::from_iter(name.as_str().split('-').map(hide_uncommon)).join("-")
}

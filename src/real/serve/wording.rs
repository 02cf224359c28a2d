//! Answers in the scenario's own words, and what any answer tells its client about a retry.

use std::time::UNIX_EPOCH;

use http::{HeaderName, HeaderValue, StatusCode, header};
use indexmap::IndexMap;

use super::identity::mentions;
use crate::protocol::wire::{HttpResponse, JSON, header_text};
use crate::protocol::{Body, Problem, Response};
use crate::real::grading::Outlook;
use crate::time::Duration;

/// An error with one of these in it may be a limit's refusal, whatever its status.
const LIMIT_WORDS: [&str; 9] = [
    "throttl",
    "rate limit",
    "ratelimit",
    "rate-limit",
    "rate_limit",
    "too many",
    "slowdown",
    "quota",
    "exceeded",
];

/// Gives `answer` this body, if there is one, and these headers. `wait` fills in their placeholders.
pub(super) fn reword(
    answer: &mut HttpResponse,
    body: Option<&str>,
    headers: &IndexMap<String, String>,
    wait: Duration,
) {
    let fill = |text: &str| {
        let now: Duration = UNIX_EPOCH.elapsed().unwrap_or_default().into();
        text.replace("{retry_after}", &wait.ceil_secs().to_string())
            .replace("{reset}", &(now + wait).ceil_secs().to_string())
    };
    // RFC 9110 §6.4.1: these statuses have no body.
    let can_have_body = !matches!(
        answer.status(),
        StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
    );
    if let Some(body) = body.map(fill)
        && can_have_body
    {
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&body).is_ok();
        let media_type = if is_json {
            JSON
        } else {
            "text/plain; charset=utf-8"
        };
        answer
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        answer
            .headers_mut()
            .insert(header::CONTENT_LENGTH, body.len().into());
        *answer.body_mut() = body.into();
    }
    for (name, value) in headers {
        if let (Ok(name), Ok(value)) = (
            HeaderName::try_from(name),
            HeaderValue::try_from(fill(value)),
        ) {
            answer.headers_mut().insert(name, value);
        }
    }
}

/// Where an error came from, as far as that bears on what it means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// simctl's provider, a fault, or a request that could not be read.
    Own,
    /// A search for a job, where a 404 is an answer like any other.
    Search,
    /// A read of a route that simctl knows nothing of, where a 404 may mean "not yet".
    ForeignRead,
}

pub(super) fn outlook(response: &Response, answer: &HttpResponse, source: Source) -> Outlook {
    match response.status {
        _ if response.is_throttled() => return Outlook::Transient,
        ..400 => return Outlook::Succeeded,
        408 | 500.. => return Outlook::Transient,
        // A conflict, a lock or a request that came too early may pass.
        409 | 421 | 423..=425 => return Outlook::Open,
        404 if source == Source::Search => return Outlook::Open,
        _ => {}
    }
    let says = |name| header_text(answer.headers(), name);
    let asks_for_retry = says("x-should-retry").or(says("stripe-should-retry")) == Some("true");
    if asks_for_retry
        || response.retry_after.is_some()
        || response.body == Body::Problem(Problem::QuotaExhausted)
    {
        return Outlook::Transient;
    }
    let may_be_a_limit = says("content-encoding").is_some()
        || mentions(answer.body(), &LIMIT_WORDS)
        || mentions(
            says("x-amzn-errortype").unwrap_or_default().as_bytes(),
            &LIMIT_WORDS,
        );
    if may_be_a_limit || (response.status == 404 && source == Source::ForeignRead) {
        Outlook::MaybePermanent
    } else {
        Outlook::Permanent
    }
}

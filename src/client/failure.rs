//! The decision table: every failure gets a class, and every class an action.

use super::Reply;
use crate::ledger::{Action, Decision, Reason, Sides};
use crate::protocol::{Body, Dialect, Endpoint, Outcome, Problem, Response, RetryAfter, Verdict};
use crate::scenario::{BadHint, Class, HintClock, Retry, Scenario};
use crate::time::{Calendar, Duration, Time};

#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    pub class: Class,
    pub reason: Reason,
    /// A valid Retry-After that the client means to obey.
    pub hint: Option<Duration>,
    /// Why the client's settings rule out a retry of this answer.
    pub veto: Option<Reason>,
    pub status: Option<u16>,
    pub request: Option<u64>,
}

impl Failure {
    /// One that no answer brought about.
    pub fn unprompted(class: Class, reason: Reason) -> Self {
        Self {
            class,
            reason,
            hint: None,
            veto: None,
            status: None,
            request: None,
        }
    }

    /// The row for the decision log, with no record and no wait.
    pub fn decision(&self, time: Time, attempt: u32, action: Action, reason: Reason) -> Decision {
        Decision {
            time,
            record: None,
            request: self.request,
            attempt,
            status: self.status,
            class: self.class,
            action,
            wait: Duration::ZERO,
            reason,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Rules<'a> {
    pub retry: &'a Retry,
    calendar: Calendar,
    /// That of a real service, which may lack what simctl's own provider has.
    dialect: Option<&'a Dialect>,
}

impl<'a> Rules<'a> {
    pub fn new(scenario: &'a Scenario, calendar: Calendar, sides: Sides) -> Self {
        Self {
            retry: &scenario.retry,
            calendar,
            dialect: (!sides.has_provider()).then_some(&scenario.dialect),
        }
    }

    pub fn can_look_up(&self, written: Endpoint) -> bool {
        self.dialect
            .is_none_or(|dialect| dialect.can_look_up(written))
    }

    /// The wait that a valid Retry-After asks for, as this client reads it.
    #[inline]
    pub fn hint(&self, response: &Response, now: Time) -> Option<Duration> {
        match self.retry.hint_clock {
            HintClock::Provider => response.hint(self.calendar, now),
            HintClock::Client => response.retry_after?.wait(self.calendar.date(now)),
        }
    }

    #[inline]
    pub fn objects_to_hint(&self, response: &Response) -> bool {
        self.retry.on_bad_hint == BadHint::GiveUp
            && response.retry_after == Some(RetryAfter::Invalid)
    }

    /// Classes a reply that was not the success expected. `is_keyed` is whether it had an idempotency key.
    pub fn classify(&self, reply: &Reply<'_>, is_keyed: bool, now: Time) -> Failure {
        let unanswered = if reply.endpoint.is_write() {
            Class::Indeterminate
        } else {
            Class::Transient
        };
        let response = match reply.outcome {
            Outcome::Answer(response) => response,
            Outcome::TimedOut => {
                return self.failure(reply, &["timeout"], unanswered, Reason::Timeout);
            }
            Outcome::Reset => {
                return self.failure(reply, &["reset"], unanswered, Reason::ConnectionReset);
            }
            Outcome::Refused => {
                return self.failure(
                    reply,
                    &["refused"],
                    Class::Transient,
                    Reason::ConnectionRefused,
                );
            }
        };
        let (class, reason) = match response.status {
            _ if response.body == Body::Problem(Problem::QuotaExhausted) => {
                (Class::Quota, Reason::QuotaExhausted)
            }
            _ if response.is_throttled() => (Class::Throttled, Reason::Throttled),
            409 if is_keyed => (Class::Indeterminate, Reason::KeyInUse),
            408 | 409 | 500..=599 => (Class::Transient, Reason::ServerError),
            400 | 404 | 413 | 422 => (Class::Permanent, Reason::ClientError),
            401 | 403 => (Class::Authentication, Reason::Authentication),
            _ => (Class::Review, Reason::UnexpectedAnswer),
        };
        let rows = if self.retry.rules.is_empty() {
            Vec::new()
        } else {
            vec![
                response.status.to_string(),
                format!("{}xx", response.status / 100),
            ]
        };
        let failure = self.failure(reply, &rows, class, reason);
        let hint = self
            .hint(response, now)
            .filter(|_| self.retry.honor_retry_after);
        let veto = match hint {
            _ if !self.retry.writes && reply.endpoint.is_write() => Some(Reason::WriteNotRetried),
            _ if self.objects_to_hint(response) => Some(Reason::HintMalformed),
            Some(hint) if self.retry.max_hint.is_some_and(|most| hint > most) => {
                Some(Reason::HintTooLong)
            }
            None if self.retry.require_retry_after => Some(Reason::HintMissing),
            _ => None,
        };
        Failure {
            hint,
            veto,
            ..failure
        }
    }

    /// Classes the result of one record inside a successful answer, unless it is a confirmation.
    #[inline(always)]
    pub fn classify_record(
        &self,
        reply: &Reply<'_>,
        verdict: Verdict,
        now: Time,
    ) -> Option<Failure> {
        let none: &[&str] = &[];
        Some(match verdict {
            Verdict::Accepted | Verdict::Duplicate => return None,
            Verdict::Invalid => self.failure(
                reply,
                &["invalid-record"],
                Class::Permanent,
                Reason::InvalidRecord,
            ),
            Verdict::Retryable => self.failure(
                reply,
                &["retryable-record"],
                Class::Transient,
                Reason::RecordTurnedAway,
            ),
            Verdict::Unknown => {
                self.failure(reply, none, Class::Indeterminate, Reason::UnexpectedAnswer)
            }
            Verdict::QuotaExhausted => Failure {
                hint: reply
                    .response()
                    .and_then(|response| self.hint(response, now)),
                ..self.failure(reply, none, Class::Quota, Reason::QuotaExhausted)
            },
        })
    }

    /// The first of `rows` that the scenario overrides wins over `class`.
    fn failure(
        &self,
        reply: &Reply<'_>,
        rows: &[impl AsRef<str>],
        class: Class,
        reason: Reason,
    ) -> Failure {
        let class = rows
            .iter()
            .find_map(|row| self.retry.rules.get(row.as_ref()))
            .copied()
            .unwrap_or(class);
        Failure {
            class,
            reason,
            hint: None,
            veto: None,
            status: reply.response().map(|response| response.status),
            request: Some(reply.number),
        }
    }

    /// Why work that has been sent `attempts` times since `first_sent` may not be retried at `retry_at`.
    pub fn spent(
        &self,
        failure: &Failure,
        attempts: u32,
        first_sent: Time,
        retry_at: Time,
    ) -> Option<Reason> {
        (failure
            .veto
            .or((attempts >= self.retry.max_attempts).then_some(Reason::AttemptsSpent)))
        .or((retry_at - first_sent > self.retry.max_age).then_some(Reason::TooOld))
    }

    /// How long dispatch stands still for an authentication or quota failure.
    pub fn pause(&self, failure: &Failure) -> Duration {
        failure
            .hint
            .map_or(self.retry.pause, |hint| hint.max(Duration::SECOND))
    }
}

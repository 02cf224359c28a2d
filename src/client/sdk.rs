//! A retry layer under the application's own, which sees only its last outcome.

use rustc_hash::FxHashMap;

use super::failure::Rules;
use super::{Port, Reply, Timer, backoff};
use crate::ledger::{Action, Decision, Ledger, Sender};
use crate::protocol::{Request, RequestId, Response};
use crate::random::{Purpose, Seed, Stream};
use crate::scenario::{Class, Sdk};
use crate::time::{Duration, Time};

struct Attempt {
    request: Request,
    sends: u32,
    last_backoff: Duration,
}

pub(super) struct SdkLayer<'a> {
    settings: &'a Sdk,
    rules: Rules<'a>,
    stream: Stream,
    open: FxHashMap<Sender, Attempt>,
}

impl<'a> SdkLayer<'a> {
    pub fn new(settings: &'a Sdk, rules: Rules<'a>, seed: Seed) -> Self {
        Self {
            settings,
            rules,
            stream: seed.named("sdk").stream(Purpose::Backoff, 0),
            open: FxHashMap::default(),
        }
    }

    /// Returns whether the timer was this layer's own.
    pub fn takes(&mut self, timer: Timer, port: &mut impl Port<'a>) -> bool {
        match timer {
            Timer::SdkResend(sender) => {
                if let Some(attempt) = self.open.get_mut(&sender) {
                    attempt.sends += 1;
                    port.send(sender, attempt.request.clone());
                }
            }
            Timer::Crash { .. } => self
                .open
                .retain(|sender, _| !matches!(sender, Sender::Worker { .. })),
            _ => {}
        }
        matches!(timer, Timer::SdkResend(_))
    }

    /// Returns whether it will send the request again, and so keeps the reply to itself.
    pub fn retries(&mut self, sender: Sender, reply: &Reply<'_>, port: &mut impl Port<'a>) -> bool {
        let Some(mut attempt) = self.open.remove(&sender) else {
            return false;
        };
        if attempt.sends >= self.settings.max_attempts
            || reply
                .response()
                .is_some_and(|response| response.status < 400)
        {
            return false;
        }
        let now = port.now();
        let failure = self.rules.classify(reply, false, now);
        if !matches!(
            failure.class,
            Class::Throttled | Class::Transient | Class::Indeterminate
        ) {
            return false;
        }
        let hint = reply
            .response()
            .and_then(|response| self.rules.hint(response, now))
            .filter(|_| self.settings.honor_retry_after);
        let wait = backoff::wait(
            &self.settings.backoff(),
            attempt.sends,
            &mut attempt.last_backoff,
            hint,
            self.stream.uniform(),
        );
        port.ledger().request_failed(failure.class);
        port.ledger().decided(&Decision {
            wait,
            ..failure.decision(now, attempt.sends, Action::Retry, failure.reason)
        });
        port.wake(now + wait, Timer::SdkResend(sender));
        self.open.insert(sender, attempt);
        true
    }

    /// The port as the application sees it.
    pub fn over<'p, P>(&'p mut self, port: &'p mut P) -> Layered<'p, P> {
        Layered {
            open: &mut self.open,
            port,
        }
    }
}

pub(super) struct Layered<'p, P> {
    open: &'p mut FxHashMap<Sender, Attempt>,
    port: &'p mut P,
}

impl<'a, P: Port<'a>> Port<'a> for Layered<'_, P> {
    fn now(&self) -> Time {
        self.port.now()
    }

    fn wake(&mut self, at: Time, timer: Timer) {
        self.port.wake(at, timer);
    }

    fn quiet_until(&self) -> Time {
        self.port.quiet_until()
    }

    fn skip_to(&mut self, at: Time) {
        self.port.skip_to(at);
    }

    fn send(&mut self, sender: Sender, request: Request) {
        self.open.insert(
            sender,
            Attempt {
                request: request.clone(),
                sends: 1,
                last_backoff: Duration::ZERO,
            },
        );
        self.port.send(sender, request);
    }

    fn answer(&mut self, request_id: RequestId, response: Response) {
        self.port.answer(request_id, response);
    }

    fn ledger(&mut self) -> &mut Ledger<'a> {
        self.port.ledger()
    }
}

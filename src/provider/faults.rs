//! Decides which faults strike a request.

use crate::protocol::{Endpoint, Response, RetryAfter};
use crate::random::{Probability, Purpose, Seed, Stream};
use crate::scenario::{Effect, Fault, Scenario};
use crate::time::{Duration, Time};

/// What becomes of a request's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Answered,
    Lost,
    Reset,
}

struct Armed<'a> {
    fault: &'a Fault,
    matches_left: u64,
    stream: Stream,
}

impl<'a> Armed<'a> {
    #[inline]
    fn effect(&self) -> &'a Effect {
        &self.fault.effect
    }

    #[inline]
    fn strikes(&mut self, now: Time, endpoint: Endpoint) -> bool {
        if !self.fault.covers(now)
            || self.fault.endpoint.is_some_and(|only| only != endpoint)
            || self.matches_left == 0
        {
            return false;
        }
        self.matches_left -= 1;
        self.stream.happens(self.fault.probability)
    }
}

pub(super) struct Faults<'a>(Vec<Armed<'a>>);

impl<'a> Faults<'a> {
    pub fn new(scenario: &'a Scenario, seed: Seed) -> Self {
        let arm = |(name, fault): (&String, &'a Fault)| Armed {
            fault,
            matches_left: fault.first.map_or(u64::MAX, u64::from),
            stream: seed.named(name).stream(Purpose::Fault, 0),
        };
        Self(scenario.faults.iter().map(arm).collect())
    }

    #[inline]
    pub fn status(&mut self, now: Time, endpoint: Endpoint) -> Option<Response> {
        self.0.iter_mut().find_map(|armed| match *armed.effect() {
            Effect::Status {
                status,
                retry_after,
            } if armed.strikes(now, endpoint) => Some(Response {
                retry_after: retry_after.map(RetryAfter::seconds),
                ..Response::error(status)
            }),
            _ => None,
        })
    }

    #[inline]
    pub fn fate(&mut self, now: Time, endpoint: Endpoint) -> Fate {
        let struck = self.0.iter_mut().find_map(|armed| match *armed.effect() {
            Effect::LostResponse if armed.strikes(now, endpoint) => Some(Fate::Lost),
            Effect::Reset if armed.strikes(now, endpoint) => Some(Fate::Reset),
            _ => None,
        });
        struck.unwrap_or(Fate::Answered)
    }

    #[inline]
    pub fn latency(&mut self, now: Time, endpoint: Endpoint) -> Duration {
        self.0
            .iter_mut()
            .fold(Duration::ZERO, |total, armed| match *armed.effect() {
                Effect::Latency(added) if armed.strikes(now, endpoint) => {
                    total + added.draw(&mut armed.stream)
                }
                _ => total,
            })
    }

    /// The chance that each record of this batch is turned away.
    pub fn rejection(&mut self, now: Time) -> Probability {
        self.0
            .iter_mut()
            .fold(Probability::NEVER, |chance, armed| match *armed.effect() {
                Effect::RejectRecords(share) if armed.strikes(now, Endpoint::Records) => {
                    chance.or(share)
                }
                _ => chance,
            })
    }

    /// Where time zero lies on the provider's calendar, for this answer.
    #[inline]
    pub fn skew(&mut self, now: Time, endpoint: Endpoint, start: Duration) -> Duration {
        self.0
            .iter_mut()
            .fold(start, |start, armed| match *armed.effect() {
                Effect::ClockSkew { ahead, behind } if armed.strikes(now, endpoint) => {
                    start + ahead - behind
                }
                _ => start,
            })
    }

    #[inline]
    pub fn strips_condition(&mut self, now: Time) -> bool {
        let strips = |fault: &Fault| matches!(&fault.effect, Effect::Header(rewrite) if rewrite.strips_condition());
        self.0
            .iter_mut()
            .any(|armed| strips(armed.fault) && armed.strikes(now, Endpoint::Status))
    }

    #[inline]
    pub fn rewrite(&mut self, now: Time, endpoint: Endpoint, response: &mut Response) {
        let mut position = 0;
        for armed in &mut self.0 {
            let Effect::Header(rewrite) = &armed.fault.effect else {
                continue;
            };
            if !rewrite.strips_condition() && armed.strikes(now, endpoint) {
                rewrite.apply(response);
                response.rewrites.insert(position);
            }
            position += 1;
        }
    }

    #[inline]
    pub fn is_stalled(&self, now: Time) -> bool {
        self.stalls().any(|stall| stall.covers(now))
    }

    pub fn stall_ends(&self) -> impl Iterator<Item = Time> {
        self.stalls().map(|stall| stall.until)
    }

    #[inline]
    fn stalls(&self) -> impl Iterator<Item = &Fault> {
        self.0
            .iter()
            .map(|armed| armed.fault)
            .filter(|fault| matches!(fault.effect, Effect::Stall))
    }
}

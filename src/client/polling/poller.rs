//! One poller: it creates a job and follows it to its end.

use super::Shared;
use crate::client::failure::Failure;
use crate::client::{Port, Reply, Timer, backoff, fixed_client};
use crate::ledger::{Action, Decision, PollerEnd, Reason, Sender};
use crate::protocol::{
    Body, Call, ClientId, Condition, Endpoint, Handle, IdempotencyKey, JobId, JobState, JobView,
    Request, Response,
};
use crate::random::Purpose;
use crate::scenario::{Class, OnAmbiguous, Polling, Wait};
use crate::time::{Duration, Time};

/// The error is the poller's end, good or bad.
pub(super) type Progress = Result<(), PollerEnd>;

pub(super) struct Context<'c, 'a, P> {
    pub id: ClientId,
    pub now: Time,
    pub habits: &'a Polling,
    pub shared: &'c mut Shared<'a>,
    pub port: &'c mut P,
}

/// The request that is in flight, or is to be sent next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Create,
    Find,
    Poll,
    Cancel,
    Fetch(JobState),
}

/// Millions are alive at once, so spans that need no nanoseconds are kept in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Millis(u32);

impl Millis {
    const NONE: Self = Self(u32::MAX);

    #[inline]
    fn of(duration: Duration) -> Self {
        Self(
            duration
                .as_nanos()
                .div_ceil(1_000_000)
                .min(u64::from(u32::MAX) - 1) as u32,
        )
    }

    #[inline]
    fn get(self) -> Duration {
        Duration::from_millis(self.0.into())
    }
}

pub(super) struct Poller {
    job: JobId,
    pub started: Time,
    /// Never, while a request is in flight. A timer for any other time is stale.
    wake_at: Time,
    etag: Condition,
    last_hint: Millis,
    last_backoff: Millis,
    /// Its age when it last submitted.
    submitted: Millis,
    tenant: u32,
    sent: u32,
    /// Pending answers since it submitted.
    answers: u16,
    /// Failures in a row, with and without throttling.
    setbacks: u16,
    failures: u16,
    pub group: u8,
    step: Step,
    announced: bool,
}

const NO_TENANT: u32 = u32::MAX;

impl Poller {
    pub fn new(now: Time, group: u8, tenant: Option<u32>) -> Self {
        Self {
            job: JobId::default(),
            started: now,
            wake_at: now,
            etag: Condition::None,
            last_hint: Millis::NONE,
            last_backoff: Millis(0),
            submitted: Millis(0),
            tenant: tenant.unwrap_or(NO_TENANT),
            sent: 0,
            answers: 0,
            setbacks: 0,
            failures: 0,
            group,
            step: Step::Create,
            announced: false,
        }
    }

    #[inline]
    pub fn handle_wake<'a>(&mut self, context: &mut Context<'_, 'a, impl Port<'a>>) -> Progress {
        if self.wake_at == context.now {
            self.act(context)
        } else {
            Ok(())
        }
    }

    pub fn handle_announcement<'a>(
        &mut self,
        context: &mut Context<'_, 'a, impl Port<'a>>,
    ) -> Progress {
        self.announced = true;
        let is_resting =
            self.wake_at < Time::NEVER && self.step == Step::Poll && self.setbacks == 0;
        if is_resting {
            self.act(context)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn act<'a>(&mut self, context: &mut Context<'_, 'a, impl Port<'a>>) -> Progress {
        let (id, habits, age) = (context.id, context.habits, context.now - self.started);
        if age >= habits.give_up_after {
            return Err(PollerEnd::Interrupted(Reason::TooOld));
        }
        if self.step == Step::Poll {
            if std::mem::take(&mut self.announced) {
                context.port.ledger().poll_invited(id);
            } else if context.now >= self.cancel_at(context) {
                self.step = Step::Cancel;
            } else if habits
                .resubmit_after
                .is_some_and(|after| age - self.submitted.get() >= after)
            {
                (self.step, self.submitted) = (Step::Create, Millis::of(age));
            }
        }
        let call = match self.step {
            Step::Create => Call::Create {
                reference: id,
                announce: habits.wait == Wait::Webhook,
                key: context.key(),
            },
            Step::Find => Call::FindJob { reference: id },
            Step::Poll => Call::Status {
                job: self.job,
                condition: self.etag,
            },
            Step::Cancel => Call::Cancel { job: self.job },
            Step::Fetch(_) => Call::Result { job: self.job },
        };
        let client = match self.tenant {
            NO_TENANT => ClientId(Handle {
                slot: context.shared.first_poller_slot + id.0.slot,
                ..id.0
            }),
            tenant => fixed_client(context.shared.first_tenant_slot + tenant),
        };
        (self.wake_at, self.sent) = (Time::NEVER, self.sent.wrapping_add(1));
        if self.sent >= 20_000 && age < Duration::MICROSECOND * (200 * u64::from(self.sent)) {
            context.shared.is_spinning = true;
        }
        context
            .port
            .send(Sender::Poller(id), Request { client, call });
        Ok(())
    }

    #[inline(always)]
    fn cancel_at<P>(&self, context: &Context<'_, '_, P>) -> Time {
        let Some(cancel) = &context.habits.cancel else {
            return Time::NEVER;
        };
        let mut stream = context
            .shared
            .seed
            .stream(Purpose::Cancel, context.id.0.serial.into());
        if stream.happens(cancel.share) {
            self.started + cancel.after.draw(&mut stream)
        } else {
            Time::NEVER
        }
    }

    #[inline(always)]
    pub fn handle_reply<'a>(
        &mut self,
        reply: &Reply<'_>,
        context: &mut Context<'_, 'a, impl Port<'a>>,
    ) -> Progress {
        if let Some(response) = reply.response() {
            match (self.step, &response.body) {
                (Step::Poll, _) if response.status == 304 => {
                    return self.await_change(response, context);
                }
                (Step::Fetch(state), _) if response.is_success() => {
                    return Err(PollerEnd::Saw(state));
                }
                (Step::Create | Step::Find | Step::Poll, Body::Job(job)) => {
                    return self.learn(job, response, context);
                }
                (Step::Cancel, Body::Job(job)) if job.state.is_terminal() => {
                    return self.learn(job, response, context);
                }
                (Step::Cancel, _) if response.is_success() => {
                    return Err(PollerEnd::Saw(JobState::Cancelled));
                }
                (Step::Find, _) if response.status == 404 => {
                    self.step = Step::Create;
                    return self.act(context);
                }
                _ => {}
            }
        }
        let is_keyed = self.step == Step::Create && context.key().is_some();
        self.handle_failure(
            &context.shared.rules.classify(reply, is_keyed, context.now),
            context,
        )
    }

    #[inline(always)]
    fn learn<'a>(
        &mut self,
        job: &JobView,
        response: &Response,
        context: &mut Context<'_, 'a, impl Port<'a>>,
    ) -> Progress {
        if self.step != Step::Poll {
            self.answers = 0;
            context.port.ledger().job_obtained(context.id);
        }
        (self.job, self.step) = (job.id, Step::Poll);
        if !job.state.is_terminal() {
            self.etag = response
                .etag
                .filter(|_| context.habits.etag)
                .map_or(Condition::None, Condition::Tag);
            return self.await_change(response, context);
        }
        context
            .port
            .ledger()
            .terminal_state_seen(context.id, self.started, job);
        if !context.habits.fetch_result
            || !matches!(job.state, JobState::Completed | JobState::Partial)
        {
            return Err(PollerEnd::Saw(job.state));
        }
        (self.step, self.setbacks, self.failures) = (Step::Fetch(job.state), 0, 0);
        self.act(context)
    }

    /// The job is pending, as last known.
    #[inline(always)]
    fn await_change<'a>(
        &mut self,
        response: &Response,
        context: &mut Context<'_, 'a, impl Port<'a>>,
    ) -> Progress {
        (self.setbacks, self.failures, self.last_backoff) = (0, 0, Millis(0));
        if context.habits.wait != Wait::Fixed {
            if context.shared.rules.objects_to_hint(response) {
                return Err(PollerEnd::Interrupted(Reason::HintMalformed));
            }
            self.last_hint = context
                .shared
                .rules
                .hint(response, context.now)
                .map_or(self.last_hint, Millis::of);
        }
        if self.announced {
            return self.act(context);
        }
        let wait = self.usual_wait(context);
        self.answers = self.answers.saturating_add(1);
        self.sleep((context.now + wait).min(self.cancel_at(context)), context)
    }

    #[inline(always)]
    fn usual_wait<P>(&self, context: &Context<'_, '_, P>) -> Duration {
        let hint = (self.last_hint != Millis::NONE).then(|| self.last_hint.get());
        let wait = context.habits.pending_wait(hint, self.answers.into());
        if context.habits.jitter == 0.0 {
            return wait;
        }
        let mut stream = context
            .shared
            .seed
            .branch(self.sent.into())
            .stream(Purpose::PollWait, context.id.0.serial.into());
        wait + context.habits.jitter_span(wait).mul_f64(stream.uniform())
    }

    #[inline(always)]
    fn sleep<'a>(&mut self, until: Time, context: &mut Context<'_, 'a, impl Port<'a>>) -> Progress {
        self.wake_at = until
            .min(self.started + context.habits.give_up_after)
            .max(context.now);
        context.port.wake(self.wake_at, Timer::Poller(context.id));
        Ok(())
    }

    /// A failure leaves the last known state, and its ETag, as they were.
    #[cold]
    fn handle_failure<'a>(
        &mut self,
        failure: &Failure,
        context: &mut Context<'_, 'a, impl Port<'a>>,
    ) -> Progress {
        let (habits, retry) = (context.habits, context.shared.rules.retry);
        context.port.ledger().request_failed(failure.class);
        self.setbacks = self.setbacks.saturating_add(1);
        self.failures = self
            .failures
            .saturating_add(u16::from(failure.class != Class::Throttled));
        let veto = failure.veto.filter(|_| habits.wait != Wait::Fixed);
        let is_spent = habits
            .max_failures
            .is_some_and(|most| u32::from(self.failures) >= most);
        let is_ambiguous = failure.class == Class::Indeterminate && self.step == Step::Create;
        let (action, reason) = match (
            failure.class,
            veto.or(is_spent.then_some(Reason::TooManyFailures)),
        ) {
            (Class::Permanent | Class::Authentication, _) => (Action::Stop, failure.reason),
            (Class::Review, _) => (Action::Review, failure.reason),
            (_, Some(limit)) => (Action::Review, limit),
            _ if is_ambiguous && retry.on_ambiguous == OnAmbiguous::Review => {
                (Action::Review, failure.reason)
            }
            _ if is_ambiguous && retry.on_ambiguous == OnAmbiguous::Reconcile => {
                match context.shared.rules.can_look_up(Endpoint::Create) {
                    true => (Action::LookUp, failure.reason),
                    false => (Action::Review, Reason::NoLookup),
                }
            }
            _ => (Action::Retry, failure.reason),
        };
        let decision = failure.decision(context.now, self.setbacks.into(), action, reason);
        if matches!(action, Action::Stop | Action::Review) {
            context.port.ledger().decided(&decision);
            return Err(PollerEnd::Interrupted(reason));
        }
        if action == Action::LookUp {
            self.step = Step::Find;
        }
        let wait = if habits.wait == Wait::Fixed {
            self.usual_wait(context).max(habits.interval)
        } else {
            let (hint, mut last) = (
                failure.hint.map(|hint| hint.max(habits.min_wait)),
                self.last_backoff.get(),
            );
            let wait = backoff::wait(
                &retry.backoff(),
                self.setbacks.into(),
                &mut last,
                hint,
                context.shared.backoffs.uniform(),
            );
            self.last_backoff = Millis::of(last);
            wait
        };
        context
            .port
            .ledger()
            .decided(&Decision { wait, ..decision });
        self.sleep(context.now + wait, context)
    }
}

impl<P> Context<'_, '_, P> {
    fn key(&self) -> Option<IdempotencyKey> {
        (self.shared.rules.retry.on_ambiguous == OnAmbiguous::IdempotencyKey)
            .then_some(IdempotencyKey(self.id.0))
    }
}

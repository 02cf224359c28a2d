//! What every request passes on its way to a backend, and every response on its way out.

use slab::Slab;

use super::backend::Backends;
use super::faults::{Faults, ResponseFault};
use super::idempotency::IdempotencyKeys;
use super::limits::Limits;
use super::service::{Service, Work};
use super::{Port, Received, Timer};
use crate::ledger::Setup;
use crate::protocol::{Body, Call, Condition, Endpoint, HttpDate, Request, Response, RetryAfter};

use crate::scenario::HintFormat;
use crate::time::{Calendar, Duration, Time};

pub(super) struct Frontend {
    pub faults: Faults,
    pub limits: Limits,
    pub service: Service,
    /// `None` if the provider ignores idempotency keys.
    keys: Option<IdempotencyKeys>,
    /// Answers that took no service, and wait only for `refusal_latency`.
    immediate: Slab<(Received, Response)>,
    refusal_latency: Duration,
    hint_format: HintFormat,
    calendar: Calendar,
}

impl Frontend {
    pub(super) fn new(setup: Setup<'_>, port: &mut impl Port) -> Self {
        let Setup { scenario, seed, .. } = setup;
        let config = &scenario.provider;
        let faults = Faults::new(scenario, seed);
        for end in faults.stall_ends() {
            port.set_timer(end, Timer::StallEnded);
        }
        Self {
            faults,
            limits: Limits::new(scenario, seed),
            service: Service::new(scenario, seed),
            keys: config.idempotency.then(IdempotencyKeys::default),
            immediate: Slab::new(),
            // Time must pass, or a client that retries at once would stop the clock.
            refusal_latency: config.refusal_latency.max(Duration::MICROSECOND),
            hint_format: config.retry_after_format,
            calendar: setup.calendar,
        }
    }

    /// Answers the request at once, or puts it in the queue.
    #[inline(always)]
    pub(super) fn admit(
        &mut self,
        received: Received,
        mut request: Request,
        backends: &Backends,
        port: &mut impl Port,
    ) {
        let now = port.now();
        let endpoint = received.route.endpoint;
        if let Some(mut response) = self.immediate_answer(now, endpoint, &request, backends) {
            response.allowance = self.limits.allowance(now, endpoint, request.client);
            let slot = self.immediate.insert((received, response)) as u32;
            port.set_timer(now + self.refusal_latency, Timer::Immediate(slot));
            return;
        }
        if let Some(keys) = &mut self.keys {
            keys.register(&request.call);
        }
        let reference = || backends.jobs.reference_of(&request.call);
        let group = port.ledger().group_of(&request.call, reference);
        port.ledger().concurrency_changed(group, endpoint, 1);
        if let Some(condition) = request.call.condition_mut()
            && self.faults.strips_condition(now)
        {
            *condition = Condition::None;
        }
        let fault = self.faults.on_response(now, endpoint);
        self.service.enqueue(Work {
            received,
            request,
            group,
            fault,
        });
        self.start_service(backends, port);
    }

    /// The answer to a request that does not get into the queue. The order of the checks matters,
    /// since a request that a fault rejects spends no limit.
    fn immediate_answer(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        request: &Request,
        backends: &Backends,
    ) -> Option<Response> {
        if let Some(response) = self.faults.status(now, endpoint) {
            return Some(response);
        }
        if let Some(response) = self.limits.try_reject(now, endpoint, request) {
            return Some(response);
        }
        if let Some(response) = backends.records.refuse_if_too_large(&request.call) {
            return Some(response);
        }
        if let Some(keys) = &mut self.keys
            && let Some(response) = keys.stored_answer(&request.call)
        {
            return Some(response);
        }
        if self.service.is_full(self.faults.is_stalled(now)) {
            return Some(Response::error(503));
        }
        None
    }

    pub(super) fn send_immediate(&mut self, slot: u32, port: &mut impl Port) {
        let (received, mut response) = self.immediate.remove(slot as usize);
        self.stamp(port.now(), received.route.endpoint, &mut response);
        port.answer(received, response);
    }

    /// Moves requests from the queue into service while there is room.
    #[inline(always)]
    pub(super) fn start_service(&mut self, backends: &Backends, port: &mut impl Port) {
        let now = port.now();
        while self.service.can_start() && !self.faults.is_stalled(now) {
            let is_unchanged = |call: &Call| {
                backends.jobs.is_unchanged(now, call) || backends.resources.is_unchanged(call)
            };
            let (slot, time) = self.service.start(is_unchanged);
            let endpoint = self.service.get(slot).received.route.endpoint;
            let time = time + self.faults.latency(now, endpoint);
            port.set_timer(now + time.max(Duration::MICROSECOND), Timer::Served(slot));
        }
    }

    /// Takes a backend's response and sends it, unless a fault loses it.
    #[inline(always)]
    pub(super) fn complete(&mut self, work: Work, mut response: Response, port: &mut impl Port) {
        let now = port.now();
        let (received, request) = (work.received, &work.request);
        let endpoint = received.route.endpoint;
        port.ledger().concurrency_changed(work.group, endpoint, -1);
        if let Some(keys) = &mut self.keys {
            keys.remember(&request.call, &response);
        }
        self.limits
            .settle(now, &received, request, response.status == 304);
        response.allowance = self.limits.allowance(now, endpoint, request.client);
        let Some(fault) = work.fault else {
            self.stamp(now, endpoint, &mut response);
            port.answer(received, response);
            return;
        };
        port.withhold(received.request_id, response);
        if fault == ResponseFault::Reset {
            port.reset(received.request_id);
        }
    }

    /// Puts the response's times on the provider's calendar, and applies header faults.
    #[inline(always)]
    fn stamp(&mut self, now: Time, endpoint: Endpoint, response: &mut Response) {
        let start = self.faults.skew(now, endpoint, self.calendar.start);
        let date = HttpDate::at(start + now.since_start());
        response.date = Some(date);
        if self.hint_format != HintFormat::Milliseconds {
            response.retry_after = response.retry_after.map(RetryAfter::in_whole_seconds);
        }
        if self.hint_format == HintFormat::Date
            && let Some(RetryAfter::Seconds(seconds)) = response.retry_after
        {
            response.retry_after = Some(RetryAfter::Date(HttpDate(date.0.saturating_add(seconds))));
        }
        match &mut response.body {
            Body::Job(job) => job.updated_at += start,
            Body::Jobs(jobs) => jobs.iter_mut().for_each(|job| job.updated_at += start),
            _ => {}
        }
        self.faults.rewrite(now, endpoint, response);
    }
}

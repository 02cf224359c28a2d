//! Spells the clients' calls for a real service, and reads its answers.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, header};

use super::Service;
use super::clock::RemoteClock;
use super::customs::read_customary_headers;
use super::diagnosis::Diagnosis;
use super::jobs::RemoteJob;
use crate::engine::EngineError;
use crate::engine::live::edge::{Admission, Dispatch, Edge};
use crate::engine::live::lane::Failure;
use crate::engine::live::listener::Received;
use crate::engine::live::machine;
use crate::engine::live::origin::Origin;
use crate::engine::live::pool::Sent;
use crate::engine::world::World;
use crate::protocol::wire::{Context, Format, Unreadable, read_head, with_suffix};
use crate::protocol::{
    Body, Call, Condition, Dialect, Endpoint, JobId, JobView, Outcome, Response, Slots,
};
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

pub(super) struct Remote<'a> {
    origin: Arc<Origin>,
    base_path: String,
    headers: HeaderMap,
    dialect: &'a Dialect,
    format: Format,
    run: String,
    calendar: Calendar,
    jobs: Slots<Option<RemoteJob>>,
    pub diagnosis: Diagnosis,
    clock: RemoteClock,
}

impl<'a> Remote<'a> {
    pub fn new(service: Service, scenario: &'a Scenario, calendar: Calendar) -> Self {
        Self {
            diagnosis: Diagnosis::new(service.origin.to_string()),
            origin: Arc::new(service.origin),
            base_path: service.base_path,
            headers: service.headers,
            dialect: &scenario.dialect,
            format: scenario.format(),
            run: machine::new_run_prefix(),
            calendar,
            jobs: Slots::default(),
            clock: RemoteClock::new(calendar),
        }
    }

    fn context<'b>(&'b self, origin: &'b Origin) -> Context<'b> {
        Context {
            host: &origin.authority,
            run: &self.run,
            calendar: self.calendar,
            ..Context::SIMULATED
        }
    }

    pub fn cautions(&self) -> Vec<String> {
        self.diagnosis
            .cautions()
            .chain(self.clock.cautions())
            .collect()
    }

    fn read_body(
        &mut self,
        now: Time,
        sent: &Sent,
        answer: &http::Response<Bytes>,
    ) -> Result<Body, Unreadable> {
        let call = &sent.request.call;
        let body = self
            .format
            .read_body(call, answer, &self.context(&self.origin))?;
        let (Body::Job(view), Some(poller)) = (&body, sent.poller) else {
            return Ok(body);
        };
        if let Call::Create { .. } | Call::FindJob { .. } = call {
            let url = self.format.read_status_url(answer, &self.base_path)?;
            let base = format!(
                "{}{}{}",
                self.origin, self.base_path, self.dialect.jobs.create_path
            );
            let job = RemoteJob::at(&url, &base, &self.origin, now).ok_or(Unreadable::NoAddress)?;
            if let Some(place) = self.jobs.claim(poller.0, drop) {
                *place = Some(job);
            }
        }
        let is_poll = matches!(call, Call::Status { .. });
        let named_at = self
            .jobs
            .get(poller.0)
            .and_then(|job| Some(job.as_ref()?.named_at));
        let updated_at =
            self.clock
                .end_of(view, named_at.filter(|_| is_poll).unwrap_or_default(), now);
        Ok(Body::Job(JobView {
            id: JobId(poller.0),
            updated_at,
            ..*view
        }))
    }
}

impl Edge for Remote<'_> {
    type Note = Infallible;

    fn dispatch(&mut self, sent: &Sent) -> Dispatch {
        let call = &sent.request.call;
        let job = match call {
            Call::Status { job, .. } | Call::Result { job } | Call::Cancel { job } => {
                self.jobs.get(job.0).and_then(Option::as_ref)
            }
            _ => None,
        };
        let origin = job.map_or(&self.origin, |job| &job.origin);
        let mut request = self
            .format
            .encode_request(&sent.request, &self.context(origin));
        let joined = |target: String| target.parse().expect("both parts are valid in a URL");
        match (job, call) {
            (Some(job), Call::Result { .. }) => {
                *request.uri_mut() = joined(with_suffix(
                    &job.target.to_string(),
                    &self.dialect.jobs.result_suffix,
                ));
            }
            (Some(job), _) => *request.uri_mut() = job.target.clone(),
            (None, _) => {
                *request.uri_mut() = joined(format!("{}{}", self.base_path, request.uri()))
            }
        }
        if let Call::Status {
            condition: Condition::Tag(_),
            ..
        } = call
            && let Some(etag) = job.and_then(|job| job.etag.clone())
        {
            request.headers_mut().insert(header::IF_NONE_MATCH, etag);
        }
        if Arc::ptr_eq(origin, &self.origin) {
            for (name, value) in &self.headers {
                request.headers_mut().insert(name, value.clone());
            }
        }
        (origin.clone(), request)
    }

    fn read_outcome(
        &mut self,
        now: Time,
        sent: &Sent,
        ended: Result<http::Response<Bytes>, Failure>,
    ) -> Result<Outcome, EngineError> {
        let endpoint = sent.request.call.endpoint().unwrap_or(Endpoint::Background);
        let answer = match ended {
            Ok(answer) => answer,
            Err(failure) => {
                return self
                    .diagnosis
                    .failed(now, endpoint, &failure)
                    .map(|()| failure.outcome());
            }
        };
        let mut response = read_head(&answer);
        read_customary_headers(self.calendar.date(now), answer.headers(), &mut response);
        if let Some(date) = response.date {
            self.clock.compare(date, sent.at..now);
        }
        let is_status = endpoint == Endpoint::Status && response.status < 400;
        response.etag = sent.poller.filter(|_| is_status).and_then(|poller| {
            let etag = answer.headers().get(header::ETAG)?;
            Some(self.jobs.get_mut(poller.0)?.as_mut()?.tag(poller.0, etag))
        });
        if response.is_success() {
            match self.read_body(now, sent, &answer) {
                Ok(body) => response.body = body,
                Err(why) => {
                    self.diagnosis.unreadable(now, endpoint, &why)?;
                    return Ok(Outcome::Answer(response));
                }
            }
        }
        self.diagnosis.answered(now, endpoint, &response)?;
        Ok(Outcome::Answer(response))
    }

    fn admit(&mut self, _: &mut World, _: Time, _: Received) -> Admission<Infallible> {
        unreachable!("nothing listens under --target")
    }

    fn answer(
        &mut self,
        _: &World,
        _: Time,
        note: Infallible,
        _: &Response,
        _: bool,
    ) -> http::Response<Bytes> {
        match note {}
    }
}

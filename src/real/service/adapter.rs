//! Encodes the clients' calls for a real service, and reads its answers.

use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use rustc_hash::FxHashMap;

use super::clock::ServiceClock;
use super::diagnosis::Diagnosis;
use super::endings::Endings;
use super::jobs::{RemoteJob, fits_in_a_list};
use super::limits::ServiceLimits;
use super::resources::RemoteResources;
use crate::engine::live::events::{HttpResult, InboundRequest};
use crate::protocol::wire::{
    DialectError, Environment, Format, HttpRequest, HttpResponse, Padding, escape_id, header_text,
    read_head, read_vendor_limits,
};
use crate::protocol::{
    Body, Call, Condition, Endpoint, Handle, JobId, JobView, Outcome, Response, Slots, with_suffix,
};

use crate::engine::live::adapter::{Adapter, Admission, SentRequest};
use crate::engine::live::origin::Origin;
use crate::engine::live::{Result, system};
use crate::engine::world::World;
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

pub(super) struct TargetAdapter {
    origin: Arc<Origin>,
    /// The path of the target's URL, with no slash at its end.
    base_path: String,
    headers: HeaderMap,
    format: Format,
    run_prefix: String,
    /// The job of each poller.
    jobs: Slots<Option<RemoteJob>>,
    /// The most jobs in a list call.
    list_size: u32,
    resources: RemoteResources,
    pub diagnosis: Diagnosis,
    pub clock: ServiceClock,
    pub endings: Endings,
    pub limits: ServiceLimits,
    max_response_bytes: u64,
}

impl TargetAdapter {
    pub(super) fn new(url: &Uri, scenario: &Scenario, calendar: Calendar) -> Result<Self, String> {
        let bad_url = |why| format!("--target: {why}; credentials go in `target.headers`");
        let origin = Origin::of(url).map_err(bad_url)?;
        if url.query().is_some() {
            return Err(bad_url("it may not have a query"));
        }
        if scenario.webhooks.is_some() {
            return Err("--target cannot receive webhooks; use --live, or switch them off".into());
        }
        Ok(Self {
            diagnosis: Diagnosis::new(origin.to_string()),
            origin: Arc::new(origin),
            base_path: url.path().trim_end_matches('/').into(),
            headers: user_headers(scenario)?,
            format: scenario.format(),
            run_prefix: system::new_run_prefix(),
            jobs: Slots::default(),
            list_size: scenario
                .fleets()
                .iter()
                .map(|fleet| fleet.batch_size)
                .max()
                .unwrap_or(1),
            resources: RemoteResources::new(scenario)?,
            clock: ServiceClock::new(calendar),
            endings: Endings::default(),
            limits: ServiceLimits::new(scenario.target.wait_for_reset),
            max_response_bytes: scenario.target.max_response.0,
        })
    }

    fn env<'a>(&'a self, origin: &'a Origin) -> Environment<'a> {
        Environment {
            host: &origin.authority,
            run_prefix: &self.run_prefix,
            calendar: self.clock.calendar,
            ..Environment::SIMULATED
        }
    }

    fn job(&self, poller: Handle) -> Option<&RemoteJob> {
        self.jobs.get(poller)?.as_ref()
    }

    /// simctl does not ask for gzip, but some services send it all the same.
    fn unzip(&self, answer: &mut HttpResponse) -> Result<(), DialectError> {
        let encoding =
            header_text(answer.headers(), header::CONTENT_ENCODING).unwrap_or("identity");
        if answer.body().is_empty() || encoding.eq_ignore_ascii_case("identity") {
            return Ok(());
        }
        let mut plain = Vec::new();
        let mut unzipped =
            MultiGzDecoder::new(&answer.body()[..]).take(self.max_response_bytes + 1);
        if unzipped.read_to_end(&mut plain).is_err() || unzipped.limit() == 0 {
            return Err(DialectError::Encoded);
        }
        *answer.body_mut() = plain.into();
        Ok(())
    }

    /// Reads all that the headers say.
    fn read_head(&mut self, now: Time, sent: &SentRequest, answer: &HttpResponse) -> Response {
        let mut response = read_head(answer);
        let calendar = self.clock.calendar;
        if let Some(problem) = self.format.dialect.errors.problem_in(answer.body()) {
            response.body = Body::Problem(problem);
        }
        let until_room = read_vendor_limits(calendar.date(now), answer, &mut response);
        self.limits.observe(
            now,
            answer.headers(),
            &response,
            until_room,
            response.hint(calendar, now),
        );
        if let Some(date) = response.date {
            self.clock.observe(date, sent.at..now);
        }
        response.etag = None;
        if matches!(sent.request.call, Call::Status { .. })
            && response.status < 400
            && let Some(etag) = answer.headers().get(header::ETAG)
            && let Some(poller) = sent.poller
            && let Some(Some(job)) = self.jobs.get_mut(poller.0)
        {
            response.etag = Some(job.store_etag(poller.0, etag));
        }
        response
    }

    /// Puts what the answer's document says into `response`.
    fn read_body(
        &mut self,
        now: Time,
        sent: &SentRequest,
        answer: &HttpResponse,
        response: &mut Response,
    ) -> Result<(), DialectError> {
        let call = &sent.request.call;
        let poller = sent.poller.unwrap_or_default().0;
        let (mut view, created_at) = match call {
            _ if response.has_error_code() || response.is_throttled() => return Ok(()),
            Call::Status { .. } => match self.read_poll(poller, answer)? {
                Some(view) => (
                    view,
                    self.job(poller).map_or(Time::ZERO, |job| job.created_at),
                ),
                None => return Ok(()),
            },
            _ if !response.is_success() => return Ok(()),
            Call::Create { .. } | Call::FindJob { .. } => {
                let view = self
                    .format
                    .read_service_job(answer, matches!(call, Call::Create { .. }))?;
                self.remember_job(now, poller, answer)?;
                (view, Time::ZERO)
            }
            Call::Jobs(pollers) => {
                response.body = self.read_list(now, pollers, answer)?;
                return Ok(());
            }
            _ if !call.resources().is_empty() => {
                self.resources.read(call, answer, response);
                return Ok(());
            }
            _ => match self
                .format
                .read_body(call, answer, &self.env(&self.origin))?
            {
                Body::Job(view) => (view, Time::ZERO),
                body => {
                    response.body = body;
                    return Ok(());
                }
            },
        };
        view.id = JobId(poller);
        view.updated_at = self.clock.end_of(&view, created_at, now);
        response.body = Body::Job(view);
        Ok(())
    }

    fn remember_job(
        &mut self,
        now: Time,
        poller: Handle,
        answer: &HttpResponse,
    ) -> Result<(), DialectError> {
        let (origin, base_path) = (&self.origin, &self.base_path);
        let dialect = &self.format.dialect.jobs;
        let url = self.format.read_status_url(answer, base_path)?;
        let base = format!("{origin}{base_path}{}", dialect.create_path);
        let mut job = RemoteJob::new(&url, &base, origin, now).ok_or(DialectError::NoStatusUrl)?;
        if self.list_size > 1 {
            let id = self.format.read_job_id(answer);
            job.id = id
                .filter(|id| fits_in_a_list(&escape_id(id), self.list_size))
                .ok_or(DialectError::NoListId)?;
        } else if dialect.status_body.contains("{id}") {
            job.id = self
                .format
                .read_job_id(answer)
                .ok_or(DialectError::NoJobId)?;
        }
        if let Some(slot) = self.jobs.claim(poller, drop) {
            *slot = Some(job);
        }
        Ok(())
    }

    fn read_poll(
        &mut self,
        poller: Handle,
        answer: &HttpResponse,
    ) -> Result<Option<JobView>, DialectError> {
        let Some((view, basis)) = self.format.read_service_poll(answer)? else {
            return Ok(None);
        };
        self.endings
            .observe(answer.status().into(), view.state, basis);
        if answer.status().is_redirection()
            && view.state.is_terminal()
            && let Some(location) = header_text(answer.headers(), header::LOCATION)
            && let Some(Some(job)) = self.jobs.get_mut(poller)
        {
            job.redirect(location, &self.origin);
        }
        Ok(Some(view))
    }

    /// Each job in the answer gets the id of its poller.
    fn read_list(
        &mut self,
        now: Time,
        pollers: &[JobId],
        answer: &HttpResponse,
    ) -> Result<Body, DialectError> {
        let listed = FxHashMap::from_iter(self.format.read_service_list(answer.body())?);
        let mut jobs = Vec::new();
        for &id in pollers {
            if let Some(job) = self.job(id.0)
                && let Some((view, basis)) = listed.get(&job.id)
            {
                let updated_at = self.clock.end_of(view, job.created_at, now);
                self.endings.observe(200, view.state, basis.clone());
                jobs.push(JobView {
                    id,
                    updated_at,
                    ..*view
                });
            }
        }
        Ok(Body::Jobs(jobs))
    }

    fn list_target(&self, pollers: &[JobId]) -> String {
        let jobs = pollers.iter().filter_map(|poller| self.job(poller.0));
        let ids = Vec::from_iter(jobs.map(|job| escape_id(&job.id))).join(",");
        self.format
            .dialect
            .jobs
            .list_path
            .replacen("{ids}", &ids, 1)
    }
}

fn user_headers(scenario: &Scenario) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, secret) in &scenario.target.headers {
        let invalid = |why: &str| format!("`target.headers.{name}`: {why}");
        let text = secret.reveal().map_err(|why| invalid(&why))?;
        let mut value = HeaderValue::try_from(text.trim())
            .map_err(|_| invalid("its value holds a control character"))?;
        value.set_sensitive(true);
        let name = HeaderName::try_from(name).map_err(|_| invalid("not a header name"))?;
        headers.insert(name, value);
    }
    Ok(headers)
}

impl Adapter for TargetAdapter {
    type Pending = Infallible;

    fn encode_request(&mut self, sent: &SentRequest) -> (Arc<Origin>, HttpRequest) {
        let call = &sent.request.call;
        let job = call.job().and_then(|job| self.job(job.0));
        let origin = job.map_or(&self.origin, |job| &job.origin);
        let mut request = self.format.encode_request(&sent.request, &self.env(origin));
        let parse = |target: String| Uri::try_from(target).expect("both parts are valid in a URL");
        *request.uri_mut() = match (job, call) {
            (Some(job), Call::Result { .. }) if !job.is_at_result => {
                let suffix = &self.format.dialect.jobs.result_suffix;
                parse(with_suffix(&job.target.to_string(), suffix))
            }
            (Some(job), _) => job.target.clone(),
            (None, Call::Jobs(pollers)) => {
                parse(self.base_path.clone() + &self.list_target(pollers))
            }
            (None, Call::Resource { .. } | Call::Resources(_)) => {
                parse(self.base_path.clone() + &self.resources.target(call))
            }
            (None, _) => parse(format!("{}{}", self.base_path, request.uri())),
        };
        if let (Some(job), Call::Status { .. }) = (job, call)
            && self.format.dialect.jobs.polls_by_post()
        {
            let body = self.format.encode_poll_body(&job.id);
            request
                .headers_mut()
                .insert(header::CONTENT_LENGTH, body.len().into());
            *request.body_mut() = body;
        }
        // The typed tag means nothing to the service, so its own takes the place of it.
        if let Condition::Tag(_) = call.condition() {
            request.headers_mut().remove(header::IF_NONE_MATCH);
            if let Some(etag) =
                job.map_or_else(|| self.resources.etag(call), |job| job.etag.clone())
            {
                request.headers_mut().insert(header::IF_NONE_MATCH, etag);
            }
        }
        // The user's headers may hold credentials, so no other origin gets them.
        if *origin == self.origin {
            for (name, value) in &self.headers {
                request.headers_mut().insert(name, value.clone());
            }
        }
        (origin.clone(), request)
    }

    fn outcome(&mut self, now: Time, sent: &SentRequest, result: HttpResult) -> Result<Outcome> {
        let endpoint = sent.request.call.endpoint().unwrap_or(Endpoint::Background);
        let mut answer = match result {
            Ok(answer) => answer,
            Err(error) => {
                self.diagnosis.failed(endpoint, &error)?;
                return Ok(error.outcome());
            }
        };
        // Only the start of a long result is kept, and nothing reads it.
        let mut read = if Padding::of(&answer) > 0 {
            Ok(())
        } else {
            self.unzip(&mut answer)
        };
        let mut response = self.read_head(now, sent, &answer);
        if read.is_ok() || !response.is_success() {
            read = self.read_body(now, sent, &answer, &mut response);
        }
        match read {
            Ok(()) => self.diagnosis.answered(endpoint, &response)?,
            Err(why) => self.diagnosis.unreadable(endpoint, &why)?,
        }
        Ok(Outcome::Answer(response))
    }

    fn held_until(&self) -> Time {
        self.limits.spent_until
    }

    fn admit(&mut self, _: &mut World, _: Time, _: InboundRequest) -> Admission<Self> {
        unreachable!("nothing listens under --target")
    }

    fn answer(&mut self, _: Time, pending: &Infallible, _: &Response) -> HttpResponse {
        match *pending {}
    }
}

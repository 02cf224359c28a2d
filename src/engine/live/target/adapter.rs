//! Encodes the clients' calls for a real service, and reads its answers.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Uri, header};
use rustc_hash::FxHashMap;

use super::clock::ServiceClock;
use super::diagnosis::Diagnosis;
use super::jobs::{RemoteJob, fits_in_a_list};
use super::resources::RemoteResources;
use super::vendor_headers::read_vendor_headers;
use crate::engine::live::adapter::{Adapter, Admission, InboundRequest, SentRequest};
use crate::engine::live::connection::HttpResult;
use crate::engine::live::origin::Origin;
use crate::engine::live::{Result, system};
use crate::engine::world::World;
use crate::protocol::wire::{DialectError, Environment, Format, HttpRequest, HttpResponse};
use crate::protocol::wire::{escape_id, read_head, with_suffix};
use crate::protocol::{Body, Call, Condition, Endpoint, Handle, JobId, JobView};
use crate::protocol::{Outcome, Response, Slots};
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

    fn read_body(
        &mut self,
        now: Time,
        sent: &SentRequest,
        answer: &HttpResponse,
    ) -> Result<Body, DialectError> {
        let call = &sent.request.call;
        if let Call::Jobs(pollers) = call {
            return self.read_list(now, pollers, answer);
        }
        let origin = &self.origin;
        let base_path = &self.base_path;
        let mut body = self.format.read_body(call, answer, &self.env(origin))?;
        let (Body::Job(view), Some(poller)) = (&mut body, sent.poller) else {
            return Ok(body);
        };
        if let Call::Create { .. } | Call::FindJob { .. } = call {
            let url = self.format.read_status_url(answer, base_path)?;
            let create_path = &self.format.dialect.jobs.create_path;
            let base = format!("{origin}{base_path}{create_path}");
            let mut job =
                RemoteJob::new(&url, &base, origin, now).ok_or(DialectError::NoStatusUrl)?;
            if self.list_size > 1 {
                let id = self.format.read_job_id(answer);
                job.id = id
                    .filter(|id| fits_in_a_list(&escape_id(id), self.list_size))
                    .ok_or(DialectError::NoListId)?;
            }
            if let Some(slot) = self.jobs.claim(poller.0, drop) {
                *slot = Some(job);
            }
        }
        let created_at = match (call, self.job(poller.0)) {
            (Call::Status { .. }, Some(job)) => job.created_at,
            _ => Time::ZERO,
        };
        view.id = JobId(poller.0);
        view.updated_at = self.clock.end_of(view, created_at, now);
        Ok(body)
    }

    /// Each job in the answer gets the id of its poller.
    fn read_list(
        &mut self,
        now: Time,
        pollers: &[JobId],
        answer: &HttpResponse,
    ) -> Result<Body, DialectError> {
        let listed = FxHashMap::from_iter(self.format.read_job_list(answer.body())?);
        let mut jobs = Vec::new();
        for &id in pollers {
            if let Some(job) = self.job(id.0)
                && let Some(view) = listed.get(&job.id)
            {
                let updated_at = self.clock.end_of(view, job.created_at, now);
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
        let job = match call {
            Call::Status { job, .. } | Call::Result { job } | Call::Cancel { job } => {
                self.job(job.0)
            }
            _ => None,
        };
        let origin = job.map_or(&self.origin, |job| &job.origin);
        let mut request = self.format.encode_request(&sent.request, &self.env(origin));
        let parse = |target: String| Uri::try_from(target).expect("both parts are valid in a URL");
        *request.uri_mut() = match (job, call) {
            (Some(job), Call::Result { .. }) => {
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
        let answer = match result {
            Ok(answer) => answer,
            Err(error) => {
                self.diagnosis.failed(endpoint, &error)?;
                return Ok(error.outcome());
            }
        };
        let mut response = read_head(&answer);
        let local_date = self.clock.calendar.date(now);
        read_vendor_headers(local_date, answer.headers(), &mut response);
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
        if response.is_success() && !sent.request.call.resources().is_empty() {
            self.resources
                .read(&sent.request.call, &answer, &mut response);
        } else if response.is_success() {
            match self.read_body(now, sent, &answer) {
                Ok(body) => response.body = body,
                Err(why) => {
                    self.diagnosis.unreadable(endpoint, &why)?;
                    return Ok(Outcome::Answer(response));
                }
            }
        }
        self.diagnosis.answered(endpoint, &response)?;
        Ok(Outcome::Answer(response))
    }

    fn admit(&mut self, _: &mut World, _: Time, _: InboundRequest) -> Admission<Self> {
        unreachable!("nothing listens under --target")
    }

    fn answer(&mut self, _: Time, pending: &Infallible, _: &Response) -> HttpResponse {
        match *pending {}
    }
}

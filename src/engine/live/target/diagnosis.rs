//! Tells a service that is failing, which is a result, from one that simctl cannot talk to.

use crate::engine::EngineError;
use crate::engine::live::lane::Failure;
use crate::protocol::wire::Unreadable;
use crate::protocol::{Endpoint, Response};
use crate::time::{Duration, Time};

/// How long an endpoint may give nothing but misfits before the run is stopped.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct History {
    is_understood: bool,
    misfits: u64,
    first_misfit: Option<(Time, String)>,
}

pub(super) struct Diagnosis {
    /// The origin, for messages.
    service: String,
    has_answered: bool,
    endpoints: [History; Endpoint::ALL.len()],
}

/// What a request is called in a message, and the keys that shape it.
fn describe(endpoint: Endpoint) -> (&'static str, &'static str) {
    match endpoint {
        Endpoint::Create => (
            "a job's creation",
            "`dialect.jobs.create_path` and `create_body`",
        ),
        Endpoint::Status => (
            "a poll",
            "`dialect.jobs.url_header`, `url_field` and `status_path`",
        ),
        Endpoint::Result => ("a fetch of a result", "`dialect.jobs.result_suffix`"),
        Endpoint::Cancel => ("a cancellation", "that it takes DELETE at the status URL"),
        Endpoint::Records => ("a batch", "`dialect.records.path`, `body` and `record`"),
        Endpoint::Lookup => (
            "a lookup",
            "`dialect.records.lookup_path` and `dialect.jobs.find_path`",
        ),
        Endpoint::Shipments | Endpoint::Background => {
            ("a background request", "`dialect.background_path`")
        }
    }
}

/// Whether a run means nothing without it.
fn is_essential(endpoint: Endpoint) -> bool {
    matches!(
        endpoint,
        Endpoint::Create | Endpoint::Status | Endpoint::Records
    )
}

impl Diagnosis {
    pub fn new(service: String) -> Self {
        Self {
            service,
            has_answered: false,
            endpoints: Default::default(),
        }
    }

    pub fn answered(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        response: &Response,
    ) -> Result<(), EngineError> {
        self.has_answered = true;
        let (what, keys) = describe(endpoint);
        let advice = match response.status {
            200..300 | 304 => {
                self.endpoints[endpoint as usize].is_understood = true;
                return Ok(());
            }
            404 if endpoint == Endpoint::Lookup => return Ok(()),
            _ if response.is_throttled() => return Ok(()),
            300..400 => "simctl follows no redirects, so give the final URL".into(),
            401 | 403 => "check `target.headers`, which go only to the target's own origin".into(),
            400 | 404..=406 | 410 | 411 | 415 | 422 | 501 => format!("check {keys}"),
            _ => return Ok(()),
        };
        let status = http::StatusCode::from_u16(response.status).unwrap_or_default();
        self.misfit(
            now,
            endpoint,
            format!("{} answered {what} with {status}; {advice}", self.service),
        )
    }

    /// A write that succeeded would be sent again, so a wrong dialect must stop the run at once.
    pub fn unreadable(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        why: &Unreadable,
    ) -> Result<(), EngineError> {
        self.has_answered = true;
        let cause = format!(
            "{}'s answer to {} does not fit the dialect: {why}",
            self.service,
            describe(endpoint).0
        );
        if matches!(why, Unreadable::State(_) | Unreadable::Unlisted { .. })
            || !self.endpoints[endpoint as usize].is_understood
        {
            return Err(EngineError::Live(cause));
        }
        self.misfit(now, endpoint, cause)
    }

    pub fn failed(
        &mut self,
        now: Time,
        endpoint: Endpoint,
        failure: &Failure,
    ) -> Result<(), EngineError> {
        let cause = format!(
            "{} got no answer from {}: {failure}",
            describe(endpoint).0,
            self.service
        );
        match failure {
            Failure::Connect(error) if !self.has_answered => Err(EngineError::Live(format!(
                "cannot reach {}: {error}",
                self.service
            ))),
            _ => self.misfit(now, endpoint, cause),
        }
    }

    fn misfit(&mut self, now: Time, endpoint: Endpoint, cause: String) -> Result<(), EngineError> {
        let history = &mut self.endpoints[endpoint as usize];
        history.misfits += 1;
        let (since, cause) = history.first_misfit.get_or_insert((now, cause));
        if is_essential(endpoint) && !history.is_understood && now - *since >= PATIENCE {
            return Err(EngineError::Live(cause.clone()));
        }
        Ok(())
    }

    pub fn conclude(&self, has_sent: bool) -> Result<(), EngineError> {
        for (endpoint, history) in Endpoint::ALL.into_iter().zip(&self.endpoints) {
            if let Some((_, cause)) = &history.first_misfit
                && is_essential(endpoint)
                && !history.is_understood
            {
                return Err(EngineError::Live(cause.clone()));
            }
        }
        if has_sent && !self.has_answered {
            return Err(EngineError::Live(format!(
                "{} never answered a request",
                self.service
            )));
        }
        Ok(())
    }

    pub fn cautions(&self) -> impl Iterator<Item = String> {
        self.endpoints.iter().filter_map(|history| {
            let (_, cause) = history.first_misfit.as_ref()?;
            Some(format!(
                "Of {} such failures, the first was that {cause}.",
                history.misfits
            ))
        })
    }
}

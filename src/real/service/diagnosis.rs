//! Decides whether errors come from a failing service, which is a result, or from wrong settings.

use std::time::{Duration, Instant};

use crate::engine::EngineError;
use crate::engine::live::Result;
use crate::engine::live::events::TransportError;
use crate::protocol::wire::DialectError;
use crate::protocol::{Body, Endpoint, Problem, Response};

/// A run is useless if one of these endpoints does not work.
const ESSENTIAL: [Endpoint; 3] = [Endpoint::Create, Endpoint::Status, Endpoint::Records];
/// How long an essential endpoint may give only errors before the run is stopped.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

#[derive(Default)]
struct History {
    has_succeeded: bool,
    /// Counts only the errors that wrong settings could cause.
    errors: u64,
    first_error: Option<(Instant, String)>,
}

/// An error from any of its methods means that the run must stop.
#[derive(Default)]
pub(super) struct Diagnosis {
    /// The origin, for messages.
    service: String,
    has_answered: bool,
    endpoints: [History; Endpoint::ALL.len()],
}

/// What a request is called in a message.
fn describe(endpoint: Endpoint) -> &'static str {
    match endpoint {
        Endpoint::Create => "a job's creation",
        Endpoint::Status => "a poll",
        Endpoint::Result => "a fetch of a result",
        Endpoint::Cancel => "a cancellation",
        Endpoint::Records => "a batch",
        Endpoint::Lookup => "a lookup",
        Endpoint::Shipments | Endpoint::Background | Endpoint::Other => "a background request",
    }
}

/// What the user should check if the service rejects a request.
fn what_to_check(endpoint: Endpoint) -> &'static str {
    match endpoint {
        Endpoint::Create => "`dialect.jobs.create_path` and `create_body`",
        Endpoint::Status => {
            "`dialect.jobs.url_header`, `url_field`, `status_path` and `list_path`, or for [watch], `dialect.watch` and `target.resource_ids`"
        }
        Endpoint::Result => "`dialect.jobs.result_suffix`",
        Endpoint::Cancel => "that it takes DELETE at the status URL",
        Endpoint::Records => "`dialect.records.path`, `body` and `record`",
        Endpoint::Lookup => "`dialect.records.lookup_path` and `dialect.jobs.find_path`",
        Endpoint::Shipments | Endpoint::Background | Endpoint::Other => "`dialect.background_path`",
    }
}

impl Diagnosis {
    pub(super) fn new(service: String) -> Self {
        Self {
            service,
            ..Self::default()
        }
    }

    pub(super) fn answered(&mut self, endpoint: Endpoint, response: &Response) -> Result<()> {
        self.has_answered = true;
        let advice = match response.status {
            _ if matches!(
                response.body,
                Body::Problem(Problem::Transient | Problem::QuotaExhausted)
            ) =>
            {
                return Ok(());
            }
            200..300
                if endpoint == Endpoint::Status
                    && response.body == Body::Problem(Problem::Permanent) =>
            {
                "it has a code that `dialect.errors` calls permanent".into()
            }
            // A dialect may take any status for a job's state.
            status if matches!(status, 200..300 | 304) || !response.body.jobs().is_empty() => {
                self.endpoints[endpoint as usize].has_succeeded = true;
                return Ok(());
            }
            404 if endpoint == Endpoint::Lookup => return Ok(()),
            _ if response.is_throttled() => return Ok(()),
            300..400 => "simctl follows no redirects, so give the final URL".into(),
            401 | 403 => "check `target.headers`, which go only to the target's own origin".into(),
            400 | 404..=406 | 410 | 411 | 415 | 422 | 501 => {
                format!("check {}", what_to_check(endpoint))
            }
            _ => return Ok(()),
        };
        let status = http::StatusCode::from_u16(response.status).unwrap_or_default();
        let what = describe(endpoint);
        let cause = format!("{} answered {what} with {status}; {advice}", self.service);
        self.count_error(endpoint, cause)
    }

    /// A wrong dialect stops the run at once, because a write that succeeded would be sent again.
    pub(super) fn unreadable(&mut self, endpoint: Endpoint, why: &DialectError) -> Result<()> {
        self.has_answered = true;
        let (service, what) = (&self.service, describe(endpoint));
        let cause = format!("{service}'s answer to {what} does not fit the dialect: {why}");
        if matches!(why, DialectError::State(_) | DialectError::Unlisted { .. })
            || !self.endpoints[endpoint as usize].has_succeeded
        {
            return Err(EngineError(cause));
        }
        self.count_error(endpoint, cause)
    }

    pub(super) fn failed(&mut self, endpoint: Endpoint, error: &TransportError) -> Result<()> {
        let (service, what) = (&self.service, describe(endpoint));
        if let TransportError::Connect(error) = error
            && !self.has_answered
        {
            let message = format!("cannot reach {service}: {error}");
            return Err(EngineError(message));
        }
        let cause = format!("{what} got no answer from {service}: {error}");
        self.count_error(endpoint, cause)
    }

    fn count_error(&mut self, endpoint: Endpoint, cause: String) -> Result<()> {
        let history = &mut self.endpoints[endpoint as usize];
        history.errors += 1;
        let now = Instant::now();
        let (since, cause) = history.first_error.get_or_insert((now, cause));
        if ESSENTIAL.contains(&endpoint) && !history.has_succeeded && now - *since >= GRACE_PERIOD {
            return Err(EngineError(cause.clone()));
        }
        Ok(())
    }

    pub(super) fn check_at_end(&self, has_sent: bool) -> Result<()> {
        for (endpoint, history) in Endpoint::ALL.into_iter().zip(&self.endpoints) {
            if let Some((_, cause)) = &history.first_error
                && ESSENTIAL.contains(&endpoint)
                && !history.has_succeeded
            {
                return Err(EngineError(cause.clone()));
            }
        }
        if has_sent && !self.has_answered {
            let message = format!("{} never answered a request", self.service);
            return Err(EngineError(message));
        }
        Ok(())
    }

    pub(super) fn first_poll_error(&self) -> Option<&str> {
        let (_, cause) = self.endpoints[Endpoint::Status as usize]
            .first_error
            .as_ref()?;
        Some(cause)
    }

    pub(super) fn add_cautions(&self, cautions: &mut Vec<String>) {
        for history in &self.endpoints {
            if let Some((_, cause)) = &history.first_error {
                let count = history.errors;
                let caution = format!("Of {count} such failures, the first was that {cause}.");
                cautions.push(caution);
            }
        }
    }
}

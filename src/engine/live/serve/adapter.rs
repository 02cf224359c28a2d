//! Translates between real clients and the provider, and shows every message to the grader.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method, header};

use super::id_map::{IdMap, NamedRecords};
use super::{Served, WebhookReceiver};
use crate::engine::live::adapter::{Adapter, Admission, InboundRequest, SentRequest};
use crate::engine::live::connection::HttpResult;
use crate::engine::live::origin::Origin;
use crate::engine::live::{Result, meter, system};
use crate::engine::world::World;
use crate::ledger::grading::{Arrival, Grader};
use crate::metrics::Metric;
use crate::protocol::wire::{self, Environment, Format, HttpRequest, HttpResponse, Rejection};
use crate::protocol::{Call, Notice, Outcome, Request, Response};
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

const REPORT_PATH: &str = "/_simctl/report";
/// Writing the report blocks every other request, so its length is limited.
const MAX_CLIENTS_IN_REPORT: usize = 1_000;

pub(super) struct Pending {
    request: Request,
    arrival: Arrival,
    records: NamedRecords,
    /// The Host header, if the answer needs it for an absolute URL.
    host: Option<Authority>,
}

pub(super) struct ServeAdapter<'a> {
    scenario: &'a Scenario,
    format: Format,
    calendar: Calendar,
    address: String,
    client_header: HeaderName,
    receiver: Option<WebhookReceiver>,
    run_prefix: String,
    ids: IdMap,
    grader: Grader,
    bytes_up: u64,
    bytes_down: u64,
    rejections: ErrorCount,
    failed_deliveries: ErrorCount,
    failed_accepts: ErrorCount,
}

/// How often something went wrong, and the first cause.
#[derive(Default)]
struct ErrorCount {
    count: u64,
    first: String,
}

impl ErrorCount {
    fn add(&mut self, cause: impl ToString) {
        if self.count == 0 {
            self.first = cause.to_string();
        }
        self.count += 1;
    }

    fn caution(&self, what: &str) -> Option<String> {
        let Self { count, first } = self;
        (*count > 0).then(|| format!("{what}: {count}. The first: {first}."))
    }
}

impl<'a> ServeAdapter<'a> {
    pub(super) fn new(
        scenario: &'a Scenario,
        calendar: Calendar,
        address: SocketAddr,
        receiver: Option<WebhookReceiver>,
    ) -> Self {
        let client_header = scenario.serve.client_header.parse();
        Self {
            scenario,
            format: scenario.format(),
            calendar,
            address: address.to_string(),
            client_header: client_header.expect("it is checked at load"),
            receiver,
            run_prefix: system::new_run_prefix(),
            ids: IdMap::new(scenario),
            grader: Grader::new(calendar),
            bytes_up: 0,
            bytes_down: 0,
            rejections: ErrorCount::default(),
            failed_deliveries: ErrorCount::default(),
            failed_accepts: ErrorCount::default(),
        }
    }

    /// Adds the grades to what the provider measured.
    pub(super) fn grade(&self, world: &mut World, now: Time) -> Served {
        let mut measurement = world.measure(now);
        let published_at = |job| world.job_published_at(job);
        let mut clients = Vec::new();
        for (client, grade) in self.grader.grade(&mut measurement, published_at) {
            clients.push((self.ids.client_name(client), grade));
        }
        let measures = &mut measurement.measures;
        meter::replace_bytes(self.bytes_up, self.bytes_down, self.scenario, measures);
        let evictions = self.ids.evictions();
        measures.set(Metric::Evictions, evictions);
        measures.sort();
        let cautions = &mut measurement.cautions;
        if evictions > 0 {
            cautions.push(format!(
                "{evictions} clients, jobs, keys or records were forgotten to bound memory, so \
                 repeats of them went unnoticed. Raise `serve.remember`."
            ));
        }
        let rejected = "Requests that fit no endpoint, and are in no figure";
        let undelivered = "Webhooks that got no answer";
        let unaccepted = "Times that this machine could not accept a connection";
        cautions.extend(self.rejections.caution(rejected));
        cautions.extend(self.failed_deliveries.caution(undelivered));
        cautions.extend(self.failed_accepts.caution(unaccepted));
        Served {
            measurement,
            clients,
        }
    }

    fn report(&self, world: &mut World, now: Time, method: &Method) -> HttpResponse {
        if method != Method::GET {
            return Rejection::wrong_method("GET", "the report takes GET").encode();
        }
        let served = self.grade(world, now);
        let mut measures = served.measurement.measures;
        for (client, grade) in served.clients.iter().take(MAX_CLIENTS_IN_REPORT) {
            for (metric, value) in grade.values() {
                let name = format!("clients.{client}.{}", metric.name());
                measures.0.insert(name, value);
            }
        }
        let body = serde_json::to_vec(&measures).expect("it is plain data");
        let answer = http::Response::builder()
            .header(header::CONTENT_TYPE, wire::JSON)
            .header(header::CACHE_CONTROL, "no-store");
        answer.body(body.into()).expect("the headers are valid")
    }
}

impl Adapter for ServeAdapter<'_> {
    type Pending = Pending;

    /// The only requests that `serve` sends are webhooks.
    fn encode_request(&mut self, sent: &SentRequest) -> (Arc<Origin>, HttpRequest) {
        let receiver = self.receiver.as_ref();
        let receiver = receiver.expect("webhooks are switched off without a receiver");
        let mut env = Environment {
            host: &receiver.origin.authority,
            run_prefix: &self.run_prefix,
            calendar: self.calendar,
            now: self.calendar.date(sent.at),
            signer: Some(&receiver.signer),
            ..Environment::SIMULATED
        };
        if let Call::Webhook { notice, .. } = &sent.request.call
            && let Notice::JobFinished { reference } = **notice
        {
            self.grader.handle_announcement(reference);
            env.reference = self.ids.reference_name(reference);
        }
        let mut request = self.format.encode_request(&sent.request, &env);
        *request.uri_mut() = receiver.target.clone();
        (receiver.origin.clone(), request)
    }

    fn outcome(&mut self, _: Time, _: &SentRequest, result: HttpResult) -> Result<Outcome> {
        match result {
            Ok(answer) => Ok(Outcome::Answer(wire::read_head(&answer))),
            Err(error) => {
                self.failed_deliveries.add(&error);
                Ok(error.outcome())
            }
        }
    }

    fn admit(&mut self, world: &mut World, now: Time, inbound: InboundRequest) -> Admission<Self> {
        let request = &inbound.request;
        if request.uri().path() == REPORT_PATH {
            return Admission::Answer(self.report(world, now, request.method()));
        }
        let parsed = match self.format.read_request(request) {
            Ok(parsed) => parsed,
            Err(rejection) => {
                self.rejections.add(&rejection.detail);
                return Admission::Answer(rejection.encode());
            }
        };
        self.bytes_up += wire::request_size(request);
        let headers = request.headers();
        let name = headers.get(&self.client_header).map(HeaderValue::as_bytes);
        let name = name.filter(|name| !name.is_empty());
        let client = self.ids.client(name, inbound.peer.ip());
        let (call, records) = self.ids.call(parsed, request.body(), |record| {
            world.forget_record(record);
            self.grader.forget_record(record);
        });
        let mut host = None;
        if self.scenario.dialect.jobs.absolute_url {
            host = wire::header_text(headers, &header::HOST).and_then(|host| host.parse().ok());
        }
        let request = Request { client, call };
        self.grader.handle_request(&request, inbound.arrival);
        let pending = Pending {
            request: request.clone(),
            arrival: inbound.arrival,
            records,
            host,
        };
        Admission::Admit(request, pending)
    }

    fn answer(&mut self, _: Time, pending: &Pending, response: &Response) -> HttpResponse {
        let (request, host) = (&pending.request, pending.host.as_ref());
        self.ids.handle_response(&request.call, response);
        self.grader.handle_effect(request, response);
        let env = Environment {
            host: host.map_or(&self.address, Authority::as_str),
            calendar: self.calendar,
            records: &pending.records,
            ..Environment::SIMULATED
        };
        self.format.encode_response(response, &env)
    }

    fn delivered(&mut self, world: &World, now: Time, to: Pending, response: &Response, size: u64) {
        let published_at = |job| world.job_published_at(job);
        self.grader
            .handle_answer(now, &to.request, to.arrival, response, published_at);
        self.bytes_down += size;
    }

    fn survives_failed_accept(&mut self, error: &io::Error) -> bool {
        self.failed_accepts.add(error);
        true
    }
}

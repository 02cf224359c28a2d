//! Stands between real clients and the provider, and shows the grader what passes.

use std::io;

use bytes::Bytes;
use http::uri::Authority;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};

use super::names::Names;
use super::{Receiver, Served};
use crate::engine::EngineError;
use crate::engine::live::edge::{Admission, Dispatch, Edge};
use crate::engine::live::lane::Failure;
use crate::engine::live::listener::Received;
use crate::engine::live::pool::Sent;
use crate::engine::live::{machine, replace_bytes};
use crate::engine::world::World;
use crate::ledger::grading::{Arrival, Grader};
use crate::metrics::Metric;
use crate::protocol::wire::{Context, Format, JSON, Rejection, header_text, read_head, reason};
use crate::protocol::{Call, Notice, Outcome, RecordId, Request, Response};
use crate::scenario::Scenario;
use crate::time::{Calendar, Time};

const REPORT_PATH: &str = "/_simctl/report";
/// Writing the report holds up every other request.
const CLIENTS_IN_REPORT: usize = 1_000;

pub(super) struct Note {
    request: Request,
    arrival: Arrival,
    records: Vec<(RecordId, String)>,
    /// Kept only if the answer spells it.
    host: Option<Authority>,
}

pub(super) struct Host<'a> {
    scenario: &'a Scenario,
    format: Format,
    calendar: Calendar,
    address: String,
    client_header: HeaderName,
    receiver: Option<Receiver>,
    run: String,
    names: Names,
    grader: Grader,
    bytes_up: u64,
    bytes_down: u64,
    rejections: Trouble,
    failed_deliveries: Trouble,
    failed_accepts: Trouble,
}

/// How often something went wrong, and why it first did.
#[derive(Default)]
struct Trouble(Option<(u64, String)>);

impl Trouble {
    fn note(&mut self, cause: impl ToString) {
        self.0.get_or_insert_with(|| (0, cause.to_string())).0 += 1;
    }

    fn caution(&self, what: &str) -> Option<String> {
        self.0
            .as_ref()
            .map(|(count, cause)| format!("{what}: {count}. The first: {cause}."))
    }
}

impl<'a> Host<'a> {
    pub fn new(
        scenario: &'a Scenario,
        calendar: Calendar,
        address: String,
        receiver: Option<Receiver>,
    ) -> Self {
        Self {
            scenario,
            format: scenario.format(),
            calendar,
            address,
            client_header: scenario
                .serve
                .client_header
                .parse()
                .expect("it is checked at load"),
            receiver,
            run: machine::new_run_prefix(),
            names: Names::new(scenario),
            grader: Grader::new(calendar),
            bytes_up: 0,
            bytes_down: 0,
            rejections: Trouble::default(),
            failed_deliveries: Trouble::default(),
            failed_accepts: Trouble::default(),
        }
    }

    /// Adds the grades to what the provider measured.
    pub fn grade(&self, world: &mut World, now: Time) -> Served {
        let mut measurement = world.measure(now);
        let grades = self
            .grader
            .grade(&mut measurement, |job| world.job_published_at(job));
        replace_bytes(
            &mut measurement,
            self.scenario,
            self.bytes_up,
            self.bytes_down,
        );
        let evictions = self.names.evictions();
        measurement.measures.set(Metric::Evictions, evictions);
        measurement.measures.sort();
        let cautions = [
            (evictions > 0).then(|| {
                format!(
                    "{evictions} clients, jobs, keys or records were forgotten to bound memory, so \
                     repeats of them went unnoticed. Raise `serve.remember`."
                )
            }),
            self.rejections
                .caution("Requests that fit no endpoint, and are in no figure"),
            self.failed_deliveries
                .caution("Webhooks that got no answer"),
            self.failed_accepts
                .caution("Times that this machine could not accept a connection"),
        ];
        measurement.cautions.extend(cautions.into_iter().flatten());
        let clients = grades
            .into_iter()
            .map(|(client, grade)| (self.names.client_name(client), grade));
        Served {
            measurement,
            clients: clients.collect(),
        }
    }

    fn report(&self, world: &mut World, now: Time, method: &Method) -> http::Response<Bytes> {
        if method != Method::GET {
            let rejection = Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "the report takes GET");
            return Rejection {
                allow: Some("GET"),
                ..rejection
            }
            .encode();
        }
        let served = self.grade(world, now);
        let mut flat = served.measurement.measures;
        for (client, grade) in served.clients.iter().take(CLIENTS_IN_REPORT) {
            flat.0.extend(
                grade
                    .values()
                    .map(|(metric, value)| (format!("clients.{client}.{}", metric.name()), value)),
            );
        }
        let mut answer =
            http::Response::new(serde_json::to_vec(&flat).expect("it is plain data").into());
        answer
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
        answer
            .headers_mut()
            .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        answer
    }
}

/// Of a message's headers and body.
fn size(headers: &HeaderMap, body: &Bytes) -> usize {
    let lines = headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len() + ": \r\n".len());
    lines.sum::<usize>() + "\r\n".len() + body.len()
}

impl Edge for Host<'_> {
    type Note = Note;

    fn dispatch(&mut self, sent: &Sent) -> Dispatch {
        let receiver = self
            .receiver
            .as_ref()
            .expect("webhooks are switched off without a receiver");
        let reference = match &sent.request.call {
            Call::Webhook { notice, .. } => match **notice {
                Notice::JobFinished { reference } => {
                    self.grader.handle_announcement(reference);
                    self.names.reference_name(reference)
                }
                Notice::Shipment(_) => None,
            },
            _ => None,
        };
        let context = Context {
            host: &receiver.origin.authority,
            run: &self.run,
            calendar: self.calendar,
            now: self.calendar.date(sent.at),
            signer: Some(&receiver.signer),
            records: &[],
            reference,
        };
        let mut request = self.format.encode_request(&sent.request, &context);
        *request.uri_mut() = receiver.target.clone();
        (receiver.origin.clone(), request)
    }

    fn read_outcome(
        &mut self,
        _: Time,
        _: &Sent,
        ended: Result<http::Response<Bytes>, Failure>,
    ) -> Result<Outcome, EngineError> {
        Ok(match ended {
            Ok(answer) => Outcome::Answer(read_head(&answer)),
            Err(failure) => {
                self.failed_deliveries.note(&failure);
                failure.outcome()
            }
        })
    }

    fn admit(&mut self, world: &mut World, now: Time, received: Received) -> Admission<Note> {
        let Received {
            request,
            peer,
            arrival,
        } = received;
        let (method, headers) = (request.method(), request.headers());
        if request.uri().path() == REPORT_PATH {
            return Admission::Answer(self.report(world, now, method));
        }
        let asked = match self.format.read_request(&request) {
            Ok(asked) => asked,
            Err(rejection) => {
                self.rejections.note(&rejection.detail);
                return Admission::Answer(rejection.encode());
            }
        };
        let target = request
            .uri()
            .path_and_query()
            .map_or(0, |target| target.as_str().len());
        self.bytes_up += (method.as_str().len()
            + target
            + "  HTTP/1.1\r\n".len()
            + size(headers, request.body())) as u64;
        let name = headers
            .get(&self.client_header)
            .map(HeaderValue::as_bytes)
            .filter(|name| !name.is_empty());
        let client = self.names.client(name, peer.ip());
        let (call, records) = self.names.call(asked, request.body(), |record| {
            world.forget_record(record);
            self.grader.forget_record(record);
        });
        let host = (header_text(headers, &header::HOST)
            .filter(|_| self.scenario.dialect.jobs.absolute_url))
        .and_then(|host| host.parse().ok());
        let request = Request { client, call };
        self.grader.handle_request(&request, arrival);
        Admission::Admit(
            request.clone(),
            Note {
                request,
                arrival,
                records,
                host,
            },
        )
    }

    fn answer(
        &mut self,
        world: &World,
        now: Time,
        note: Note,
        response: &Response,
        is_delivered: bool,
    ) -> http::Response<Bytes> {
        self.names.settle(&note.request.call, response);
        self.grader.handle_effect(&note.request, response);
        let context = Context {
            host: note.host.as_ref().map_or(&self.address, Authority::as_str),
            calendar: self.calendar,
            records: &note.records,
            ..Context::SIMULATED
        };
        let answer = self.format.encode_response(response, &context);
        if is_delivered {
            let published = |job| world.job_published_at(job);
            self.grader
                .handle_answer(now, &note.request, note.arrival, response, published);
            self.bytes_down += ("HTTP/1.1 200 \r\n".len()
                + reason(response.status).len()
                + size(answer.headers(), answer.body())) as u64;
        }
        answer
    }

    fn cannot_accept(&mut self, error: &io::Error) -> bool {
        self.failed_accepts.note(error);
        false
    }
}

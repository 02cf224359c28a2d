//! Joins the grades to what the provider measured, in mid-run and at the end.

use http::{Method, header};

use super::adapter::ServeAdapter;
use super::{Served, accounts};
use crate::engine::live::meter;
use crate::engine::world::World;
use crate::metrics::{Family, Metric, Value};
use crate::protocol::wire::{self, HttpResponse, Rejection};
use crate::real::grading::Grade;
use crate::time::Time;

/// Writing the report blocks every other request, so its length is limited.
const MAX_CLIENTS_IN_REPORT: usize = 1_000;

impl ServeAdapter<'_> {
    /// `is_over` is whether serving has ended.
    pub(super) fn grade(&mut self, world: &mut World, now: Time, is_over: bool) -> Served {
        let mut measurement = world.measure(now);
        let grades = self
            .grader
            .grade(is_over, &mut measurement, |job| world.job_published_at(job));
        let name_of = |client| self.ids.client_name(client).to_owned();
        let clients = grades
            .of_clients()
            .into_iter()
            .map(|(client, grade)| (name_of(client), grade));
        let clients = Vec::from_iter(clients);
        measurement.mistakes = accounts::of(
            &grades,
            &clients,
            name_of,
            &self.routing,
            self.upstream.is_some(),
        );

        let measures = &mut measurement.measures;
        let mut bytes = (self.bytes_up, self.bytes_down);
        if self.upstream.is_some() {
            // Bodies stream past, so only the sockets know their sizes.
            bytes = (self.socket_bytes.read(), self.socket_bytes.written());
            for (name, value) in &mut measures.0 {
                if Metric::named(name).is_some_and(is_about_documents) {
                    *value = Value::UNKNOWN;
                }
            }
        }
        meter::replace_bytes(bytes.0, bytes.1, self.scenario, measures);
        let evictions = self.ids.evictions() + self.grader.evictions();
        measures.set(Metric::Evictions, evictions);
        measures.sort();
        let cautions = &mut measurement.cautions;
        if evictions > 0 {
            cautions.push(format!(
                "{evictions} clients, jobs, keys, records or requests were forgotten to bound memory, \
                 so repeats of them went unnoticed. Raise `serve.remember`."
            ));
        }
        cautions.extend(self.routing.caution());
        cautions.extend(self.problems.cautions());
        let mut journal = if is_over { self.journal.take() } else { None };
        if let Some(journal) = &mut journal {
            journal.upheld = grades.upheld;
            cautions.extend(journal.stopped.clone());
        }
        Served {
            measurement,
            clients,
            journal,
        }
    }

    pub(super) fn report(&mut self, world: &mut World, now: Time, method: &Method) -> HttpResponse {
        if method != Method::GET && method != Method::HEAD {
            return Rejection::wrong_method("GET, HEAD", "the report takes GET").encode();
        }
        let served = self.grade(world, now, false);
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

/// Whether it is about jobs, records or resources, of which an upstream tells simctl nothing.
fn is_about_documents(metric: Metric) -> bool {
    let is_of_work = matches!(
        metric.family(),
        Family::Polling | Family::Jobs | Family::Ingest | Family::Watch
    );
    is_of_work && metric != Metric::Polls && !Grade::MISTAKES.contains(&metric)
}

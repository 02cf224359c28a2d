//! A served provider in this process, and a client that writes HTTP by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use crate::metrics::Metric;
use crate::real::{Served, Server};
use crate::scenario::{Scenario, Source};
use serde_json::Value;

pub use super::http::{
    Connection, Message, Mock, answer, batch, eventually, quick_jobs, raw_service, read_through,
};

pub fn scenario(text: &str) -> Arc<Scenario> {
    let plan = Source::parse("test.toml", text).and_then(|source| source.plan(&[], &[]));
    plan.unwrap_or_else(|error| panic!("{error}"))
        .strategies
        .remove(0)
        .scenario
}

pub struct Provider {
    pub url: String,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<Served>>,
}

impl Provider {
    pub fn serve(text: &str) -> Self {
        Self::start(text, None)
    }

    pub fn in_front_of(upstream: &str, text: &str) -> Self {
        Self::start(text, Some(&upstream.parse().unwrap()))
    }

    fn start(text: &str, upstream: Option<&http::Uri>) -> Self {
        let mut server =
            Server::bind(&scenario(text), ([127, 0, 0, 1], 0).into(), upstream).unwrap();
        server.keep_journal(tempfile::tempfile().unwrap());
        let (url, is_over) = (server.url(), Arc::new(AtomicBool::new(false)));
        let flag = is_over.clone();
        let thread =
            std::thread::spawn(move || server.run(|| flag.load(Ordering::Relaxed)).unwrap());
        Self {
            url,
            is_over,
            thread: Some(thread),
        }
    }

    pub fn connect(&self) -> Connection {
        Connection::to(&self.url)
    }

    pub fn report(&self) -> Value {
        self.connect().get("/_simctl/report", &[]).json()
    }

    /// The final figures.
    pub fn figures<const N: usize>(self, metrics: [Metric; N]) -> [Option<f64>; N] {
        let measures = self.stop().measurement.measures;
        metrics.map(|metric| measures.get(metric))
    }

    pub fn stop(mut self) -> Served {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

pub fn journal_text(served: Served) -> String {
    let mut bytes = Vec::new();
    served.journal.unwrap().write_to(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The lines of the journal, in the order of their requests.
pub fn journal(served: Served) -> Vec<Value> {
    let mut lines = Vec::from_iter(
        journal_text(served)
            .lines()
            .map(|line| line.parse::<Value>().unwrap()),
    );
    lines.sort_by_key(|line| line["number"].as_u64());
    lines
}

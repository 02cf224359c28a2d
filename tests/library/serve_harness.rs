//! A served provider in this process, and a client that writes HTTP by hand.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use crate::engine::live::{Served, Server};
use crate::scenario::{Scenario, Source};
use serde_json::Value;

pub use super::http::{Connection, Mock, answer, batch, eventually, quick_jobs};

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
        let server = Server::bind(&scenario(text), ([127, 0, 0, 1], 0).into()).unwrap();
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

//! `journal.jsonl`: a line for each request. It holds no body, credential, id or query value.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use serde::Serialize;
use serde_json::Value;

use super::routing::Routing;
use crate::protocol::IdSet;
use crate::real::grading::{Exchange, Visit};
use crate::time::{Calendar, Time};

/// Starts a line with a mistake that is only suspected, until the journal is finished.
const UNSETTLED: u8 = b'?';

/// What is known of a request beside its grading.
#[derive(Default)]
pub(super) struct Entry {
    /// Stands for the ids in its path.
    pub pseudonym: Option<u64>,
    /// When it was answered, or its connection ended.
    pub ended: Time,
    /// Zero if no answer arrived.
    pub status: u16,
    pub bytes_up: Option<u64>,
    pub bytes_down: Option<u64>,
    pub retry_after: Option<f64>,
    /// The keys of the faults and limits that struck it.
    pub faults: Vec<String>,
}

/// `fit` knows these names.
#[derive(Serialize)]
struct Line<'a> {
    number: u64,
    start_time: &'a str,
    client: &'a str,
    route: &'a str,
    method: &'a str,
    path: &'a str,
    status: u16,
    duration_us: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_up: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_down: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mistakes: Vec<MistakeLine<'a>>,
}

#[derive(Serialize)]
struct MistakeLine<'a> {
    metric: &'a str,
    after: Option<Evidence<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suspicion: Option<u32>,
}

#[derive(Serialize)]
struct Evidence<'a> {
    number: u64,
    time: String,
    route: &'a str,
    status: u16,
}

/// It is kept in a temporary file, so that it takes no memory.
pub(crate) struct Journal {
    file: BufWriter<File>,
    calendar: Calendar,
    bytes_left: u64,
    /// Why it ends early, if it does.
    pub(super) stopped: Option<String>,
    /// The suspicions that stood in the end.
    pub(super) upheld: IdSet,
    // These two are room to write a line in.
    text: String,
    line: Vec<u8>,
}

impl Journal {
    pub(crate) const FILE: &str = "journal.jsonl";

    pub(super) fn new(file: File, calendar: Calendar, max_bytes: u64) -> Self {
        Self {
            file: BufWriter::with_capacity(1 << 16, file),
            calendar,
            bytes_left: max_bytes,
            stopped: None,
            upheld: IdSet::default(),
            text: String::new(),
            line: Vec::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        visit: &Visit,
        entry: &Entry,
        client: &str,
        routing: &Routing<'_>,
    ) {
        if self.stopped.is_some() {
            return;
        }
        let calendar = self.calendar;
        let write_time = |at, text: &mut String| calendar.date(at).write_as_rfc3339(6, text);
        let evidence = |answer: Exchange| {
            let mut time = String::new();
            write_time(answer.at, &mut time);
            Evidence {
                number: answer.number,
                time,
                route: routing.name(answer.route),
                status: answer.status,
            }
        };
        let mistakes = visit.mistakes.iter().map(|mistake| MistakeLine {
            metric: mistake.metric.name(),
            after: mistake.evidence.map(evidence),
            suspicion: mistake.suspicion,
        });
        let route = routing.name(visit.request.route);
        let (method, mut shape) = route.split_once(' ').unwrap_or_default();
        self.text.clear();
        write_time(visit.request.at, &mut self.text);
        let time_ends = self.text.len();
        while let Some((before, opened)) = shape.split_once('{')
            && let Some((_, after)) = opened.split_once('}')
        {
            write!(
                self.text,
                "{before}0{:012x}",
                entry.pseudonym.unwrap_or(0) >> 16
            )
            .ok();
            shape = after;
        }
        self.text.push_str(shape);
        let (start_time, path) = self.text.split_at(time_ends);
        let line = Line {
            number: visit.request.number,
            start_time,
            client,
            route,
            method,
            path,
            status: entry.status,
            duration_us: (entry.ended - visit.request.at).as_nanos() / 1_000,
            bytes_up: entry.bytes_up,
            bytes_down: entry.bytes_down,
            retry_after: entry.retry_after,
            fault: (!entry.faults.is_empty()).then(|| entry.faults.join(", ")),
            mistakes: mistakes.collect(),
        };
        self.line.clear();
        if line
            .mistakes
            .iter()
            .any(|mistake| mistake.suspicion.is_some())
        {
            self.line.push(UNSETTLED);
        }
        serde_json::to_writer(&mut self.line, &line).expect("it is plain data");
        self.line.push(b'\n');
        match self.bytes_left.checked_sub(self.line.len() as u64) {
            Some(left) => self.bytes_left = left,
            None => return self.stop(visit, "it reached `serve.max_journal`".into()),
        }
        if let Err(error) = self.file.write_all(&self.line) {
            self.stop(visit, error.to_string());
        }
    }

    fn stop(&mut self, visit: &Visit, cause: String) {
        let number = visit.request.number;
        self.stopped = Some(format!(
            "The journal ends at about request {number}: {cause}. The figures cover every request."
        ));
    }

    /// Writes it out, without the suspected mistakes that did not stand.
    pub(crate) fn write_to(self, out: &mut dyn Write) -> io::Result<()> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        let (mut file, mut line) = (BufReader::with_capacity(1 << 16, file), Vec::new());
        while file.read_until(b'\n', &mut line)? > 0 {
            if let Some(unsettled) = line.strip_prefix(&[UNSETTLED]) {
                writeln!(
                    out,
                    "{}",
                    settle(serde_json::from_slice(unsettled)?, &self.upheld)
                )?;
            } else {
                out.write_all(&line)?;
            }
            line.clear();
        }
        Ok(())
    }
}

fn settle(mut line: Value, upheld: &IdSet) -> Value {
    if let Value::Object(fields) = &mut line
        && let Some(Value::Array(mut mistakes)) = fields.shift_remove("mistakes")
    {
        mistakes.retain_mut(|mistake| {
            let suspicion = mistake
                .as_object_mut()
                .and_then(|fields| fields.shift_remove("suspicion"));
            suspicion
                .and_then(|id| id.as_u64())
                .is_none_or(|id| upheld.contains(id as u32))
        });
        if !mistakes.is_empty() {
            fields.insert("mistakes".into(), mistakes.into());
        }
    }
    line
}

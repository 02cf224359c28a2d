//! The log's requests on the chosen routes, in order of time.

use std::io;

use super::FitError;
use super::route_counts::{Merged, RouteCounts};
use super::routes::{Role, RouteOptions, RouteTable, RouteUse};
use super::store::{Packed, Store};
use crate::logs::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Success,
    NotModified,
    Refused,
    ServerError,
    /// No answer, or one that says that the request was wrong.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    /// When it was answered, in seconds from the first answer in the log.
    pub at: f64,
    pub role: Role,
    /// Tells one job from another.
    pub id: u64,
    pub status: u16,
    pub latency: Option<f64>,
    pub bytes_down: Option<f64>,
    pub bytes_up: Option<f64>,
    pub retry_after: Option<f64>,
}

impl Request {
    pub(super) fn answer(&self) -> Answer {
        match self.status {
            304 => Answer::NotModified,
            200..400 => Answer::Success,
            429 => Answer::Refused,
            403 if self.retry_after.is_some() => Answer::Refused,
            500.. => Answer::ServerError,
            _ => Answer::Other,
        }
    }

    pub(super) fn is_served(&self) -> bool {
        matches!(self.answer(), Answer::Success | Answer::NotModified)
    }
}

pub(super) struct Requests {
    store: Store,
    /// These two go by the number of the route.
    merged: Vec<Merged>,
    roles: Vec<Option<Role>>,
    /// In nanoseconds since 1970.
    pub first: u64,
    /// Seconds from the first answer to the last.
    pub span: f64,
    /// How finely the log gives its times, in seconds.
    pub resolution: f64,
    pub has_jobs: bool,
    /// Whether the sizes of answers include their headers.
    pub counts_headers: bool,
}

impl Requests {
    pub(super) fn each(&self, mut visit: impl FnMut(&Request)) -> io::Result<()> {
        self.store.each(|[at, id, kind, times, sizes]: Packed| {
            let Merged { route, customer } = self.merged[(kind >> 16) as usize];
            let Some(role) = self.roles[route] else {
                return;
            };
            let ([latency, retry_after], [bytes_down, bytes_up]) = (unpack(times), unpack(sizes));
            let at = (at - self.first) as f64 / 1e9;
            visit(&Request {
                at,
                role,
                id: id ^ customer,
                status: kind as u16,
                latency,
                bytes_down,
                bytes_up,
                retry_after,
            });
        })
    }
}

/// Two figures in one word. One that is not known is kept as NaN.
fn pack(figures: [Option<f64>; 2]) -> u64 {
    let [high, low] =
        figures.map(|figure| u64::from((figure.unwrap_or(f64::NAN) as f32).to_bits()));
    high << 32 | low
}

fn unpack(word: u64) -> [Option<f64>; 2] {
    [word >> 32, word].map(|bits| {
        Some(f64::from(f32::from_bits(bits as u32))).filter(|figure| figure.is_finite())
    })
}

/// Takes a log's entries as they come, in any order.
pub(super) struct Loader<'a> {
    routes: RouteTable<'a>,
    store: Store,
    first: u64,
    last: u64,
    has_fractions: bool,
    counts_headers: bool,
    error: Option<io::Error>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(options: &'a RouteOptions) -> Self {
        Self {
            routes: RouteTable {
                options,
                counts: RouteCounts::new(options.all()),
            },
            store: Store::default(),
            first: u64::MAX,
            last: 0,
            has_fractions: false,
            counts_headers: false,
            error: None,
        }
    }

    pub(super) fn add(&mut self, entry: &Entry<'_>) {
        /// No request takes a day, so a larger figure is something else.
        const MAX_LATENCY: f64 = 86_400.0;
        let latency = entry.latency.filter(|latency| *latency < MAX_LATENCY);
        let mut at = entry.time.0.max(0) as u64;
        if entry.is_timed_at_start {
            at += (latency.unwrap_or(0.0) * 1e9) as u64;
        }
        self.first = self.first.min(at);
        self.last = self.last.max(at);
        self.has_fractions |= !entry.time.is_whole_second();
        self.counts_headers |= entry.counts_headers;
        let (route, id) = self.routes.counts.add(entry);
        let sizes = [entry.bytes_down, entry.bytes_up].map(|bytes| bytes.map(|bytes| bytes as f64));
        let packed = [
            at,
            id,
            (route as u64) << 16 | u64::from(entry.status),
            pack([latency, entry.retry_after]),
            pack(sizes),
        ];
        if self.error.is_none() {
            self.error = self.store.push(packed).err();
        }
    }

    pub(super) fn finish(mut self) -> Result<(Requests, Vec<RouteUse>), FitError> {
        if let Some(error) = self.error {
            return Err(error.into());
        }
        let merged = self.routes.counts.merge_customers();
        let roles = self.routes.choose().map_err(FitError::Input)?;
        let span = (self.last - self.first) as f64 / 1e9;
        if span > 360.0 * 86_400.0 {
            return Err(FitError::Input("the log's times span over 360 days, which is more than a scenario can; keep only the part to fit".into()));
        }
        self.store.sort();
        let uses = self.routes.uses(&roles);
        let requests = Requests {
            store: self.store,
            has_jobs: roles.contains(&Some(Role::Poll)),
            merged,
            roles,
            first: self.first,
            span,
            resolution: if self.has_fractions { 0.001 } else { 1.0 },
            counts_headers: self.counts_headers,
        };
        Ok((requests, uses))
    }
}

//! Finds which routes create jobs, poll them and fetch their results, by their shapes and counts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::logs::{Entry, Pattern, Route};

/// A scanner can make any number of shapes. Those beyond this many count as one.
const MAX_ROUTES: usize = 20_000;
/// A route keeps its smallest hashes of ids, which give their number to within about 6%.
const IDS_KEPT: usize = 256;
const OTHER: &str = "all others";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    Create,
    Poll,
    Result,
    /// A write that starts no job.
    Write,
}

/// The routes that the user names.
#[derive(Debug, Default)]
pub(crate) struct RouteOptions {
    pub create: Option<Pattern>,
    pub status: Option<Pattern>,
    pub result: Option<Pattern>,
}

impl RouteOptions {
    /// The result comes before the status, whose id might match its last word.
    fn all(&self) -> impl Iterator<Item = &Pattern> {
        [&self.create, &self.result, &self.status]
            .into_iter()
            .flatten()
    }
}

/// A route as the report lists it.
#[derive(Clone, Debug)]
pub(crate) struct RouteUse {
    pub shape: String,
    pub requests: u64,
    /// `None` if it was left out.
    pub role: Option<Role>,
}

#[derive(Default)]
struct Counts {
    requests: u64,
    successes: u64,
    /// Answers with status 202, which says that work goes on.
    accepted: u64,
    smallest_ids: BTreeSet<u64>,
}

impl Counts {
    fn distinct_ids(&self) -> f64 {
        match self.smallest_ids.last() {
            Some(largest) if self.smallest_ids.len() == IDS_KEPT => {
                (IDS_KEPT - 1) as f64 * (u64::MAX as f64 / *largest as f64)
            }
            _ => self.smallest_ids.len() as f64,
        }
    }
}

pub(super) struct RouteTable<'a> {
    options: &'a RouteOptions,
    routes: IndexMap<String, Counts>,
    latest: Route,
}

fn is_write(shape: &str) -> bool {
    ["POST ", "PUT ", "PATCH "]
        .iter()
        .any(|method| shape.starts_with(method))
}

fn path_of(shape: &str) -> &str {
    shape.split_once(' ').map_or("", |(_, path)| path)
}

impl<'a> RouteTable<'a> {
    pub(super) fn new(options: &'a RouteOptions) -> Self {
        Self {
            options,
            routes: IndexMap::from([(OTHER.into(), Counts::default())]),
            latest: Route::default(),
        }
    }

    /// Returns the number of the entry's route, and the hash of its id.
    pub(super) fn add(&mut self, entry: &Entry<'_>) -> (usize, u64) {
        match self
            .options
            .all()
            .find_map(|pattern| pattern.route_of(entry.method, entry.target))
        {
            Some(route) => self.latest = route,
            None => self.latest.set(entry.method, entry.target),
        }
        let is_success = (200..400).contains(&entry.status);
        let number = match self.routes.get_index_of(&self.latest.shape) {
            Some(number) => number,
            // What is only ever not found, as a scanner's guesses are, must not fill the table.
            None if self.routes.len() >= MAX_ROUTES || entry.status == 404 => 0,
            None => {
                self.routes
                    .insert_full(self.latest.shape.clone(), Counts::default())
                    .0
            }
        };
        let counts = &mut self.routes[number];
        counts.requests += 1;
        counts.successes += u64::from(is_success);
        counts.accepted += u64::from(entry.status == 202);
        if let Some(id) = self.latest.id
            && is_success
            && (counts.smallest_ids.len() < IDS_KEPT || counts.smallest_ids.last() > Some(&id))
            && counts.smallest_ids.insert(id)
            && counts.smallest_ids.len() > IDS_KEPT
        {
            counts.smallest_ids.pop_last();
        }
        (number, self.latest.id.unwrap_or(0))
    }

    fn shape(&self, route: usize) -> &str {
        self.routes
            .get_index(route)
            .map_or(OTHER, |(shape, _)| shape)
    }

    /// The route that an option names, or else each that passes the test.
    fn candidates(
        &self,
        stated: &Option<Pattern>,
        test: impl Fn(&str) -> bool,
    ) -> Result<Vec<usize>, String> {
        let Some(pattern) = stated else {
            return Ok(Vec::from_iter((1..self.routes.len()).filter(|route| {
                test(self.shape(*route)) && self.routes[*route].successes > 0
            })));
        };
        let route = self.routes.get_index_of(&pattern.text);
        route.map(|route| vec![route]).ok_or_else(|| {
            format!(
                "no request in the log is to {}; {}",
                pattern.text,
                self.busiest()
            )
        })
    }

    fn busiest(&self) -> String {
        let listed = self.uses(&vec![None; self.routes.len()]);
        let shapes = Vec::from_iter(
            listed
                .into_iter()
                .map(|route| format!("{} ({})", route.shape, route.requests)),
        );
        format!("its routes are {}", shapes.join(", "))
    }

    /// The role of each route, by its number.
    pub(super) fn choose(&self) -> Result<Vec<Option<Role>>, String> {
        if self.routes.values().all(|counts| counts.requests == 0) {
            return Err("the log has no requests".into());
        }
        let options = self.options;
        let is_read_by_id = |shape: &str| shape.starts_with("GET ") && shape.contains("{id}");
        let writes = self.candidates(&options.create, is_write)?;
        let reads = self.candidates(&options.status, is_read_by_id)?;
        if options
            .status
            .as_ref()
            .is_some_and(|status| !status.text.contains('{'))
        {
            return Err(
                "--status needs a place for the job's id, like \"GET /v1/exports/{id}\"".into(),
            );
        }
        let mut roles = vec![None; self.routes.len()];
        let pairs = writes
            .iter()
            .flat_map(|write| reads.iter().map(move |read| (*write, *read)));
        let pairs = Vec::from_iter(pairs.filter(|(write, read)| {
            (options.create.is_some() && options.status.is_some())
                || self.could_be_jobs(*write, *read)
        }));
        let rank = |&(write, read): &(usize, usize)| {
            let is_under_it = path_of(self.shape(read)).starts_with(path_of(self.shape(write)));
            let writes = &self.routes[write];
            (
                self.routes[read].requests,
                is_under_it,
                2 * writes.accepted > writes.successes,
            )
        };
        if let Some(&(create, status)) = pairs.iter().max_by_key(|pair| rank(pair)) {
            let is_rival = |other: &(usize, usize)| {
                other.0 != create && rank(other) == rank(&(create, status))
            };
            if pairs.iter().any(is_rival) {
                return Err(format!(
                    "several routes could be the one that creates the jobs; name it with --create, as {}",
                    self.busiest()
                ));
            }
            let mut results = self.candidates(&options.result, is_read_by_id)?.into_iter();
            if let Some(result) = results.find(|read| {
                *read != status && (options.result.is_some() || self.is_result_of(*read, status))
            }) {
                roles[result] = Some(Role::Result);
            }
            roles[create] = Some(Role::Create);
            roles[status] = Some(Role::Poll);
        } else if options.status.is_some() {
            return Err(format!(
                "no route creates about as many jobs as were polled; name it with --create, as {}",
                self.busiest()
            ));
        } else if writes.is_empty() {
            return Err(format!(
                "the log has no writes, so it shows neither jobs nor ingest; {}. To replay its times, use it as an arrivals `trace`",
                self.busiest()
            ));
        } else {
            for write in writes {
                roles[write] = Some(Role::Write);
            }
        }
        Ok(roles)
    }

    /// About one id is read for each write, and either again and again or after a 202.
    fn could_be_jobs(&self, write: usize, read: usize) -> bool {
        let (writes, reads) = (&self.routes[write], &self.routes[read]);
        let ids = reads.distinct_ids();
        let is_polled = reads.successes as f64 >= 1.25 * ids
            || 2 * writes.accepted > writes.successes
            || self.options.status.is_some();
        is_polled && (0.5..=3.0).contains(&(ids / writes.successes as f64))
    }

    /// Most of the same ids are read there, once each.
    fn is_result_of(&self, read: usize, status: usize) -> bool {
        let (own, polled) = (&self.routes[read], &self.routes[status]);
        let shared = own.smallest_ids.intersection(&polled.smallest_ids).count();
        2 * shared > polled.smallest_ids.len() && (own.successes as f64) < 1.3 * own.distinct_ids()
    }

    /// The chosen routes and the busiest others. A rare route's words could be ids, so they are not shown.
    pub(super) fn uses(&self, roles: &[Option<Role>]) -> Vec<RouteUse> {
        const MAX_LISTED: usize = 12;
        let total: u64 = self.routes.values().map(|counts| counts.requests).sum();
        let mut order = Vec::from_iter(1..self.routes.len());
        order.sort_by_key(|route| {
            (
                roles[*route].is_none(),
                roles[*route],
                Reverse(self.routes[*route].requests),
            )
        });
        let mut uses: IndexMap<(String, Option<Role>), u64> = IndexMap::new();
        for route in order.into_iter().chain([0]) {
            let (shape, requests, role) =
                (self.shape(route), self.routes[route].requests, roles[route]);
            let is_common = requests >= 3 && requests * 100 >= total && uses.len() < MAX_LISTED;
            let shown = match role {
                _ if self.options.all().any(|stated| stated.text == shape) => shape.to_owned(),
                Some(Role::Create | Role::Poll | Role::Result) => Route::masked(shape, true),
                _ if is_common && route > 0 => Route::masked(shape, false),
                _ => OTHER.into(),
            };
            *uses.entry((shown, role)).or_default() += requests;
        }
        uses.retain(|_, requests| *requests > 0);
        uses.into_iter()
            .map(|((shape, role), requests)| RouteUse {
                shape,
                requests,
                role,
            })
            .collect()
    }
}

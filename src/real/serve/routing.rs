//! Decides who answers each request, and gives its route a name that holds no id and no secret.

use std::sync::Arc;

use http::Method;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use crate::logs::Route;
use crate::privacy::Aliases;
use crate::protocol::wire::HttpRequest;
use crate::protocol::{Endpoint, OtherCall};
use crate::scenario::{ListedRoute, RouteKey, Scenario};

const ALL_OTHERS: &str = "- /…";
const MAX_ROUTES: usize = 1_000;
const MAX_NAME_BYTES: usize = 200;
const MAX_UNMATCHED_SHOWN: usize = 5;

pub(super) struct Routed<'a> {
    pub number: u16,
    /// A hash of the ids in its path, if it has any.
    pub ids: Option<u64>,
    pub listed: Option<&'a ListedRoute>,
    /// `None` if it is for simctl's own provider.
    pub other: Option<Arc<OtherCall>>,
}

pub(super) struct Routing<'a> {
    scenario: &'a Scenario,
    has_upstream: bool,
    endpoints: Vec<(Endpoint, RouteKey)>,
    /// By number. The first stands for all those beyond the limit.
    shapes: IndexSet<String, FxBuildHasher>,
    /// The same, as they may be shown.
    names: Vec<String>,
    aliases: Aliases,
    /// How many requests to each route fitted nothing.
    unmatched: IndexMap<u16, u64>,
    /// Room to work out a route in.
    scratch: Route,
}

impl<'a> Routing<'a> {
    pub(super) fn new(scenario: &'a Scenario, has_upstream: bool) -> Self {
        let routes = scenario.dialect.routes().into_iter();
        let endpoints =
            routes.filter_map(|(endpoint, route)| Some((endpoint, route.try_into().ok()?)));
        Self {
            scenario,
            has_upstream,
            endpoints: endpoints.collect(),
            shapes: IndexSet::from_iter([ALL_OTHERS.into()]),
            names: vec![ALL_OTHERS.into()],
            aliases: Aliases::new(scenario.stated_routes()),
            unmatched: IndexMap::new(),
            scratch: Route::default(),
        }
    }

    pub(super) fn name(&self, number: u16) -> &str {
        &self.names[usize::from(number)]
    }

    pub(super) fn route(&mut self, request: &HttpRequest) -> Routed<'a> {
        let (method, path) = (request.method().as_str(), request.uri().path());
        let mut routes = self.scenario.serve.routes.values();
        let listed = routes.find(|listed| listed.route.matches(method, path));
        match listed.and_then(|listed| listed.route.pattern.shape_of(method, path)) {
            Some(route) => self.scratch = route,
            None => self.scratch.set(
                method,
                request
                    .uri()
                    .path_and_query()
                    .map_or("/", |target| target.as_str()),
            ),
        }
        let shape = &self.scratch.shape;
        let number = match self.shapes.get_index_of(shape) {
            Some(number) => number,
            None if self.shapes.len() == MAX_ROUTES || shape.len() > MAX_NAME_BYTES => 0,
            None => {
                self.aliases.add(shape);
                self.names.push(self.aliases.show(shape));
                self.shapes.insert_full(shape.clone()).0
            }
        } as u16;
        let is_fixed =
            listed.is_some_and(|listed| listed.has_answer() || listed.route.endpoints.is_empty());
        let mut other = None;
        // CONNECT asks for a tunnel to a host of the client's choice.
        if (self.has_upstream || is_fixed) && request.method() != Method::CONNECT {
            let own = self
                .endpoints
                .iter()
                .find(|(_, route)| route.matches(method, path));
            let status = listed.and_then(|listed| listed.status).unwrap_or(200) as u16;
            other = Some(Arc::new(OtherCall {
                method: request.method().clone(),
                path: path.into(),
                endpoint: own.map_or(Endpoint::Other, |(endpoint, _)| *endpoint),
                route_number: number,
                status: (!self.has_upstream).then_some(status),
            }));
        }
        Routed {
            number,
            ids: self.scratch.id,
            listed,
            other,
        }
    }

    pub(super) fn count_unmatched(&mut self, number: u16) {
        *self.unmatched.entry(number).or_default() += 1;
    }

    pub(super) fn caution(&self) -> Option<String> {
        let mut routes = Vec::from_iter(&self.unmatched);
        routes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let shown = routes.iter().take(MAX_UNMATCHED_SHOWN);
        let mut named =
            Vec::from_iter(shown.map(|(route, count)| format!("{} ({count})", self.name(**route))));
        if routes.len() > MAX_UNMATCHED_SHOWN {
            named.push(format!(
                "and {} more routes",
                routes.len() - MAX_UNMATCHED_SHOWN
            ));
        }
        (!named.is_empty()).then(|| {
            format!(
                "These requests fit no route, got a 404 or a 405, and met no limit or fault: {}. \
             List them in `serve.routes`, or pass them on with --upstream.",
                named.join(", ")
            )
        })
    }
}

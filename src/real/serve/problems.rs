//! What went wrong in serving, apart from the clients' own mistakes.

/// How often something went wrong, and the first cause.
#[derive(Default)]
pub(super) struct ErrorCount {
    count: u64,
    first: String,
}

impl ErrorCount {
    pub(super) fn add(&mut self, cause: impl ToString) {
        if self.count == 0 {
            self.first = cause.to_string();
        }
        self.count += 1;
    }
}

#[derive(Default)]
pub(super) struct Problems {
    pub malformed: ErrorCount,
    pub overflows: ErrorCount,
    pub upstream_failures: ErrorCount,
    pub upstream_links: ErrorCount,
    pub failed_deliveries: ErrorCount,
    pub failed_accepts: ErrorCount,
}

impl Problems {
    pub(super) fn cautions(&self) -> impl Iterator<Item = String> {
        let all = [
            (
                &self.malformed,
                "Requests that could not be read, and are in no figure",
            ),
            (
                &self.overflows,
                "Requests that got a 503 to bound memory, and are in no figure",
            ),
            (
                &self.upstream_failures,
                "Requests that got a 502, since the upstream did not answer",
            ),
            (
                &self.upstream_links,
                "Answers whose Location leads straight to the upstream, where a client is neither limited nor graded",
            ),
            (&self.failed_deliveries, "Webhooks that got no answer"),
            (
                &self.failed_accepts,
                "Times that this machine could not accept a connection",
            ),
        ];
        let seen = all.into_iter().filter(|(errors, _)| errors.count > 0);
        seen.map(|(ErrorCount { count, first }, what)| {
            format!("{what}: {count}. The first: {first}.")
        })
    }
}

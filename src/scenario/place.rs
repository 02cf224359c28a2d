//! Tells the keys that simctl defines from the names that a user chose.

/// The tables whose keys are the user's own names. `*` stands for such a name.
const NAMED: [&str; 20] = [
    "faults",
    "faults.*.headers",
    "background",
    "changes",
    "thresholds",
    "tolerances",
    "uncertain",
    "prices.units",
    "provider.limits",
    "provider.limits.*.headers",
    "provider.latency_per_unit",
    "provider.records.max_units",
    "polling.groups",
    "watch.groups",
    "ingest.units",
    "ingest.estimates",
    "ingest.batch_units",
    "ingest.limiters",
    "retry.rules",
    "retry.write_rules",
];
/// These are full of bodies, headers and routes, and none of their own keys bears on another.
const FREE_FORM: [&str; 3] = ["dialect", "serve", "target"];

/// A table's dotted path, with `*` for each name that a user chose. The top of a file is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Place(String);

impl Place {
    pub(super) fn of(path: &[impl AsRef<str>]) -> Self {
        let step = |place: Self, key: &_| place.child(AsRef::as_ref(key));
        path.iter().fold(Self::default(), step)
    }

    pub(super) fn child(&self, key: &str) -> Self {
        let key = if self.has_users_names() { "*" } else { key };
        match (self.0.as_str(), key) {
            // A change's settings are written like the top of a file.
            ("changes.*", "set") => Self::default(),
            ("", _) => Self(key.into()),
            (path, _) => Self(format!("{path}.{key}")),
        }
    }

    pub(super) fn has_users_names(&self) -> bool {
        let path = self.0.as_str();
        let section = path.split('.').next().unwrap_or_default();
        let is_cost_of_endpoint = path.starts_with("provider.endpoints.") && self.key() == "units";
        NAMED.contains(&path) || FREE_FORM.contains(&section) || is_cost_of_endpoint
    }

    /// The table's own key, or `*` if the user chose it.
    pub(super) fn key(&self) -> &str {
        self.0.rsplit('.').next().unwrap_or_default()
    }

    /// Whether a value here is a distribution, which is set and replaced as a whole.
    pub(super) fn is_distribution(&self, table: &toml::Table) -> bool {
        !self.has_users_names() && table.contains_key("dist")
    }
}

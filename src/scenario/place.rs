//! A place in a scenario, found by its path, and the rules that its field declares. No key is known
//! by its bare name, since users choose names too.

use std::sync::LazyLock;

use serde_json::Value;

use super::Scenario;
use super::rule::Rule;

/// The schema of the settings, with each field's rules.
pub(super) static DECLARED: LazyLock<Value> =
    LazyLock::new(|| schemars::schema_for!(Scenario).to_value());

/// The schema of one key. It is null for a key that simctl does not know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place(&'static Value);

impl Place {
    pub(crate) fn top() -> Self {
        Self(&DECLARED)
    }

    pub(super) fn of(path: &[impl AsRef<str>]) -> Self {
        let step = |place: Self, key: &_| place.child(AsRef::as_ref(key));
        path.iter().fold(Self::top(), step)
    }

    pub(crate) fn child(self, key: &str) -> Self {
        let forms = self.forms();
        // The forms of a list include those of its items, so an index leads nowhere new.
        if key.parse::<usize>().is_ok() && forms.iter().any(|form| form.get("items").is_some()) {
            return self;
        }
        let own = forms.iter().find_map(|form| form["properties"].get(key));
        Self(own.or(self.named()).unwrap_or(&Value::Null))
    }

    /// The keys that simctl defines in this table.
    pub(crate) fn keys(self) -> impl Iterator<Item = (&'static str, Self)> {
        let tables = self.forms().into_iter();
        let keys = tables.filter_map(|form| form["properties"].as_object());
        keys.flatten()
            .map(|(key, field)| (key.as_str(), Self(field)))
    }

    pub(super) fn is_unknown(self) -> bool {
        self.0.is_null()
    }

    pub(crate) fn has(self, rule: Rule) -> bool {
        rule.is_declared_in(self.0)
    }

    /// The keys that it names in [`Rule::Replaces`].
    pub(crate) fn replaces(self) -> Vec<&'static str> {
        Rule::keys_replaced_by(self.0).collect()
    }

    /// Tells which keys of this table are made meaningless by setting `new`.
    pub(super) fn replaced_by(self, new: &str) -> impl Fn(&str) -> bool {
        let field = self.child(new);
        let named = field.replaces();
        let (stands_alone, replaces_trace) =
            (field.has(Rule::StandsAlone), field.has(Rule::ReplacesTrace));
        move |old| {
            named.contains(&old)
                || (stands_alone && old != new)
                || (replaces_trace && self.child(old).has(Rule::OfTrace))
        }
    }

    pub(crate) fn has_users_names(self) -> bool {
        self.named().is_some()
    }

    /// Whether a value here is a distribution, which is set and replaced as a whole.
    pub(super) fn is_distribution(self, table: &toml::Table) -> bool {
        table.contains_key("dist") && !self.has_users_names()
    }

    /// The schema of each entry, if this is a table of the user's own names.
    fn named(self) -> Option<&'static Value> {
        let forms = self.forms().into_iter();
        let mut entries = forms.map(|form| &form["additionalProperties"]);
        entries.find(|entry| entry.is_object() || **entry == true)
    }

    /// Each way to write it: its own schema, and those that it refers to, offers or lists.
    fn forms(self) -> Vec<&'static Value> {
        let mut forms = vec![if self.has(Rule::Settings) {
            &DECLARED
        } else {
            self.0
        }];
        let mut next = 0;
        while let Some(&form) = forms.get(next) {
            let name = form["$ref"].as_str().and_then(|at| at.rsplit('/').next());
            forms.extend(name.map(|name| &DECLARED["$defs"][name]));
            forms.extend(form["anyOf"].as_array().into_iter().flatten());
            forms.extend(form.get("items"));
            next += 1;
        }
        forms
    }
}

//! A dialect's paths and documents, compiled for writing and reading.

use http::HeaderName;
use serde_json::{Value, json};

use super::json::{Place, content_bytes, object, place_of};
use super::template::{Route, Template, with_suffix};
use crate::protocol::dialect::{JobDialect, Names, RecordDialect};
use crate::protocol::{JobState, Verdict};

pub(super) const COMPLETED_SOURCES: &str = "completedSources";
pub(super) const TOTAL_SOURCES: &str = "totalSources";

#[derive(Clone, Copy, Debug)]
pub(super) enum CreateHole {
    Reference,
    Announce,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum JobHole {
    Id,
    Url,
    Completed,
    Total,
    Updated,
    Sources,
}

#[derive(Clone, Debug)]
pub(super) struct JobShapes {
    pub status: Route,
    pub result: Route,
    pub find: Route,
    pub url_header: HeaderName,
    pub create: Template<CreateHole>,
    pub reference: Option<Place>,
    pub announce: Option<Place>,
    /// By state.
    pub documents: Vec<Template<JobHole>>,
}

impl JobShapes {
    pub fn new(dialect: &JobDialect) -> Self {
        let create: Option<Value> = dialect.create_body.parse().ok();
        let place = |name| place_of(create.as_ref()?, name);
        let mut states = dialect.states.all();
        states.sort_by_key(|(state, _)| *state as usize);
        Self {
            status: Route::new(&dialect.status_path, "{id}"),
            result: Route::new(
                &with_suffix(&dialect.status_path, &dialect.result_suffix),
                "{id}",
            ),
            find: Route::new(
                given_or(&dialect.find_path, "/jobs?reference={reference}"),
                "{reference}",
            ),
            url_header: dialect.url_header.parse().unwrap_or(http::header::LOCATION),
            create: Template::new(
                &create.as_ref().map(Value::to_string).unwrap_or_default(),
                &[
                    ("{reference}", CreateHole::Reference),
                    ("\"{announce}\"", CreateHole::Announce),
                ],
            ),
            reference: place("{reference}"),
            announce: place("{announce}"),
            documents: states
                .map(|(state, names)| job_document(dialect, state, names.first()))
                .into(),
        }
    }
}

fn job_document(dialect: &JobDialect, state: JobState, name: &Value) -> Template<JobHole> {
    let document = object([
        (dialect.id_field.as_str(), json!("{id}")),
        (&dialect.state_field, name.clone()),
        (COMPLETED_SOURCES, json!("{completed}")),
        (TOTAL_SOURCES, json!("{total}")),
        (&dialect.updated_field, json!("{updated}")),
        (
            dialect.url_field.as_deref().unwrap_or_default(),
            json!("{url}"),
        ),
        (
            if state == JobState::Partial {
                "sources"
            } else {
                ""
            },
            json!("{sources}"),
        ),
    ]);
    let holes = [
        ("{id}", JobHole::Id),
        ("{url}", JobHole::Url),
        ("{updated}", JobHole::Updated),
        ("\"{completed}\"", JobHole::Completed),
        ("\"{total}\"", JobHole::Total),
        ("\"{sources}\"", JobHole::Sources),
    ];
    Template::new(&document.to_string(), &holes)
}

#[derive(Clone, Copy, Debug)]
pub(super) enum RecordHole {
    Id,
    Data,
}

/// Which verdicts a list in an answer holds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Listing {
    Accepted,
    Rejected,
    All,
}

#[derive(Clone, Debug)]
pub(super) struct RecordShapes {
    pub lookup_path: String,
    pub batch: Template<()>,
    pub list: Place,
    pub record: Template<RecordHole>,
    pub record_with_payload: Template<RecordHole>,
    pub id: Place,
    /// The content that every record has, which is no part of its payload.
    pub constant_bytes: u64,
    pub answer: Template<Listing>,
    /// By verdict.
    pub entries: Vec<Template<()>>,
    pub stored: Template<()>,
    pub stored_entry: Template<()>,
}

impl RecordShapes {
    pub fn new(dialect: &RecordDialect) -> Self {
        let batch: Value = dialect.body.parse().unwrap_or_default();
        let record: Value = dialect.record.parse().unwrap_or_default();
        let mut with_payload = record.clone();
        if !dialect.record.contains("{data}") {
            with_payload["data"] = json!("{data}");
        }
        let record_template = |record: &Value| {
            Template::new(
                &record.to_string(),
                &[("{id}", RecordHole::Id), ("{data}", RecordHole::Data)],
            )
        };
        let one_hole = |document: Value, name| Template::new(&document.to_string(), &[(name, ())]);
        let is_one_list = dialect.accepted_field == dialect.rejected_field;
        let id = (dialect.id_field.as_str(), json!("{id}"));
        let entry = |(verdict, codes): (Verdict, &Names)| {
            let retryable = matches!(verdict, Verdict::Retryable | Verdict::QuotaExhausted);
            let fields = [
                id.clone(),
                (&dialect.code_field, codes.first().clone()),
                (&dialect.retryable_field, retryable.into()),
            ];
            let is_bare = verdict == Verdict::Accepted && !is_one_list;
            one_hole(
                object(fields.into_iter().take(if is_bare { 1 } else { 3 })),
                "{id}",
            )
        };
        let answer = object([
            (dialect.accepted_field.as_str(), json!("{accepted}")),
            (
                &dialect.rejected_field,
                json!(if is_one_list { "{all}" } else { "{rejected}" }),
            ),
        ]);
        let listings = [
            ("\"{accepted}\"", Listing::Accepted),
            ("\"{rejected}\"", Listing::Rejected),
            ("\"{all}\"", Listing::All),
        ];
        let blank = dialect
            .record
            .replace("\"{id}\"", "\"\"")
            .replace("{data}", "");
        Self {
            lookup_path: given_or(&dialect.lookup_path, "/records/lookup").into(),
            list: place_of(&batch, "{records}").unwrap_or_default(),
            batch: one_hole(batch, "\"{records}\""),
            id: place_of(&record, "{id}").unwrap_or_default(),
            constant_bytes: content_bytes(
                &blank
                    .replace("{id}", "0000000000")
                    .parse()
                    .unwrap_or_default(),
            ),
            record: record_template(&record),
            record_with_payload: record_template(&with_payload),
            answer: Template::new(&answer.to_string(), &listings),
            entries: dialect.codes.all().map(entry).into(),
            stored: one_hole(
                object([(&*dialect.stored_field, json!("{stored}"))]),
                "\"{stored}\"",
            ),
            stored_entry: one_hole(object([id.clone()]), "{id}"),
        }
    }
}

/// simctl's own provider has every endpoint, whatever the dialect says of the real one.
fn given_or<'a>(path: &'a Option<String>, default: &'a str) -> &'a str {
    path.as_deref()
        .filter(|path| !path.is_empty())
        .unwrap_or(default)
}

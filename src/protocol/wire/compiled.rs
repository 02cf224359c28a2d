//! A dialect's paths and documents, compiled for writing and reading.

use http::HeaderName;
use serde_json::{Value, json};

use super::template::{PathTemplate, Template};
use crate::protocol::dialect::{JobDialect, LOOKUP_PATH, Names, RecordDialect};
use crate::protocol::json::{content_bytes, pointer_to, set};
use crate::protocol::{JobState, Verdict, with_suffix};

pub(super) const COMPLETED_SOURCES: &str = "completedSources";
pub(super) const TOTAL_SOURCES: &str = "totalSources";

#[derive(Clone, Copy, Debug)]
pub(super) enum CreateField {
    Reference,
    Announce,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum JobField {
    Id,
    Url,
    Completed,
    Total,
    Updated,
    Sources,
}

#[derive(Clone, Debug)]
pub(super) struct CompiledJobs {
    pub status: PathTemplate,
    /// The body of a poll by POST, and the JSON pointer to the id in it.
    pub poll: Template<()>,
    pub poll_id_pointer: Option<String>,
    pub result: PathTemplate,
    pub find: PathTemplate,
    pub list: PathTemplate,
    pub list_document: Template<()>,
    pub url_header: HeaderName,
    pub create: Template<CreateField>,
    /// JSON pointers into the body of a create request, if it has these values.
    pub reference_pointer: Option<String>,
    pub announce_pointer: Option<String>,
    /// The status documents, indexed by state.
    pub documents: Vec<Template<JobField>>,
}

impl CompiledJobs {
    pub(super) fn new(dialect: &JobDialect) -> Self {
        let create: Option<Value> = dialect.create_body.parse().ok();
        let create_text = create.as_ref().map(Value::to_string).unwrap_or_default();
        let create_fields = [
            ("{reference}", CreateField::Reference),
            ("\"{announce}\"", CreateField::Announce),
        ];
        let pointer = |placeholder| pointer_to(create.as_ref()?, placeholder);
        let result_path = with_suffix(&dialect.status_path, &dialect.result_suffix);
        let find_path = path_or(&dialect.find_path, "/jobs?reference={reference}");
        let poll: Option<Value> = dialect.status_body.parse().ok();
        let poll_text = poll.as_ref().map(Value::to_string).unwrap_or_default();
        let mut states = dialect.states.all();
        states.sort_by_key(|(state, _)| *state as usize);
        let documents = states.map(|(state, names)| job_document(dialect, state, names.first()));
        Self {
            status: PathTemplate::new(&dialect.status_path, "{id}"),
            poll: Template::new(&poll_text, &[("{id}", ())]),
            poll_id_pointer: poll.and_then(|poll| pointer_to(&poll, "{id}")),
            result: PathTemplate::new(&result_path, "{id}"),
            find: PathTemplate::new(find_path, "{reference}"),
            list: PathTemplate::new(&dialect.list_path, "{ids}"),
            list_document: single_field(&object_with(&dialect.list_field, "{jobs}"), "\"{jobs}\""),
            url_header: dialect.url_header.parse().unwrap_or(http::header::LOCATION),
            create: Template::new(&create_text, &create_fields),
            reference_pointer: pointer("{reference}"),
            announce_pointer: pointer("{announce}"),
            documents: documents.into(),
        }
    }
}

fn job_document(dialect: &JobDialect, state: JobState, name: &Value) -> Template<JobField> {
    let mut document = json!({});
    set(&mut document, &dialect.id_field, "{id}");
    set(&mut document, &dialect.state_field, name.clone());
    set(&mut document, COMPLETED_SOURCES, "{completed}");
    set(&mut document, TOTAL_SOURCES, "{total}");
    set(&mut document, &dialect.updated_field, "{updated}");
    if let Some(url_field) = &dialect.url_field {
        set(&mut document, url_field, "{url}");
    }
    if state == JobState::Partial {
        set(&mut document, "sources", "{sources}");
    }
    let fields = [
        ("{id}", JobField::Id),
        ("{url}", JobField::Url),
        ("{updated}", JobField::Updated),
        ("\"{completed}\"", JobField::Completed),
        ("\"{total}\"", JobField::Total),
        ("\"{sources}\"", JobField::Sources),
    ];
    Template::new(&document.to_string(), &fields)
}

#[derive(Clone, Copy, Debug)]
pub(super) enum RecordField {
    Id,
    Data,
}

/// Which verdicts a list in an answer holds.
#[derive(Clone, Copy, Debug)]
pub(super) enum VerdictList {
    Accepted,
    Rejected,
    All,
}

#[derive(Clone, Debug)]
pub(super) struct CompiledRecords {
    pub lookup_path: String,
    pub batch: Template<()>,
    /// The JSON pointer to the list of records in a batch.
    pub list_pointer: String,
    pub record: Template<RecordField>,
    pub record_with_payload: Template<RecordField>,
    /// The JSON pointer to the id in a record.
    pub id_pointer: String,
    /// The size of the values that every record has, which do not count as payload.
    pub constant_bytes: u64,
    pub verdicts: Template<VerdictList>,
    /// The entries of those lists, indexed by verdict.
    pub verdict_entries: Vec<Template<()>>,
    pub stored: Template<()>,
    pub stored_entry: Template<()>,
}

impl CompiledRecords {
    pub(super) fn new(dialect: &RecordDialect) -> Self {
        let batch: Value = dialect.body.parse().unwrap_or_default();
        let record: Value = dialect.record.parse().unwrap_or_default();
        let mut with_payload = record.clone();
        if !dialect.record.contains("{data}") {
            with_payload["data"] = json!("{data}");
        }
        let record_fields = [("{id}", RecordField::Id), ("{data}", RecordField::Data)];
        // In NDJSON a record takes in its action and the ends of the lines.
        let compile = |record: &Value| {
            let text = match dialect.action.parse::<Value>() {
                Ok(action) => format!("{action}\n{record}\n"),
                Err(_) if dialect.is_ndjson() => format!("{record}\n"),
                Err(_) => record.to_string(),
            };
            Template::new(&text, &record_fields)
        };
        let blank = dialect.record.replace("\"{id}\"", "\"\"");
        let blank = blank.replace("{data}", "").replace("{id}", "0000000000");
        let entry = |(verdict, codes): (_, &Names)| verdict_entry(dialect, verdict, codes.first());
        let stored = object_with(&dialect.stored_field, "{stored}");
        Self {
            lookup_path: path_or(&dialect.lookup_path, LOOKUP_PATH).into(),
            batch: single_field(&batch, "\"{records}\""),
            list_pointer: pointer_to(&batch, "{records}").unwrap_or_default(),
            record: compile(&record),
            record_with_payload: compile(&with_payload),
            id_pointer: pointer_to(&record, "{id}").unwrap_or_default(),
            constant_bytes: content_bytes(&blank.parse().unwrap_or_default()),
            verdicts: verdicts_document(dialect),
            verdict_entries: dialect.codes.all().map(entry).into(),
            stored: single_field(&stored, "\"{stored}\""),
            stored_entry: single_field(&object_with(&dialect.id_field, "{id}"), "{id}"),
        }
    }
}

fn verdicts_document(dialect: &RecordDialect) -> Template<VerdictList> {
    let mut document = object_with(&dialect.accepted_field, "{accepted}");
    let has_one_list = dialect.accepted_field == dialect.rejected_field;
    let placeholder = if has_one_list { "{all}" } else { "{rejected}" };
    set(&mut document, &dialect.rejected_field, placeholder);
    let lists = [
        ("\"{accepted}\"", VerdictList::Accepted),
        ("\"{rejected}\"", VerdictList::Rejected),
        ("\"{all}\"", VerdictList::All),
    ];
    Template::new(&document.to_string(), &lists)
}

fn verdict_entry(dialect: &RecordDialect, verdict: Verdict, code: &Value) -> Template<()> {
    let mut entry = object_with(&dialect.id_field, "{id}");
    // An entry needs no code in a list that holds only accepted records.
    if verdict != Verdict::Accepted || dialect.accepted_field == dialect.rejected_field {
        let is_retryable = matches!(verdict, Verdict::Retryable | Verdict::QuotaExhausted);
        set(&mut entry, &dialect.code_field, code.clone());
        set(&mut entry, &dialect.retryable_field, is_retryable);
    }
    single_field(&entry, "{id}")
}

fn object_with(path: &str, placeholder: &str) -> Value {
    let mut object = json!({});
    set(&mut object, path, placeholder);
    object
}

fn single_field(document: &Value, placeholder: &str) -> Template<()> {
    Template::new(&document.to_string(), &[(placeholder, ())])
}

/// simctl's own provider has every endpoint, even one that the real service lacks.
fn path_or<'a>(path: &'a Option<String>, default: &'a str) -> &'a str {
    match path {
        Some(path) if !path.is_empty() => path,
        _ => default,
    }
}

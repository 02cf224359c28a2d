//! Fields of JSON documents, named by dotted paths.

use serde_json::{Map, Value};

/// The steps to a value, kept apart because a key may hold a dot.
pub type Place = Vec<String>;

pub fn at<S: AsRef<str>>(document: &Value, steps: impl IntoIterator<Item = S>) -> Option<&Value> {
    let found = steps
        .into_iter()
        .try_fold(document, |node, step| match node {
            Value::Array(items) => items.get(step.as_ref().parse::<usize>().ok()?),
            _ => node.get(step.as_ref()),
        });
    found.filter(|value| !value.is_null())
}

/// The path "." names the document itself.
fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|step| !step.is_empty())
}

pub fn field<'a>(document: &'a Value, path: &str) -> Option<&'a Value> {
    at(document, steps(path))
}

/// An object with these fields. One with an empty path is left out.
pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let mut document = Value::Object(Map::new());
    for (path, value) in fields.into_iter().filter(|(path, _)| !path.is_empty()) {
        *steps(path).fold(&mut document, |node, step| {
            if !node.is_object() {
                *node = Value::Object(Map::new());
            }
            &mut node[step]
        }) = value;
    }
    document
}

/// Where the string `placeholder` stands as a whole value.
pub fn place_of(document: &Value, placeholder: &str) -> Option<Place> {
    let under = |step: String, inner| Some([vec![step], place_of(inner, placeholder)?].concat());
    match document {
        Value::String(text) if text == placeholder => Some(Vec::new()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| under(index.to_string(), item)),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, value)| under(key.clone(), value)),
        _ => None,
    }
}

/// The length of all its values, without keys or punctuation.
pub fn content_bytes(document: &Value) -> u64 {
    match document {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(content_bytes).sum(),
        Value::Object(fields) => fields.values().map(content_bytes).sum(),
        other => other.to_string().len() as u64,
    }
}

/// `text` as it stands between the quotes of a JSON string.
pub fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

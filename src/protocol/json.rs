//! Reads and builds JSON documents. A dialect names a field by a dotted path, such as "data.state".

use serde_json::{Value, json};

/// The value at a JSON pointer (RFC 6901). A null counts as missing.
pub(crate) fn get<'a>(document: &'a Value, pointer: &str) -> Option<&'a Value> {
    document.pointer(pointer).filter(|value| !value.is_null())
}

/// The value at a dotted path, in which a number is a place in a list.
pub(crate) fn field<'a>(document: &'a Value, path: &str) -> Option<&'a Value> {
    let found = keys(path).try_fold(document, |node, key| match node {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => node.get(key),
    });
    found.filter(|value| !value.is_null())
}

/// The path "." has no keys, so it names the document itself.
fn keys(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').filter(|key| !key.is_empty())
}

fn pointer_step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Sets the value at a dotted path, and creates the objects on the way. An empty path sets nothing.
pub(crate) fn set(mut node: &mut Value, path: &str, value: impl Into<Value>) {
    if path.is_empty() {
        return;
    }
    for key in keys(path) {
        if !node.is_object() {
            *node = json!({});
        }
        node = &mut node[key];
    }
    *node = value.into();
}

/// The JSON pointer to the first string that equals `placeholder`.
pub(crate) fn pointer_to(document: &Value, placeholder: &str) -> Option<String> {
    let search = |key: &str, child| Some(pointer_step(key) + &pointer_to(child, placeholder)?);
    match document {
        Value::String(text) if text == placeholder => Some(String::new()),
        Value::Array(items) => (0..items.len()).find_map(|i| search(&i.to_string(), &items[i])),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| search(key, value)),
        _ => None,
    }
}

/// The total length of the values in a document, without keys or punctuation.
pub(crate) fn content_bytes(document: &Value) -> u64 {
    match document {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(content_bytes).sum(),
        Value::Object(fields) => fields.values().map(content_bytes).sum(),
        other => other.to_string().len() as u64,
    }
}

/// Escapes `text` for use between the quotes of a JSON string.
pub(crate) fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

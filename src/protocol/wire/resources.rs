//! The paths and documents of watched resources.

use serde_json::Value;

use super::sink::Sink;
use super::template::PathTemplate;
use crate::protocol::{Body, Dialect, ResourceView};

#[derive(Clone, Debug)]
pub(super) struct CompiledResources {
    pub path: PathTemplate,
    pub list_path: PathTemplate,
    padded_bytes: usize,
}

impl CompiledResources {
    pub(super) fn new(dialect: &Dialect, padded_bytes: u64) -> Self {
        Self {
            path: PathTemplate::new(&dialect.watch.path, "{id}"),
            list_path: PathTemplate::new(&dialect.watch.list_path, "{ids}"),
            padded_bytes: padded_bytes as usize,
        }
    }

    pub(super) fn write(&self, sink: &mut impl Sink, resource: &ResourceView) {
        let written = sink.span(|sink| {
            sink.text(r#"{"id":"#);
            sink.number(resource.id);
            sink.text(r#","version":"#);
            sink.number(resource.version);
            sink.text(if resource.has_ended {
                r#","ended":true}"#
            } else {
                r#","ended":false}"#
            });
        });
        sink.fill(b' ', self.padded_bytes.saturating_sub(written.len()));
    }

    pub(super) fn write_list(&self, sink: &mut impl Sink, resources: &[ResourceView]) {
        sink.text(r#"{"resources":"#);
        sink.list(resources.iter(), |sink, resource| {
            self.write(sink, resource)
        });
        sink.text("}");
    }
}

/// Reads what simctl's own provider wrote.
pub(super) fn read(document: &Value) -> Option<Body> {
    let read_one = |document: &Value| {
        Some(ResourceView {
            id: document["id"].as_u64()?.try_into().ok()?,
            version: document["version"].as_u64()?.try_into().ok()?,
            has_ended: document["ended"].as_bool()?,
        })
    };
    Some(match document["resources"].as_array() {
        Some(list) => Body::Resources(list.iter().map(read_one).collect::<Option<_>>()?),
        None => Body::Resource(read_one(document)?),
    })
}

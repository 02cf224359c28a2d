//! Text with placeholders, split in advance so that writing it needs no search.

use super::ids::write_handle;
use super::sink::Sink;
use crate::protocol::{Handle, without_query};

#[derive(Clone, Debug)]
pub(super) struct Template<Field> {
    /// The text around the fields, so there is one more of these than of fields.
    literals: Vec<String>,
    fields: Vec<Field>,
    literal_bytes: usize,
}

impl<Field: Copy> Template<Field> {
    pub(super) fn new(mut text: &str, placeholders: &[(&str, Field)]) -> Self {
        let mut literals = Vec::new();
        let mut fields = Vec::new();
        while let Some((start, name, field)) = placeholders
            .iter()
            .filter_map(|(name, field)| Some((text.find(name)?, name, *field)))
            .min_by_key(|(start, ..)| *start)
        {
            literals.push(text[..start].to_owned());
            fields.push(field);
            text = &text[start + name.len()..];
        }
        literals.push(text.to_owned());
        Self {
            literal_bytes: literals.iter().map(String::len).sum(),
            literals,
            fields,
        }
    }

    pub(super) fn write<S: Sink>(&self, sink: &mut S, mut fill: impl FnMut(&mut S, Field)) {
        if S::ONLY_COUNTS {
            sink.put(self.literal_bytes, |_| ());
            for field in &self.fields {
                fill(sink, *field);
            }
            return;
        }
        sink.text(&self.literals[0]);
        for (field, literal) in self.fields.iter().zip(&self.literals[1..]) {
            fill(sink, *field);
            sink.text(literal);
        }
    }
}

/// A path with one placeholder for an id.
#[derive(Clone, Debug)]
pub(super) struct PathTemplate {
    before: String,
    after: String,
    /// False for the status path of a service that takes the id in the body.
    has_id: bool,
}

impl PathTemplate {
    pub(super) fn new(text: &str, placeholder: &str) -> Self {
        let (before, after) = text.split_once(placeholder).unwrap_or((text, ""));
        Self {
            before: before.into(),
            after: after.into(),
            has_id: text.contains(placeholder),
        }
    }

    pub(super) fn write(&self, sink: &mut impl Sink, id_prefix: &str, id: Handle) {
        sink.text(&self.before);
        if self.has_id {
            sink.text(id_prefix);
            write_handle(sink, id);
        }
        sink.text(&self.after);
    }

    /// Writes the items in the placeholder's place, joined by commas.
    pub(super) fn write_list<S: Sink, T>(
        &self,
        sink: &mut S,
        items: &[T],
        write: impl Fn(&mut S, &T),
    ) {
        sink.text(&self.before);
        for (index, item) in items.iter().enumerate() {
            sink.fill(b',', usize::from(index > 0));
            write(sink, item);
        }
        sink.text(&self.after);
    }

    /// What `uri` has in the placeholder's place. Other query parameters are ignored.
    pub(super) fn capture<'a>(&self, uri: &'a http::Uri) -> Option<&'a str> {
        if !self.has_id {
            return None;
        }
        let Some((path, query)) = self.before.split_once('?') else {
            let after = without_query(&self.after);
            let found = uri.path().strip_prefix(&self.before)?.strip_suffix(after)?;
            return (!found.is_empty() && !found.contains('/')).then_some(found);
        };
        if uri.path() != path {
            return None;
        }
        let name = query.rsplit('&').next()?;
        let mut parameters = uri.query()?.split('&');
        parameters.find_map(|parameter| parameter.strip_prefix(name))
    }
}

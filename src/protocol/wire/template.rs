//! Text with placeholders, split once so that writing it searches for nothing.

use super::sink::Sink;

#[derive(Clone, Debug)]
pub(super) struct Template<Hole> {
    /// One more than there are holes.
    literals: Vec<String>,
    holes: Vec<Hole>,
    literal_bytes: usize,
}

impl<Hole: Copy> Template<Hole> {
    pub fn new(mut text: &str, placeholders: &[(&str, Hole)]) -> Self {
        let (mut literals, mut holes) = (Vec::new(), Vec::new());
        while let Some((start, name, hole)) = (placeholders.iter())
            .filter_map(|(name, hole)| Some((text.find(name)?, name, *hole)))
            .min_by_key(|(start, ..)| *start)
        {
            literals.push(text[..start].to_owned());
            holes.push(hole);
            text = &text[start + name.len()..];
        }
        literals.push(text.to_owned());
        Self {
            literal_bytes: literals.iter().map(String::len).sum(),
            literals,
            holes,
        }
    }

    #[inline]
    pub fn write<S: Sink>(&self, sink: &mut S, mut fill: impl FnMut(&mut S, Hole)) {
        if S::COUNTS {
            sink.put(self.literal_bytes, |_| ());
            return self.holes.iter().for_each(|hole| fill(sink, *hole));
        }
        sink.text(&self.literals[0]);
        for (hole, literal) in self.holes.iter().zip(&self.literals[1..]) {
            fill(sink, *hole);
            sink.text(literal);
        }
    }
}

/// A path with at most one placeholder.
#[derive(Clone, Debug)]
pub(super) struct Route {
    before: String,
    after: String,
}

impl Route {
    pub fn new(text: &str, placeholder: &str) -> Self {
        let (before, after) = text.split_once(placeholder).unwrap_or((text, ""));
        Self {
            before: before.into(),
            after: after.into(),
        }
    }

    #[inline]
    pub fn write<S: Sink>(&self, sink: &mut S, fill: impl FnOnce(&mut S)) {
        sink.text(&self.before);
        fill(sink);
        sink.text(&self.after);
    }

    /// What `uri` has in the placeholder's place. Other query parameters are ignored.
    pub fn capture<'a>(&self, uri: &'a http::Uri) -> Option<&'a str> {
        let Some((path, query)) = self.before.split_once('?') else {
            let after = without_query(&self.after);
            let found = uri.path().strip_prefix(&self.before)?.strip_suffix(after)?;
            return (!found.is_empty() && !found.contains('/')).then_some(found);
        };
        let name = query.rsplit('&').next()?;
        let mut parameters = uri.query().filter(|_| uri.path() == path)?.split('&');
        parameters.find_map(|parameter| parameter.strip_prefix(name))
    }
}

pub fn without_query(target: &str) -> &str {
    target.split_once('?').map_or(target, |(path, _)| path)
}

/// Adds `suffix` to the path, ahead of any query.
pub fn with_suffix(target: &str, suffix: &str) -> String {
    let (path, query) = target.split_at(without_query(target).len());
    let query = if suffix.contains('?') {
        query.replacen('?', "&", 1)
    } else {
        query.into()
    };
    format!("{path}{suffix}{query}")
}

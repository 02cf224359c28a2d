//! Text from a URL, a header or a body is stored or shown only if it is known to be safe.

mod aliases;
mod words;

use std::borrow::Cow;

use sha2::{Digest, Sha256};

pub(crate) use aliases::Aliases;
pub(crate) use words::{is_common, is_version};

/// Stands for text that is not shown.
pub(crate) const HIDDEN: &str = "(hidden)";

/// The text if it is common, and otherwise [`HIDDEN`].
pub(crate) fn hide_uncommon(text: &str) -> &str {
    if is_common(text) { text } else { HIDDEN }
}

/// A path or a whole URL, with only its scheme, its host and its common words left.
pub(crate) fn hide_url(url: &str) -> String {
    let (address, query) = url.split_once('?').unzip();
    let mut path = address.unwrap_or(url);
    let mut shown = String::new();
    if let Some((scheme @ ("http" | "https"), rest)) = path.split_once("://") {
        let (authority, after) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let host = authority.rsplit('@').next().unwrap_or_default();
        shown = format!("{scheme}://{host}");
        path = after;
    }
    shown += &Vec::from_iter(path.split('/').map(hide_uncommon)).join("/");
    if let Some(query) = query {
        shown += &format!("?{}", hide_parameters(query, hide_uncommon));
    }
    shown
}

/// The same for each URL or path in a line of other text.
pub(crate) fn hide_urls_in(text: &str) -> String {
    let hide = |word: &str| {
        // What comes before the first slash is nothing, a scheme or a host.
        let starts_url = |(start, _): (&str, _)| {
            start.is_empty() || (start.contains(['.', ':']) && start.contains(char::is_alphabetic))
        };
        let is_url = word.split_once('/').is_some_and(starts_url) || word.contains('?');
        if is_url {
            hide_url(word)
        } else {
            word.to_owned()
        }
    };
    let mut shown = String::new();
    let is_break = |letter: char| letter.is_whitespace() || letter == '"';
    for piece in text.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break);
        shown.extend([&hide(word), &piece[word.len()..]]);
    }
    shown
}

/// Hides only the values in the query of a path or URL. Other text is returned as it is.
pub(crate) fn hide_query(text: &str) -> Cow<'_, str> {
    match text.split_once('?') {
        Some((path, query)) if path.contains('/') && !query.is_empty() && !query.contains(' ') => {
            format!("{path}?{}", hide_parameters(query, |name| name)).into()
        }
        _ => text.into(),
    }
}

/// Placeholders such as `{id}` stay, and `show_name` decides on the names.
fn hide_parameters(query: &str, show_name: fn(&str) -> &str) -> String {
    let hide = |parameter: &str| match parameter.split_once('=') {
        Some((name, value @ ("{id}" | "{ids}" | "{reference}"))) => {
            format!("{}={value}", show_name(name))
        }
        // A token in base64 may end in "=", and is then no name.
        Some((name, value)) if !value.trim_matches('=').is_empty() => {
            format!("{}={HIDDEN}", show_name(name))
        }
        _ => HIDDEN.to_owned(),
    };
    Vec::from_iter(query.split('&').map(hide)).join("&")
}

pub(crate) fn hex(hash: Sha256) -> String {
    hash.finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_host_its_common_words_and_its_placeholders() {
        for (url, shown) in [
            (
                "https://me:pw@h:81/v1/T0/hooks",
                "https://h:81/v1/(hidden)/hooks",
            ),
            (
                "/jobs?key=k&acme={id}&dG9r==",
                "/jobs?key=(hidden)&(hidden)={id}&(hidden)",
            ),
            ("/jobs/{id}/", "/jobs/{id}/"),
        ] {
            assert_eq!(hide_url(url), shown);
            assert_eq!(hide_url(shown), shown);
        }
        assert_eq!(
            hide_urls_in("15/Jan/2027 \"GET /reset/tok\" n/a"),
            "15/Jan/2027 \"GET /reset/(hidden)\" n/a"
        );
    }
}

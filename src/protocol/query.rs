//! A URL's query often carries an API key, so its values are never shown or stored.

use std::borrow::Cow;

/// Replaces each value in the query of a path or URL, apart from placeholders such as `{id}`. Other
/// text is returned as it is.
pub(crate) fn hide_query(text: &str) -> Cow<'_, str> {
    let Some((path, query)) = text.split_once('?') else {
        return text.into();
    };
    if !path.contains('/') || path.contains(' ') || query.is_empty() {
        return text.into();
    }
    let hide = |parameter: &str| match parameter.split_once('=') {
        Some((_, "{id}" | "{ids}" | "{reference}")) => parameter.to_owned(),
        Some((name, value)) if !value.trim_matches('=').is_empty() => format!("{name}=(hidden)"),
        _ => "(hidden)".to_owned(),
    };
    let parameters: Vec<_> = query.split('&').map(hide).collect();
    format!("{path}?{}", parameters.join("&")).into()
}

//! A request's target, which is its path and its query.

pub(crate) fn without_query(target: &str) -> &str {
    target.split_once('?').map_or(target, |(path, _)| path)
}

/// Adds `suffix` to the path, ahead of any query.
pub(crate) fn with_suffix(target: &str, suffix: &str) -> String {
    let (path, query) = target.split_at(without_query(target).len());
    if suffix.contains('?') {
        return format!("{path}{suffix}{}", query.replacen('?', "&", 1));
    }
    format!("{path}{suffix}{query}")
}

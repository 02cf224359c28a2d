//! Why a trace was refused, and how to fix it.

use crate::privacy::hide_urls_in;

pub(super) type Result<T> = std::result::Result<T, TraceError>;

/// Messages leave out the file's path, because only the caller knows how the user wrote it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TraceError {
    #[error("cannot read the file: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it is not a regular file; save the trace to one, as it is read more than once")]
    NotAFile,
    #[error(
        "found no rows with a time such as 2024-03-01 09:30:00 or 1709285400; expected CSV text, \
         in UTF-8 or with a byte-order mark, or an access log, JSON Lines or HAR"
    )]
    NoRows,
    /// The content is wrong or ambiguous. The message names the cause and the fix.
    #[error("{0}")]
    Invalid(String),
}

/// Returns [`TraceError::Invalid`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::traces::TraceError::Invalid(format!($($message)+)))
    };
}
pub(super) use bail;

/// How a message names a value in the file.
pub(super) fn cite(line: u64, value: &str) -> String {
    format!("{:?} (line {line})", shorten(value))
}

/// Cuts text for a message, because a cell can be as long as the file. A URL may hold a secret.
pub(super) fn shorten(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", hide_urls_in(&text[..end])),
        None => hide_urls_in(text),
    }
}

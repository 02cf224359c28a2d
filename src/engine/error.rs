//! Why a run could not go on.

#[derive(Debug, thiserror::Error)]
pub(crate) enum EngineError {
    /// The scenario hit a cap on events or on work in flight. The text names the cause.
    #[error("{0}")]
    Runaway(String),
    /// A live run could not use the network or the machine. The text names the cause.
    #[error("{0}")]
    Live(String),
}

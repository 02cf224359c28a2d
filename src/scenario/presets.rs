//! Settings of real providers and clients, which a scenario names and overrides.

#[derive(Clone, Copy, Debug)]
pub struct Preset {
    pub name: &'static str,
    /// Plain scenario TOML.
    pub text: &'static str,
}

pub const ALL: &[Preset] = &[];

//! Settings of real providers and clients, which a scenario names and overrides.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Preset {
    pub name: &'static str,
    /// Plain scenario TOML. Its opening comment gives a summary, then its source and date.
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(Preset { name: $name, text: include_str!(concat!("../../presets/", $name, ".toml")) }),*]
    };
}

/// Providers, then clients.
pub(crate) const ALL: &[Preset] = presets![
    "17track",
    "anthropic-api",
    "azure",
    "azure-openai-api",
    "github",
    "openai-api",
    "ses-sandbox",
    "stripe",
    "stripe-sandbox",
    "anthropic",
    "azure-core",
    "botocore",
    "curl",
    "openai",
    "stripe-python",
    "urllib3"
];

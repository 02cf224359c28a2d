//! Runs the `simctl` binary in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_simctl");

/// Twenty pollers at a fixed interval, with a threshold that holds.
pub const POLLERS: &str = r#"
duration = "10m"
provider.jobs.running = { dist = "lognormal", median = "40s", p99 = "2m" }
polling = { clients = 20, wait = "fixed", interval = "2s" }
thresholds.detection_lag_max_s = { max = 5 }
"#;

/// 12,000 records waiting and 40 more a second, against 2 requests/s × 30: it drains in 600 s.
pub const BACKLOG: &str = r#"
duration = "20m"
provider.limits.account = { rate = "2/s", burst = 2 }
[ingest]
backlog = 12000
arrivals = { rate = "40/s", process = "even" }
workers = 4
batch_size = 30
"#;

/// A row of a CSV file, by column.
pub type Row = BTreeMap<String, String>;

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Starts with `scenario` in `s.toml`.
    pub fn with(scenario: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("s.toml", scenario);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn csv(&self, name: &str) -> Vec<Row> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    /// Every entry of a folder, hidden ones included, with the bytes of those that are files.
    pub fn snapshot(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entry = |entry: std::io::Result<fs::DirEntry>| {
            let entry = entry.unwrap();
            (
                entry.file_name().into_string().unwrap(),
                fs::read(entry.path()).unwrap_or_default(),
            )
        };
        fs::read_dir(self.path(folder))
            .unwrap()
            .map(entry)
            .collect()
    }

    /// `arguments` are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command.current_dir(self.0.path()).env("NO_COLOR", "1");
        command
    }

    /// Runs simctl, and insists on its exit code.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str) -> Printed {
        Printed::expecting(code, self.command(arguments).output().unwrap())
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Printed {
        self.exits(0, arguments)
    }

    /// Runs a line of `sh`, with simctl on the path.
    pub fn shell(&self, line: &str) -> Output {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line])
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("NO_COLOR", "1");
        shell.output().unwrap()
    }
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    #[track_caller]
    pub fn expecting(code: i32, output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(code), "{stdout}\n{stderr}");
        Self { stdout, stderr }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Insists on a phrase in stdout, wherever the lines break.
    #[track_caller]
    pub fn says(&self, phrase: &str) -> &Self {
        let words = Vec::from_iter(self.stdout.split_whitespace()).join(" ");
        assert!(words.contains(phrase), "no `{phrase}` in:\n{}", self.stdout);
        self
    }

    /// Insists on a phrase in stderr.
    #[track_caller]
    pub fn complains(&self, phrase: &str) -> &Self {
        assert!(
            self.stderr.contains(phrase),
            "no `{phrase}` in:\n{}",
            self.stderr
        );
        self
    }
}

/// Insists that a JSON number is within a share of what was expected.
#[track_caller]
pub fn assert_near(found: &Value, expected: f64, share: f64) {
    let is_near = found
        .as_f64()
        .is_some_and(|found| (found - expected).abs() <= expected.abs() * share);
    assert!(is_near, "{found} is not within {share} of {expected}");
}

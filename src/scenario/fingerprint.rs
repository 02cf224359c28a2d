//! Digests that show whether two machines simulated the same thing.

use std::io::BufRead;

use sha2::{Digest, Sha256};

use super::{Plan, ScenarioError, Source};
use crate::privacy::hex;

impl Plan {
    /// Covers every setting, and the version of simctl.
    pub(crate) fn fingerprint(&self) -> String {
        let mut hash = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
        for strategy in &self.strategies {
            hash.update(serde_json::json!([strategy.name, strategy.scenario.shown()]).to_string());
        }
        hex(hash)
    }
}

impl Source {
    /// Covers the contents of each trace that has been read, wherever its file lies.
    pub(crate) fn traces_fingerprint(&self) -> Result<String, ScenarioError> {
        let mut digests = Vec::new();
        for path in self.trace_paths() {
            let unreadable =
                |why| ScenarioError::plain(format!("cannot read {}: {why}", path.display()));
            let mut reader =
                std::io::BufReader::new(std::fs::File::open(&path).map_err(unreadable)?);
            let mut hash = Sha256::new();
            while let bytes @ [_, ..] = reader.fill_buf().map_err(unreadable)? {
                hash.update(bytes);
                let length = bytes.len();
                reader.consume(length);
            }
            digests.push(hex(hash));
        }
        digests.sort();
        Ok(digests.concat())
    }
}

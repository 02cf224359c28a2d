//! The JSON Schema of a scenario file, for editors.

use serde_json::Value;

use super::Scenario;

pub fn schema() -> Value {
    schemars::schema_for!(Scenario).to_value()
}

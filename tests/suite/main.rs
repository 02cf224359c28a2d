//! One test binary, because each one more is a link of the whole program.

mod architecture;
mod cli;
mod command;
mod compare;
mod field_faults;
mod fleets;
mod folders;
mod gate;
mod ingest;
mod limits;
mod live;
mod model;
mod parity;
mod plan;
mod polling;
mod presets;
mod properties;
mod published;
mod reference;
mod reports;
mod retries;
mod scenario_files;
mod serve;
mod serve_harness;
mod solve;
mod standards;
mod sweep;
mod target;
#[cfg(unix)]
mod walkthroughs;
mod webhooks;

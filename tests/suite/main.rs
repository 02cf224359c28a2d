//! One test binary, because each one more is a link of the whole program.

mod cli;
mod command;
mod compare;
mod folders;
mod gate;
mod live;
mod parity;
mod plan;
mod presets;
mod reports;
mod reports;
mod serve;
mod serve_harness;
mod solve;
mod standards;
mod sweep;
mod target;

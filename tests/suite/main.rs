//! One test binary, because each one more is a link of the whole program.

mod cli;
mod command;
mod compare;
mod folders;
mod gate;
mod plan;
mod reports;
mod solve;
mod sweep;
mod live;
mod parity;
mod presets;
mod reports;
mod serve;
mod serve_harness;
mod standards;
mod target;

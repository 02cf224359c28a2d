//! One test binary, because each one more is a link of the whole program.

mod reports;

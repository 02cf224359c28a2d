//! From runs to answers.

pub mod findings;

//! Messages as HTTP/1.1: one description gives both their bytes and their size.

use super::{Dialect, Request, Response, Rewrite};
use crate::time::Rate;

/// Everything that decides how a typed message is spelled.
#[derive(Clone, Debug)]
pub struct Format {
    pub dialect: Dialect,
    /// The header faults, in the order that [`super::Rewrites`] counts them.
    pub rewrites: Vec<Rewrite>,
    /// The name and rate of each limit, in the order that [`super::Allowance`] counts them.
    pub limits: Vec<(String, Rate)>,
    /// A status document is padded to this size.
    pub status_bytes: u64,
}

impl Format {
    pub fn new(
        dialect: Dialect,
        rewrites: Vec<Rewrite>,
        limits: Vec<(String, Rate)>,
        status_bytes: u64,
    ) -> Self {
        Self { dialect, rewrites, limits, status_bytes }
    }

    pub fn request_bytes(&self, _request: &Request) -> u64 {
        0
    }

    pub fn response_bytes(&self, _response: &Response) -> u64 {
        0
    }
}

//! The spells in which the provider answered with errors.

use std::ops::Range;

use super::routes::Role;
use super::segments;
use super::traffic::{Bin, OfRole, Traffic};

const MAX_SEGMENTS: usize = 40;

pub(super) struct Spell {
    /// In seconds.
    pub time: Range<f64>,
    pub status: u16,
    pub probability: f64,
    /// The one route that it strikes; all if `None`.
    pub role: Option<Role>,
    pub count: u64,
}

/// Refusals are spells too, unless a limit explains them.
pub(super) fn spells(traffic: &Traffic, has_limit: bool) -> Vec<Spell> {
    let mut all = Vec::new();
    if let Some(status) = traffic.commonest_status(|status| status >= 500) {
        all.extend(of_one_kind(
            traffic,
            status,
            |own| own.errors,
            |bin| bin.errors,
        ));
    }
    if traffic.refusals() > 0 && !has_limit {
        all.extend(of_one_kind(
            traffic,
            429,
            |own| own.refused,
            |bin| bin.refused,
        ));
    }
    all
}

fn of_one_kind(
    traffic: &Traffic,
    status: u16,
    of_role: fn(&OfRole) -> u64,
    of_bin: fn(&Bin) -> u32,
) -> Vec<Spell> {
    let role = traffic.only_role(of_role);
    let counts = |bin: &Bin| {
        let requests = role.map_or(bin.requests.iter().sum(), |role| {
            bin.requests[role as usize]
        });
        (f64::from(of_bin(bin)), f64::from(requests.max(of_bin(bin))))
    };
    let mut spells = Vec::new();
    for segment in segments::find(
        traffic.bins.iter().map(counts),
        segments::binomial,
        MAX_SEGMENTS,
    ) {
        // A spell is known to cover only the time in which requests came.
        let mut busy = segment
            .bins
            .clone()
            .filter(|bin| counts(&traffic.bins[*bin]).1 > 0.0);
        if let (Some(first), true) = (busy.next(), segment.count > 0.0) {
            let end = busy.next_back().unwrap_or(first) + 1;
            spells.push(Spell {
                time: first as f64 * traffic.bin_width..end as f64 * traffic.bin_width,
                status,
                probability: segment.rate(),
                role,
                count: segment.count as u64,
            });
        }
    }
    spells
}

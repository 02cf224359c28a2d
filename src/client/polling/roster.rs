//! When each poller starts, and the group and tenant that it is dealt to.

use crate::random::{Purpose, Seed};
use crate::scenario::{ArrivalTimes, Polling, Scenario};
use crate::time::Time;

/// Deals so that at every point each group is as near to its share as whole numbers allow.
struct Dealer {
    shares: Vec<f64>,
    dealt: Vec<u32>,
}

impl Dealer {
    fn deal(&mut self) -> u8 {
        let total = f64::from(self.dealt.iter().sum::<u32>() + 1);
        let owed = |group: &usize| self.shares[*group] * total - f64::from(self.dealt[*group]);
        let group =
            (0..self.shares.len()).rev().max_by(|a, b| owed(a).total_cmp(&owed(b))).unwrap_or(0);
        self.dealt[group] += 1;
        group as u8
    }
}

enum Starts<'a> {
    /// Latest first. Pollers are numbered in order of starting, which keeps neighbours close in memory.
    Cohort(Vec<(Time, u8)>),
    Arrivals(ArrivalTimes<'a>, Dealer),
}

/// The tenants that some groups are dealt among in turn.
#[derive(Clone, Copy)]
struct Pool {
    first: u32,
    count: u32,
    next: u32,
}

pub(super) struct Roster<'a> {
    starts: Starts<'a>,
    pools: Vec<Pool>,
    pool_of_group: Vec<Option<usize>>,
}

impl<'a> Roster<'a> {
    pub fn new(scenario: &'a Scenario, polling: &'a Polling, seed: Seed) -> Self {
        let fleets = scenario.fleets();
        let mut dealer = Dealer {
            shares: fleets.iter().map(|fleet| fleet.fraction()).collect(),
            dealt: vec![0; fleets.len()],
        };
        let starts = match &polling.arrivals {
            Some(arrivals) => Starts::Arrivals(
                arrivals.times(seed.named("polling").stream(Purpose::Arrivals, 0)),
                dealer,
            ),
            None => {
                let start = |client: u32| {
                    let group = dealer.deal();
                    let drawn = fleets[usize::from(group)]
                        .start
                        .draw(&mut seed.stream(Purpose::Start, client.into()));
                    (Time::at(drawn.min(scenario.duration)), group)
                };
                let mut cohort: Vec<_> = (0..polling.clients.unwrap_or(0)).map(start).collect();
                cohort.sort_by_key(|(start, _)| *start);
                cohort.reverse();
                Starts::Cohort(cohort)
            }
        };
        let mut pools: Vec<Pool> = Vec::new();
        let mut add_pool = |count| {
            pools.push(Pool {
                first: pools.last().map_or(0, |last| last.first + last.count),
                count,
                next: 0,
            });
            pools.len() - 1
        };
        let shared = polling.tenants.map(&mut add_pool);
        let own = polling.groups.values().map(|group| group.tenants.map(&mut add_pool).or(shared));
        let pool_of_group = if polling.groups.is_empty() { vec![shared] } else { own.collect() };
        Self { starts, pools, pool_of_group }
    }

    pub fn next_start(&mut self) -> Option<(Time, u8)> {
        match &mut self.starts {
            Starts::Cohort(cohort) => {
                if cohort.len() < cohort.capacity() / 2 {
                    cohort.shrink_to_fit();
                }
                cohort.pop()
            }
            Starts::Arrivals(times, dealer) => times.next().map(|at| (at, dealer.deal())),
        }
    }

    pub fn next_tenant(&mut self, group: u8) -> Option<u32> {
        let pool = &mut self.pools[self.pool_of_group[usize::from(group)]?];
        let tenant = pool.first + pool.next;
        pool.next = (pool.next + 1) % pool.count;
        Some(tenant)
    }

    pub fn tenants(&self) -> u32 {
        self.pools.iter().map(|pool| pool.count).sum()
    }
}

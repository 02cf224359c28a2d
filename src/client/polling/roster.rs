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
        let group = (0..self.shares.len())
            .rev()
            .max_by(|a, b| owed(a).total_cmp(&owed(b)))
            .unwrap_or(0);
        self.dealt[group] += 1;
        group as u8
    }
}

enum Starts<'a> {
    /// Latest first. Pollers are numbered in order of starting, which keeps neighbours close in memory.
    Cohort(Vec<(Time, u8)>),
    Arrivals(ArrivalTimes<'a>, Dealer),
}

/// The tenants that a group is dealt among in turn.
#[derive(Clone, Copy)]
struct Pool {
    first: u32,
    count: u32,
    next: u32,
}

pub(super) struct Roster<'a> {
    starts: Starts<'a>,
    /// One for each group, so that every tenant gets each group's share.
    pools: Vec<Option<Pool>>,
    pub tenants: u32,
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
        let mut tenants = 0;
        let mut add_pool = |count| {
            tenants += count;
            (tenants - count, count)
        };
        let shared = polling.tenants.map(&mut add_pool);
        let mut dealt_before = 0.0;
        let pool_of = |fleet: &&Polling| {
            let own = fleet.tenants.filter(|_| !polling.groups.is_empty());
            let (first, count) = own.map(&mut add_pool).or(shared)?;
            // Groups that share tenants start at different ones, so that few clients still reach all.
            let next = (dealt_before * f64::from(count)).round() as u32 % count;
            dealt_before += fleet.fraction();
            Some(Pool { first, count, next })
        };
        let pools = fleets.iter().map(pool_of).collect();
        Self {
            starts,
            pools,
            tenants,
        }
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
        let pool = self.pools[usize::from(group)].as_mut()?;
        let tenant = pool.first + pool.next;
        pool.next = (pool.next + 1) % pool.count;
        Some(tenant)
    }
}

//! Seeded random scenarios, in families that each bring one thing that can bound a backlog.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub const FAMILIES: [&str; 12] = [
    "bucket",
    "windows",
    "workers",
    "outage",
    "backfill",
    "pollers",
    "background",
    "quota",
    "sdk",
    "jobs",
    "creations",
    "consumers",
];

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u32) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed.into()))
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        ((low + (high - low) * self.0.random::<f64>()) * 1e3).round() / 1e3
    }

    pub fn whole(&mut self, low: u32, high: u32) -> u32 {
        self.0.random_range(low..=high)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.whole(1, choices.len() as u32) as usize - 1]
    }

    /// A quiet start, a burst above `capacity`, and then a rate with no end. One in eight of those
    /// is above `capacity` too.
    fn arrivals(&mut self, capacity: f64) -> String {
        let quiet = capacity * self.between(0.2, 0.6);
        let burst = capacity * self.between(1.3, 2.5);
        let last = if self.whole(1, 8) == 1 {
            capacity * self.between(1.02, 1.3)
        } else {
            quiet
        };
        format!(
            "arrivals.stages = [{{ rate = '{quiet:.3}/s', for = '1m' }}, \
             {{ rate = '{burst:.3}/s', for = '{}s' }}, {{ rate = '{last:.3}/s' }}]",
            self.whole(100, 300)
        )
    }
}

/// The same `number` always gives the same scenario.
pub fn scenario(number: u32) -> (&'static str, String) {
    let family = FAMILIES[number as usize % FAMILIES.len()];
    let mut dice = Dice::new(number);
    let (limit, batch) = (dice.between(1.0, 6.0), dice.pick(&[1, 5, 10, 20]));
    let capacity = limit * f64::from(batch);
    let median = dice.whole(20, 300);
    let mut text = format!(
        "duration = '40m'\nretry.max_attempts = {}\n\
         provider.latency = {{ dist = 'lognormal', median = '{median}ms', p99 = '{}ms' }}\n",
        dice.pick(&[5, 50, 50, 50]),
        median * 3
    );
    let bucket = format!("provider.limits.a.rate = '{limit}/s'\n");
    let limiter = dice
        .pick(&[true, false])
        .then(|| format!("limiter.rate = '{:.3}/s'\n", limit * 0.98));
    let limiter = limiter.unwrap_or_default();
    let workers = dice.whole(3, 8);
    let arrivals = dice.arrivals(capacity);
    let ingest =
        format!("[ingest]\nworkers = {workers}\nbatch_size = {batch}\n{limiter}{arrivals}\n");
    let running = dice.whole(5, 30);
    let jobs = format!("provider.jobs.running = {{ dist = 'exponential', mean = '{running}s' }}\n");
    text += &match family {
        "bucket" => {
            let burst = dice.pick(&[
                "",
                "provider.limits.a.burst = 1\n",
                "provider.limits.a.burst = 50\n",
            ]);
            let retries = dice.pick(&[0.0, 0.1]);
            format!("{bucket}{burst}provider.records.reject_retryable = {retries}\n{ingest}")
        }
        "windows" => {
            let period = dice.pick(&[1.0, 10.0, 60.0]);
            let algorithm = dice.pick(&["fixed-window", "sliding-window"]);
            let count = (limit * period).ceil();
            format!(
                "provider.limits.a = {{ rate = '{count}/{period}s', algorithm = '{algorithm}' }}\n{ingest}"
            )
        }
        "workers" => {
            let slots = dice.whole(1, 4);
            let service = f64::from(slots) / limit - f64::from(median) / 900.0;
            let per_record = (service / f64::from(batch) * 1e3).max(0.0).round();
            let bound = dice.pick(&["provider.concurrency", "ingest.workers"]);
            let pool = if bound == "ingest.workers" {
                String::new()
            } else {
                format!("ingest.workers = {}\n", 3 * slots)
            };
            format!(
                "provider.latency_per_record = '{per_record}ms'\n{bound} = {slots}\n{pool}\
                 ingest.batch_size = {batch}\ningest.{arrivals}\n"
            )
        }
        "outage" | "sdk" => {
            let from = dice.pick(&[240, 1200]);
            let sdk = if family == "sdk" {
                "retry.sdk.max_attempts = 3\n"
            } else {
                ""
            };
            format!(
                "{bucket}{sdk}faults.down = {{ kind = 'status', status = 503, retry_after = '10s', \
                 from = '{from}s', until = '{}s' }}\n{ingest}",
                from + dice.whole(30, 300)
            )
        }
        "backfill" => {
            format!(
                "{bucket}{ingest}backfill.backlog = {:.0}\n",
                capacity * dice.between(50.0, 400.0)
            )
        }
        "pollers" => {
            let rate = limit * dice.between(0.05, 0.3) / (2.0 + f64::from(running) / 5.0);
            let wait = dice.pick(&["retry-after", "fixed"]);
            format!(
                "{bucket}{jobs}polling = {{ arrivals.rate = '{rate:.4}/s', wait = '{wait}', interval = '5s' }}\n{ingest}"
            )
        }
        "background" => {
            let rate = format!("rate = '{:.3}/s'", limit * dice.between(0.1, 0.3));
            let arrivals = match dice.whole(0, 1) {
                0 => rate,
                _ => format!("stages = [{{ rate = '0/s', for = '5m' }}, {{ {rate}, for = '5m' }}]"),
            };
            let bypass = dice.pick(&[true, false]);
            format!(
                "{bucket}background.sync = {{ bypass_limiter = {bypass}, arrivals.{arrivals} }}\n{ingest}"
            )
        }
        "quota" => {
            let period = dice.pick(&[60.0, 300.0]);
            let records = capacity * period * dice.between(0.75, 1.1);
            format!(
                "{bucket}provider.quota = {{ records = {records:.0}, renews = '{period}s' }}\n{ingest}"
            )
        }
        "jobs" => {
            let workers = dice.whole(10, 60);
            let arrivals = dice.arrivals(f64::from(workers) / f64::from(running));
            format!("{jobs}provider.jobs.workers = {workers}\npolling.{arrivals}\n")
        }
        "creations" => {
            let arrivals = dice.arrivals(limit);
            format!("{jobs}{bucket}provider.limits.a.endpoint = 'create'\npolling.{arrivals}\n")
        }
        _ => {
            let arrivals = dice.arrivals(3.0 * limit);
            let drop = dice.pick(&[0.0, 0.0, 0.001]);
            format!(
                "[webhooks]\nshipments = 500\ndrop = {drop}\nconsumers.rate = '{:.3}/s'\n{arrivals}\n",
                3.0 * limit
            )
        }
    };
    (family, text)
}

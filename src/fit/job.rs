//! One job's polls, as a log shows them.

use super::requests::Request;

/// The polls of one job. Times are those of their answers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub first: f64,
    /// How many were served.
    pub polls: u32,
    /// The last two of those.
    pub previous: Option<f64>,
    pub last: Option<f64>,
    /// Its latest poll, served or not.
    pub latest: f64,
    pub was_latest_served: bool,
    pub has_failures: bool,
    pub hint: Option<f32>,
}

impl Job {
    pub(super) fn new(at: f64) -> Self {
        Self {
            first: at,
            polls: 0,
            previous: None,
            last: None,
            latest: at,
            was_latest_served: false,
            has_failures: false,
            hint: None,
        }
    }

    pub(super) fn add(&mut self, poll: &Request) {
        self.latest = poll.at;
        self.was_latest_served = poll.is_served();
        self.has_failures |= !poll.is_served();
        if poll.is_served() {
            self.polls += 1;
            self.previous = self.last.replace(poll.at);
            self.hint = poll.retry_after.map(|hint| hint as f32);
        }
    }
}

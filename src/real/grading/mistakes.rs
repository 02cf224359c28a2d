//! Mistakes that are known, those that are only suspected, and each client's count of them.

use super::exchange::{Exchange, Visit};
use super::{Grade, Mistake};
use crate::metrics::Metric;
use crate::protocol::{ClientId, IdSet, Slots};

/// Requests that are mistakes unless later ones show otherwise, as by showing that a client has
/// several workers. It is judged only when a report is made or it is forgotten.
#[derive(Clone, Copy, Debug)]
pub(super) struct Suspicion {
    pub first: Mistake,
    pub count: u64,
}

/// Each client's grade, and a total that also includes evicted clients.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grades {
    pub total: Grade,
    pub(super) clients: Slots<(ClientId, Grade)>,
    /// The earliest of each kind.
    pub examples: Vec<Mistake>,
    suspicions: u32,
    pub upheld: IdSet,
}

impl Grades {
    /// Changes a client's grade, unless the client has been evicted.
    pub(super) fn update(&mut self, client: ClientId, change: impl FnOnce(&mut Grade)) {
        if let Some((id, grade)) = self.clients.claim(client.0, drop) {
            *id = client;
            change(grade);
        }
    }

    pub(super) fn add(&mut self, client: ClientId, metric: Metric, count: u64) {
        self.total.add(metric, count);
        self.update(client, |grade| grade.add(metric, count));
    }

    /// simctl cannot tell whether the client made this mistake.
    pub(super) fn doubt(&mut self, client: ClientId, metric: Metric) {
        self.total.doubt(metric);
        self.update(client, |grade| grade.doubt(metric));
    }

    pub(super) fn blame(&mut self, visit: &mut Visit, metric: Metric, evidence: Exchange) {
        let mistake = Mistake::of(visit, metric, evidence);
        self.add(visit.client, metric, 1);
        self.keep_example(mistake);
        if !visit.has_mistake(metric) {
            visit.mistakes.push(mistake);
        }
    }

    /// Adds the request to the suspicion of its kind among `open`, or starts one.
    pub(super) fn suspect(
        &mut self,
        open: &mut Vec<Suspicion>,
        visit: &mut Visit,
        metric: Metric,
        evidence: Exchange,
    ) {
        let mut mistake = Mistake::of(visit, metric, evidence);
        if let Some(known) = open.iter_mut().find(|known| known.first.metric == metric) {
            known.count += 1;
            mistake.suspicion = known.first.suspicion;
        } else {
            mistake.suspicion = Some(self.new_suspicion());
            open.push(Suspicion {
                first: mistake,
                count: 1,
            });
        }
        visit.mistakes.push(mistake);
    }

    pub(super) fn new_suspicion(&mut self) -> u32 {
        self.suspicions = self.suspicions.wrapping_add(1);
        self.suspicions
    }

    pub(super) fn uphold(&mut self, Suspicion { first, count }: Suspicion) {
        self.add(first.client, first.metric, count);
        self.keep_example(first);
        self.upheld.insert(first.suspicion.unwrap_or_default());
    }

    pub(super) fn keep_example(&mut self, mistake: Mistake) {
        match self
            .examples
            .iter_mut()
            .find(|kept| kept.metric == mistake.metric)
        {
            Some(kept) if kept.request.at > mistake.request.at => *kept = mistake,
            Some(_) => {}
            None => self.examples.push(mistake),
        }
    }

    /// Those that did anything, with the most mistakes first.
    pub(crate) fn of_clients(&self) -> Vec<(ClientId, Grade)> {
        let mut clients = Vec::from_iter(self.clients.values().cloned());
        clients.retain(|(_, grade)| grade.count(Metric::Requests) + grade.mistakes() > 0);
        clients.sort_by_cached_key(|(client, grade)| {
            (std::cmp::Reverse(grade.mistakes()), client.0.serial)
        });
        clients
    }
}

/// What the client should do instead.
pub(crate) fn remedy(mistake: Metric) -> &'static str {
    match mistake {
        Metric::EarlyRetries => "Wait out the Retry-After of a refusal.",
        Metric::EarlyPolls => "Wait out the Retry-After of a pending job.",
        Metric::PollsUnconditional => "Send the last ETag in If-None-Match.",
        Metric::PollsAfterTerminal => "Stop polling a job that has ended.",
        Metric::RecordsResentInvalid => "Do not resend a record that is not retryable.",
        Metric::RecordsResentAccepted => "Resend only the rejected records of a batch.",
        Metric::SynchronisedBursts => "Add jitter to each wait.",
        Metric::HastyRetries => "Back off, with a wait that grows after each failure.",
        Metric::HopelessRetries => "Do not retry a permanent error; fix the request or give it up.",
        Metric::RejectionsIgnored => {
            "Read each record's result inside a 200, and resend those that are retryable."
        }
        Metric::UnsafeResends => {
            "Keep one Idempotency-Key for all attempts, or look the write up first. If a repeat does no harm, set `safe_to_repeat` in `serve.routes`."
        }
        _ => "Look up an unanswered write, or keep one Idempotency-Key for all its attempts.",
    }
}

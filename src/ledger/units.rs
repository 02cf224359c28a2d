//! The units that requests carried, and what became of them.

use rustc_hash::FxHashMap;

use super::{Ledger, Sender};
use crate::metrics::{Measures, Metric, Part};
use crate::protocol::{Body, Call, Endpoint, Outcome, RecordId};
use crate::scenario::{Amounts, Cost};

#[derive(Debug)]
pub(super) struct UnitCounts {
    sent: Amounts,
    in_flight: Amounts,
    /// What each worker has in flight. Any other request has only its endpoint's units.
    batches: FxHashMap<Sender, Amounts>,
    accepted_records: Cost,
    /// The endpoints' own units, of requests that succeeded.
    accepted_requests: Amounts,
    /// Those of the requests that the provider may have served.
    billed: Amounts,
}

impl Default for UnitCounts {
    fn default() -> Self {
        let none = Amounts::default();
        Self {
            sent: none,
            in_flight: none,
            batches: FxHashMap::default(),
            accepted_records: Cost::new(Endpoint::Records, 0),
            accepted_requests: none,
            billed: none,
        }
    }
}

impl Ledger {
    #[inline(never)]
    pub(super) fn units_sent(&mut self, sender: Option<Sender>, endpoint: Endpoint, call: &Call) {
        let amounts = self
            .scenario
            .units
            .of_call(self.seed, endpoint, call)
            .actual;
        self.units.sent += amounts;
        // The answer to a real client cannot be matched with its request here.
        let Some(sender) = sender else { return };
        self.units.in_flight += amounts;
        if endpoint == Endpoint::Records {
            self.units.batches.insert(sender, amounts);
        }
    }

    #[inline(never)]
    pub(super) fn units_ended(
        &mut self,
        sender: Option<Sender>,
        endpoint: Endpoint,
        outcome: &Outcome,
    ) {
        let (units, response) = (&self.scenario.units, outcome.response());
        let fixed = units.of_endpoint(endpoint);
        let amounts = match (sender, response.map(|response| &response.body)) {
            (Some(sender), _) => self.units.batches.remove(&sender).unwrap_or(fixed),
            (None, Some(Body::Verdicts(verdicts))) => {
                units
                    .of_request(
                        self.seed,
                        endpoint,
                        verdicts.iter().map(|(record, _)| *record),
                    )
                    .actual
            }
            (None, _) => fixed,
        };
        self.units.in_flight -= amounts;
        match outcome {
            Outcome::Answer(response) if response.status < 400 => {
                self.units.accepted_requests += fixed;
                self.units.billed += amounts;
            }
            Outcome::TimedOut | Outcome::Reset => self.units.billed += amounts,
            Outcome::Answer(_) | Outcome::Refused => {}
        }
    }

    pub(super) fn units_accepted(&mut self, record: RecordId) {
        if !self.scenario.units.is_empty() {
            self.units
                .accepted_records
                .add(&self.scenario.units.of_record(self.seed, record));
        }
    }

    /// At `prices.units`.
    pub(super) fn price_of_units(&self) -> f64 {
        let Some(prices) = &self.scenario.prices else {
            return 0.0;
        };
        let prices = self.scenario.units.by_place(&prices.units);
        prices
            .map(|(place, price)| price * self.units.billed.0[place] as f64)
            .sum()
    }

    pub(super) fn report_units(&self, measures: &mut Measures) {
        let counts = &self.units;
        let mut accepted = counts.accepted_records.actual;
        accepted += counts.accepted_requests;
        let mut wasted = counts.sent;
        wasted -= counts.in_flight;
        wasted -= accepted;
        for (place, name) in self.scenario.units.names.iter().enumerate() {
            for (metric, amounts) in [
                (Metric::UnitsSent, counts.sent),
                (Metric::UnitsAccepted, accepted),
                (Metric::UnitsWasted, wasted),
            ] {
                measures.set_for(Part::Unit(name), metric, amounts.0[place]);
            }
        }
    }
}

//! Jobs waiting for the provider's workers.

use std::ops::Range;

use super::creations::Creations;
use super::declaration::{About, Declaration, EmptiedBy, Inflow};
use crate::capacity::{Capacity, Ceiling, figure};
use crate::metrics::{Column, Family, Metric, Part};
use crate::scenario::Scenario;
use crate::time::{Duration, Time};

pub(super) struct Jobs;

impl Declaration for Jobs {
    fn about(&self) -> &About {
        &About {
            noun: "jobs",
            title: "Job backlog",
            axis: "Jobs waiting",
            column: Column::JobBacklog,
            metrics: [
                Metric::JobBacklogPeak,
                Metric::JobCapacity,
                Metric::JobArrivalRate,
                Metric::JobDrainEstimate,
                Metric::JobDrainMeasured,
            ],
            part: Part::Whole,
            families: &[Family::Polling, Family::Jobs],
            endpoint: None,
            source: Some("polling."),
            emptied_by: EmptiedBy::Servers,
        }
    }

    fn ceilings(&self, scenario: &Scenario) -> Option<Capacity> {
        let workers = scenario.provider.jobs.workers?;
        let running = scenario.provider.jobs.mean_running().as_secs_f64();
        let working = format!("{workers} workers ÷ {} s running", figure(running));
        let rate = f64::from(workers) / running;
        let ceiling = Ceiling::of_concurrency("provider.jobs.workers", rate, working);
        Some(Capacity::new(vec![ceiling], 1.0))
    }

    fn inflow<'s>(&self, scenario: &'s Scenario) -> Option<Inflow<'s>> {
        Creations.inflow(scenario)
    }

    fn starting_rate(&self, scenario: &Scenario, window: &Range<Time>) -> f64 {
        Creations.starting_rate(scenario, window)
    }

    fn time_on_the_way(&self, scenario: &Scenario) -> Duration {
        Creations.usual_wait(scenario) + scenario.provider.jobs.queued.mean()
    }

    fn is_quick_to_saturate(&self) -> bool {
        false
    }

    fn copy_metrics(&self) -> Option<[Metric; 2]> {
        Some([Metric::JobsStarted, Metric::JobsDuplicated])
    }
}

//! How much load a run is about to send.

use http::Uri;

use crate::scenario::{Polling, Scenario, Wait};
use crate::time::Duration;

/// One sentence, for the user to read before the first request leaves.
pub fn announce(target: &Uri, scenario: &Scenario) -> String {
    let mut loads = Vec::new();
    if let Some(polling) = &scenario.polling {
        let arriving = polling
            .arrivals
            .as_ref()
            .map(|arrivals| arrivals.profile.total());
        let jobs = arriving.unwrap_or(polling.clients.unwrap_or_default().into());
        let shortest = |fleet: &Polling| match fleet.wait {
            Wait::Fixed => fleet.interval,
            _ => fleet.min_wait.min(fleet.interval),
        };
        let wait = scenario
            .fleets()
            .into_iter()
            .map(shortest)
            .min()
            .unwrap_or_default();
        let pace = match wait {
            Duration::ZERO => "with no wait between polls".into(),
            _ => format!(
                "at most every {wait} (up to {:.0} polls/s)",
                (jobs / wait.as_secs_f64()).ceil()
            ),
        };
        loads.push(format!("{jobs:.0} jobs, each polled {pace}"));
    }
    if let Some(ingest) = &scenario.ingest {
        let lane = |(backlog, arrivals): (u32, Option<&crate::scenario::Arrivals>)| {
            f64::from(backlog) + arrivals.map_or(0.0, |arrivals| arrivals.profile.total())
        };
        let limits: Vec<_> = ingest
            .all_limiters()
            .map(|(key, limit)| format!("`{key}` at {}", limit.rate))
            .collect();
        loads.push(format!(
            "{:.0} records in batches of up to {}, {} at a time, with {}",
            ingest.lanes().into_iter().map(lane).sum::<f64>(),
            ingest.batch_size,
            ingest.workers,
            if limits.is_empty() {
                "no rate limit".into()
            } else {
                limits.join(" and ")
            }
        ));
    }
    let background: f64 = scenario
        .background
        .values()
        .map(|traffic| traffic.arrivals.profile.total())
        .sum();
    if background > 0.0 {
        loads.push(format!("{background:.0} background requests"));
    }
    let port = target
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let runs = if scenario.runs > 1 {
        format!(", {} times", scenario.runs)
    } else {
        String::new()
    };
    format!(
        "Sending real load to {}{port} for up to {}{runs}: {}. Retries come on top.",
        target.host().unwrap_or_default(),
        scenario.horizon().since_start(),
        loads.join("; ")
    )
}

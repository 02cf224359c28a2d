//! What `plan` worked out, with the working.

use serde_json::json;

use super::text::drains::title;
use super::text::{number, seconds, table, value, wrap};
use crate::capacity::{Ceiling, Need, Projection, QuotaOutlook};
use crate::metrics::{Unit, Value};
use crate::time::Duration;

/// A projection, and the strategies that it is true of; none if it is true of all.
pub type Planned = (Projection, Vec<String>);

/// The first projection's fields are also at the top level.
pub fn json(planned: &[Planned]) -> String {
    let entry = |(projection, strategies): &Planned| {
        let mut entry = json!(projection);
        entry["binding"] = json!(projection.capacity.binding().map(|ceiling| &ceiling.key));
        entry["strategies"] = json!(strategies);
        entry
    };
    let mut document = planned.first().map(entry).unwrap_or_default();
    document["projections"] = planned.iter().map(entry).collect();
    super::json::text(&document)
}

pub fn render(planned: &[Planned]) -> String {
    let section = |(place, (projection, strategies)): (usize, &Planned)| {
        let heading = match &strategies[..] {
            [] => title(projection.backlog).into(),
            names => format!("{} under {}", title(projection.backlog), names.join(", ")),
        };
        let is_alike = |(earlier, _): &&Planned| {
            let [own, others] = [projection, earlier].map(|side| side.capacity.ceilings.iter());
            own.map(|ceiling| &ceiling.key).eq(others.map(|ceiling| &ceiling.key))
                && Projection { capacity: projection.capacity.clone(), ..earlier.clone() }
                    == *projection
        };
        if let Some((earlier, names)) = planned[..place].iter().find(is_alike) {
            let lead = format!("{heading}: as under {}, but for", names.join(", "));
            return paragraphs([lead]) + "\n" + &ceilings(projection, &earlier.capacity.ceilings);
        }
        let advice = projection.needed.iter().map(|need| needed(projection, need));
        let mut parts = vec![
            paragraphs([heading]),
            ceilings(projection, &[]),
            stages(projection),
            paragraphs(drain(projection)),
            paragraphs(projection.quota.iter().map(quota).chain(advice)),
            paragraphs(assumptions(projection)),
        ];
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    };
    Vec::from_iter(planned.iter().enumerate().map(section)).join("\n")
}

fn paragraphs(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| wrap(&line) + "\n").collect()
}

fn rate(figure: impl Into<Value>) -> String {
    value(Unit::PerSecond, figure.into())
}

/// A moment, as a scenario would write it.
fn moment(time: f64) -> String {
    Duration::from_secs_f64(match time {
        ..10.0 => time,
        ..86_400.0 => time.round(),
        _ => (time / 60.0).round() * 60.0,
    })
    .to_string()
}

/// Leaves out those that were `shown` already.
fn ceilings(projection: &Projection, shown: &[Ceiling]) -> String {
    let capacity = &projection.capacity;
    let lowest = capacity.binding().map(|ceiling| ceiling.per_second);
    let rows = capacity.ceilings.iter().filter(|ceiling| !shown.contains(ceiling)).map(|ceiling| {
        let mark = if Some(ceiling.per_second) == lowest { "binds" } else { "" };
        vec![ceiling.key.clone(), rate(ceiling.per_second), ceiling.working.clone(), mark.into()]
    });
    let header = ["Ceiling", "Allows", "Working", ""];
    table(header.map(String::from).into(), rows.collect())
}

fn stages(projection: &Projection) -> String {
    let rows = projection.stages.iter().map(|stage| {
        vec![
            format!("{} to {}", moment(stage.from_s), moment(stage.until_s)),
            rate(stage.arrival_rate_per_s),
            rate(stage.capacity_per_s),
            number(stage.backlog.round()),
        ]
    });
    let header = ["Stage", "Arriving", "μ", "Backlog at its end"];
    match projection.stages.is_empty() {
        true => String::new(),
        false => table(header.map(String::from).into(), rows.collect()),
    }
}

fn drain(projection: &Projection) -> Vec<String> {
    let Projection { capacity, arrival_rate_per_s: arriving, backlog_peak: peak, .. } = projection;
    let service = capacity.per_second();
    let retries = capacity.binding().filter(|_| capacity.success < 1.0).map(|ceiling| {
        let share = value(Unit::Ratio, capacity.success.into());
        format!("{} × {share} accepted = ", rate(ceiling.per_second))
    });
    let highest = projection.highest_arrival_rate_per_s;
    let busiest = (highest > *arriving).then(|| {
        format!("; at the highest rate, {}, it is {}", rate(highest), rate(service - highest))
    });
    let when =
        (projection.peak_at_s > 0.0).then(|| format!(" at {}", moment(projection.peak_at_s)));
    let [b, mu, lambda] = [*peak, service, *arriving].map(number);
    vec![
        format!(
            "μ = {}{}, λ = {}, B = {b}{}",
            retries.unwrap_or_default(),
            rate(service),
            rate(*arriving),
            when.unwrap_or_default()
        ),
        format!(
            "Headroom: μ − λ = {}{}",
            rate(projection.headroom_per_s),
            busiest.unwrap_or_default()
        ),
        match projection.drain_estimate_s {
            Some(_) if *peak == 0.0 => "Drain: at these rates no backlog builds.".into(),
            Some(time) => {
                format!("Drain: B ÷ (μ − λ) = {b} ÷ ({mu} − {lambda}) = {}", seconds(time))
            }
            None if service == *arriving => {
                "Drain: never. With μ = λ, a backlog does not shrink.".into()
            }
            None => format!(
                "Drain: never. With μ under λ, the backlog grows by {}.",
                rate(arriving - service)
            ),
        },
    ]
}

fn quota(quota: &QuotaOutlook) -> String {
    let (left, last_rate) = (number(quota.left), rate(quota.last_rate_per_s));
    match (quota.exhausted_at_s, quota.exhausted_if_sustained_at_s) {
        (Some(time), _) => format!(
            "Quota: with {left} left at the start, it runs out at {}. Sending then pauses until it \
             renews, which the figures above leave out.",
            moment(time)
        ),
        (_, Some(time)) => format!(
            "Quota: with {left} left at the start, it outlasts these arrivals. If {last_rate} went \
             on, it would run out at {}.",
            moment(time)
        ),
        _ => format!(
            "Quota: with {left} left at the start, it lasts even if {last_rate} goes on for a year."
        ),
    }
}

fn needed(projection: &Projection, need: &Need) -> String {
    let limit = need.requests_per_s.and_then(|limit| limit.0).map(|limit| {
        // Rounded up, as a limit just under it would miss the deadline.
        let step = 10f64.powf(limit.max(1e-6).log10().floor() - 2.0).min(1.0);
        let limit = number((limit / step - 1e-6).ceil().max(0.0) * step);
        format!(", which takes {limit} requests/s for these records alone")
    });
    let ceilings = projection.capacity.ceilings.iter();
    let allows = |ceiling: &Ceiling| {
        ceiling.per_second + head_start(projection, ceiling).unwrap_or(0.0) / need.deadline_s
    };
    let short = ceilings.filter(|ceiling| Some(allows(ceiling)) < need.ceiling_per_s.0);
    let verdict = match Vec::from_iter(short.map(|ceiling| ceiling.key.as_str())).join(", ") {
        keys if keys.is_empty() => "Every ceiling allows that.".into(),
        keys => format!("Too low: {keys}."),
    };
    format!(
        "To drain within {} of the peak: μ ≥ λ + B ÷ T = {} + {} ÷ {} = {}{}. {verdict}",
        moment(need.deadline_s),
        number(need.arrival_rate_per_s),
        number(need.backlog),
        number(need.deadline_s),
        rate(need.capacity_per_s),
        limit.unwrap_or_default()
    )
}

/// What a limit takes off an opening backlog at once, where that is too much to leave unsaid.
fn head_start(projection: &Projection, ceiling: &Ceiling) -> Option<f64> {
    let is_opening = projection.peak_at_s == 0.0 && projection.backlog_peak > 0.0;
    (is_opening && ceiling.at_once > 0.1 * projection.backlog_peak).then_some(ceiling.at_once)
}

fn assumptions(projection: &Projection) -> Vec<String> {
    let about = |faults: &[String], lead: &str| {
        (!faults.is_empty()).then(|| format!("{lead}: {}.", faults.join(", ")))
    };
    let burst = projection.capacity.binding().and_then(|ceiling| {
        let (key, at_once) = (&ceiling.key, number(head_start(projection, ceiling)?));
        Some(format!(
            "{key} admits {at_once} records at once, which B ÷ (μ − λ) leaves out. This backlog \
             drains sooner than that, and `simctl run` measures when."
        ))
    });
    let lines = [
        burst,
        about(&projection.outages, "Counted as μ = 0, with no record given up"),
        about(&projection.faults_left_out, "Faults that only `simctl run` accounts for"),
    ];
    lines.into_iter().flatten().collect()
}

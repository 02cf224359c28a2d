//! What `plan` worked out, with the working.

use serde_json::{Value as Json, json};

use super::text::drains::{self, title};
use super::text::{counted, number, outline, seconds, table, value, wrap, wrap_after};
use crate::analysis::plan::{Forecast, Need, Projection, QuotaOutlook};
use crate::capacity::{Ceiling, Ending};
use crate::metrics::{Unit, Value};
use crate::time::Duration;

/// A forecast, and the strategies that it is true of; none if it is true of all.
pub type Planned = (Forecast, Vec<String>);

/// The first projection's fields are also at the top level.
pub fn json(planned: &[Planned]) -> String {
    let mut entries = Vec::new();
    for (forecast, strategies) in planned {
        let mut own = Vec::from_iter(forecast.projections.iter().map(|projection| {
            let mut entry = json!(projection);
            entry["binding"] = json!(projection.capacity.binding().map(|ceiling| &ceiling.key));
            entry
        }));
        if own.is_empty() {
            own.push(json!({}));
        }
        for entry in &mut own {
            entry["strategies"] = json!(strategies);
            entry["runs"] = json!(forecast.runs);
            entry["overloaded"] = json!(u8::from(forecast.overloaded));
            entry["harm"] = json!(forecast.harm);
            entry["findings"] = json!(forecast.findings);
        }
        entries.extend(own);
    }
    let mut document = entries.first().cloned().unwrap_or_default();
    document["projections"] = Json::Array(entries);
    super::json::text(&document)
}

pub fn render(planned: &[Planned]) -> String {
    let mut parts = Vec::new();
    let mut shown: Vec<&[Ceiling]> = Vec::new();
    for (forecast, strategies) in planned {
        let under = match &strategies[..] {
            [] => String::new(),
            names => format!(" under {}", names.join(", ")),
        };
        if forecast.projections.is_empty() {
            parts.push(paragraphs([format!("Nothing waits in a backlog{under}.")]));
            parts.push(findings(forecast));
        }
        for (place, projection) in forecast.projections.iter().enumerate() {
            parts.push(paragraphs([format!(
                "{}{under}",
                title(projection.backlog)
            )]));
            if !shown.contains(&&projection.capacity.ceilings[..]) {
                parts.push(ceilings(projection));
                shown.push(&projection.capacity.ceilings);
            }
            parts.push(stages(projection));
            parts.push(backlogs(projection));
            parts.push(paragraphs(drain(forecast, projection)));
            if place == 0 {
                parts.push(findings(forecast));
            }
            let advice = projection
                .needed
                .iter()
                .map(|need| needed(forecast, projection, need));
            parts.push(paragraphs(projection.quota.iter().map(quota).chain(advice)));
            parts.push(paragraphs(projection.notes.clone()));
        }
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn paragraphs(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| wrap(&line) + "\n").collect()
}

fn findings(forecast: &Forecast) -> String {
    let lines = forecast.findings.iter().map(|finding| {
        wrap_after(
            &format!("{}: ", outline::severity_name(finding.severity)),
            &finding.text,
        ) + "\n"
    });
    lines.collect()
}

fn rate(figure: impl Into<Value>) -> String {
    value(Unit::PerSecond, figure.into())
}

/// A moment, as a scenario would write it.
fn moment(time: f64) -> String {
    Duration::from_secs_f64(match time {
        ..10.0 => (time * 1e3).round() / 1e3,
        ..86_400.0 => time.round(),
        _ => (time / 60.0).round() * 60.0,
    })
    .to_string()
}

fn ceilings(projection: &Projection) -> String {
    let capacity = &projection.capacity;
    let Some(lowest) = capacity.binding() else {
        return String::new();
    };
    let rows = capacity.ceilings.iter().map(|ceiling| {
        let mark = if ceiling.per_second == lowest.per_second {
            "binds"
        } else {
            ""
        };
        vec![
            ceiling.key.clone(),
            rate(ceiling.per_second),
            ceiling.working.clone(),
            mark.into(),
        ]
    });
    table(
        ["Ceiling", "Allows", "Working", ""]
            .map(String::from)
            .into(),
        rows.collect(),
    )
}

fn stages(projection: &Projection) -> String {
    if projection.stages.is_empty() {
        return String::new();
    }
    let rows = projection.stages.iter().map(|stage| {
        vec![
            format!("{} to {}", moment(stage.from_s), moment(stage.until_s)),
            rate(stage.arrival_rate_per_s),
            rate(stage.capacity_per_s),
            number(stage.backlog_peak),
            number(stage.backlog),
        ]
    });
    let header = [
        "Stage",
        "Arriving",
        "μ",
        "Most waiting",
        "Backlog at its end",
    ];
    table(header.map(String::from).into(), rows.collect())
}

/// One backlog alone is in the working below.
fn backlogs(projection: &Projection) -> String {
    if projection.backlogs.len() < 2 {
        return String::new();
    }
    let rows = projection.backlogs.iter().map(drains::row).collect();
    table(drains::HEADER.map(String::from).into(), rows)
        + "These are from the run with the median drain. The working is that of the slowest.\n"
}

fn drain(forecast: &Forecast, projection: &Projection) -> Vec<String> {
    let capacity = &projection.capacity;
    let service = capacity.per_second();
    let mut lines = Vec::from_iter(drains::shortfall(capacity));
    let retries = match capacity.binding() {
        Some(ceiling) if capacity.success < 1.0 && capacity.shortfall.is_none() => {
            let share = value(Unit::Ratio, capacity.success.into());
            format!("{} × {share} accepted = ", rate(ceiling.per_second))
        }
        _ => String::new(),
    };
    let mut peak = number(projection.backlog_peak);
    if projection.peak_at_s > 0.0 && projection.builds {
        peak += &format!(" at {}", moment(projection.peak_at_s));
    }
    if let [only] = &projection.backlogs[..]
        && !only.causes.is_empty()
    {
        peak += &format!(" ({})", drains::causes(only));
    }
    let arriving = projection.arrival_rate_per_s;
    lines.push(format!(
        "μ = {retries}{}, λ = {}, B = {peak}",
        rate(service),
        rate(arriving)
    ));

    let mut headroom = format!("Headroom: μ − λ = {}", rate(projection.headroom_per_s));
    let highest = projection.highest_arrival_rate_per_s;
    if arriving.0.is_some_and(|arriving| highest > arriving) {
        headroom += &format!(
            "; at the highest rate, {}, it is {}",
            rate(highest),
            rate(service - highest)
        );
    }
    lines.push(headroom);
    lines.push(format!("Drain: {}", by_formula(forecast, projection)));
    if !forecast.overloaded {
        lines.extend(simulated(projection));
    }
    lines
}

fn by_formula(forecast: &Forecast, projection: &Projection) -> String {
    let service = projection.capacity.per_second();
    let Some(arriving) = projection.arrival_rate_per_s.0 else {
        return "there is no estimate, as the settings do not give λ.".into();
    };
    let all_drained = projection
        .endings
        .iter()
        .all(|(ending, _)| *ending == Ending::Drained);
    match projection.drain_estimate_s {
        None if service == arriving => "never. With μ = λ, a backlog does not shrink.".into(),
        None if service < arriving => {
            format!(
                "never. With μ under λ, the backlog grows by {}.",
                rate(arriving - service)
            )
        }
        None if forecast.overloaded => "none is given, as the run is overloaded.".into(),
        None => "never, in some runs.".into(),
        Some(_) if !projection.builds && all_drained && forecast.harm.is_empty() => {
            "at these rates no backlog builds.".into()
        }
        Some(_) if !projection.builds => "little waits, but some work comes to harm.".into(),
        Some(time) => {
            let [b, mu, lambda] = [projection.backlog_peak, service, arriving].map(number);
            let mu = if service.is_finite() {
                mu
            } else {
                "unlimited".into()
            };
            format!("B ÷ (μ − λ) = {b} ÷ ({mu} − {lambda}) = {}", seconds(time))
        }
    }
}

fn simulated(projection: &Projection) -> Option<String> {
    let total = projection.endings.len();
    let mut clauses = Vec::new();
    let drained = projection
        .endings
        .iter()
        .filter(|(ending, _)| *ending == Ending::Drained);
    let times = Vec::from_iter(drained.filter_map(|(_, time)| time.0));
    if let (Some(quickest), Some(slowest), true) = (times.first(), times.last(), projection.builds)
    {
        let mean = seconds(times.iter().sum::<f64>() / times.len() as f64);
        let runs = if times.len() == total {
            counted(total, "run")
        } else {
            format!("{} of {total} runs", times.len())
        };
        let [quickest, slowest] = [*quickest, *slowest].map(seconds);
        let range = if quickest == slowest {
            String::new()
        } else {
            format!(" ({quickest} to {slowest})")
        };
        clauses.push(format!("drained in {mean}, the mean of {runs}{range}"));
    }
    for ending in [Ending::GivenUp, Ending::ArrivalsEnded, Ending::StillWaiting] {
        let count = projection
            .endings
            .iter()
            .filter(|(own, _)| *own == ending)
            .count();
        if let (Some(why), 1..) = (drains::why_unmeasured(ending), count) {
            clauses.push(format!("in {count} of {} {why}", counted(total, "run")));
        }
    }
    (!clauses.is_empty()).then(|| format!("Simulated: {}.", clauses.join("; ")))
}

fn quota(quota: &QuotaOutlook) -> String {
    let (left, last_rate) = (number(quota.left), rate(quota.last_rate_per_s));
    let outlook = match (quota.exhausted_at_s, quota.exhausted_if_sustained_at_s) {
        (Some(time), _) => {
            format!(
                "runs out at {}. Sending then pauses until it renews",
                moment(time)
            )
        }
        (_, Some(time)) => format!(
            "outlasts these arrivals. If {last_rate} went on, it would run out at {}",
            moment(time)
        ),
        _ => format!("lasts even if {last_rate} goes on for a year"),
    };
    format!("Quota: with {left} left at the start, it {outlook}.")
}

fn needed(forecast: &Forecast, projection: &Projection, need: &Need) -> String {
    let limit = need.requests_per_s.and_then(|limit| limit.0).map(|limit| {
        // Rounded up, as a limit just under it would miss the deadline.
        let step = 10f64.powf(limit.max(1e-6).log10().floor() - 2.0).min(1.0);
        let limit = number((limit / step - 1e-6).ceil().max(0.0) * step);
        format!(", which takes {limit} requests/s for these records alone")
    });
    let mut text = format!(
        "To drain within {} of the peak: μ ≥ λ + B ÷ T = {} + {} ÷ {} = {}{}.",
        moment(need.deadline_s),
        number(need.arrival_rate_per_s),
        number(need.backlog.round()),
        number(need.deadline_s),
        rate(need.capacity_per_s),
        limit.unwrap_or_default()
    );
    if need.endless_rate_per_s > 0.99 * need.capacity_per_s {
        let endless = rate(need.endless_rate_per_s);
        text += &format!(" Arrivals go on at {endless} with no end, so μ must be above that.");
    }
    format!("{text} {}", verdict_on(need, forecast, projection))
}

/// The runs decide whether the deadline is met, and the ceilings only say what to raise.
fn verdict_on(need: &Need, forecast: &Forecast, projection: &Projection) -> String {
    let is_in_time =
        |(_, time): &(Ending, Value)| time.0.is_some_and(|time| time <= need.deadline_s);
    let late = projection
        .endings
        .iter()
        .filter(|ending| !is_in_time(ending))
        .count();
    let ceilings = projection.capacity.ceilings.iter();
    let short = ceilings.filter(|ceiling| {
        let per_second = Some(ceiling.per_second);
        per_second < need.ceiling_per_s.0 || ceiling.per_second <= need.endless_rate_per_s
    });
    let short = Vec::from_iter(short.map(|ceiling| ceiling.key.as_str())).join(", ");
    let is_met = late == 0 && !forecast.overloaded && (forecast.runs > 0 || short.is_empty());
    if is_met {
        "Every ceiling allows that.".into()
    } else if !short.is_empty() {
        format!("Too low: {short}.")
    } else if late == 0 {
        "The overload must be cured first.".into()
    } else {
        format!(
            "The ceilings are high enough, yet {late} of {} missed it.",
            counted(forecast.runs as usize, "run")
        )
    }
}

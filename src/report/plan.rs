//! What `plan` worked out, with the working.

use serde_json::{Value as Json, json};

use super::text::drains;
use super::text::{
    about, counted, labelled, number, paragraph, paragraphs, percent, rate, seconds, strings,
    table, value,
};
use crate::analysis::plan::{Forecast, Need, Projection, QuotaOutlook};
use crate::capacity::Ceiling;
use crate::metrics::{Unit, Value};
use crate::queues::Ending;
use crate::scenario;
use crate::time::Duration;

/// A forecast, and the strategies that it applies to. The list is empty if it applies to all.
pub(crate) type Planned = (Forecast, Vec<String>);

/// The first projection's fields are also at the top level.
pub(crate) fn json(planned: &[Planned]) -> String {
    let mut entries = Vec::new();
    for (forecast, strategies) in planned {
        let mut own = Vec::new();
        for projection in &forecast.projections {
            let mut entry = json!(projection);
            entry["binding"] = json!(projection.capacity.binding().map(|ceiling| &ceiling.key));
            own.push(entry);
        }
        if own.is_empty() {
            own.push(json!({}));
        }
        for mut entry in own {
            entry["strategies"] = json!(strategies);
            entry["runs"] = json!(forecast.runs);
            entry["overloaded"] = json!(u8::from(forecast.overloaded));
            entry["harm"] = json!(forecast.harm);
            if !forecast.held.is_empty() {
                entry["held"] = json!(forecast.held);
            }
            for section in &forecast.sections {
                entry[section.key] = json!(section.sentences);
            }
            entry["findings"] = json!(forecast.findings);
            entries.push(entry);
        }
    }
    let mut document = entries.first().cloned().unwrap_or_default();
    document["projections"] = Json::Array(entries);
    super::json::text(&document)
}

pub(crate) fn render(planned: &[Planned]) -> String {
    let mut parts = Vec::new();
    let mut shown: Vec<&[Ceiling]> = Vec::new();
    for (index, (forecast, strategies)) in planned.iter().enumerate() {
        let under = match &strategies[..] {
            [] => String::new(),
            names => format!(" under {}", names.join(", ")),
        };
        if index == 0 || forecast.held != planned[index - 1].0.held {
            parts.push(held(forecast));
        }
        for section in &forecast.sections {
            parts.push(paragraph(&format!("{}{under}", section.title)));
            parts.push(paragraphs(&section.sentences));
        }
        if forecast.projections.is_empty() {
            if forecast.sections.is_empty() {
                parts.push(paragraph(&format!("Nothing waits in a backlog{under}.")));
            }
            parts.push(findings(forecast));
        }
        for (index, projection) in forecast.projections.iter().enumerate() {
            parts.push(paragraph(&format!(
                "{}{under}",
                projection.backlog.about().title
            )));
            if !shown.contains(&&projection.capacity.ceilings[..]) {
                parts.push(ceilings(projection));
                shown.push(&projection.capacity.ceilings);
            }
            parts.push(stages(forecast, projection));
            parts.push(backlogs(forecast, projection));
            parts.push(paragraphs(&drain(forecast, projection)));
            if index == 0 {
                parts.push(findings(forecast));
            }
            let mut advice = Vec::from_iter(
                projection
                    .quota
                    .as_ref()
                    .map(|outlook| quota(forecast, outlook)),
            );
            if let Some(need) = &projection.needed {
                advice.push(needed(forecast, projection, need));
            }
            parts.push(paragraphs(&advice));
            parts.push(paragraphs(&projection.notes));
        }
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn held(forecast: &Forecast) -> String {
    if forecast.held.is_empty() {
        return String::new();
    }
    let inputs = Vec::from_iter(
        forecast
            .held
            .iter()
            .map(|(key, value)| format!("`{key}` at {value}")),
    );
    paragraph(&format!(
        "This is one forecast, with each uncertain input at its median or first choice: {}. `simctl run` draws them, and gives the chance of a miss.",
        inputs.join(", ")
    ))
}

fn findings(forecast: &Forecast) -> String {
    let mut text = String::new();
    for finding in &forecast.findings {
        let label = format!("{}: ", about::severity_name(finding.severity));
        text += &labelled(&label, &finding.text);
    }
    text
}

/// A moment by the clock, or else as a scenario would write it.
fn moment(forecast: &Forecast, at: f64) -> String {
    match forecast.start {
        Some(_) => scenario::moment(forecast.start, at),
        None => length(at),
    }
}

fn length(time: f64) -> String {
    let rounded = match time {
        ..10.0 => (time * 1e3).round() / 1e3,
        ..86_400.0 => time.round(),
        _ => (time / 60.0).round() * 60.0,
    };
    Duration::from_secs_f64(rounded).to_string()
}

fn ceilings(projection: &Projection) -> String {
    let capacity = &projection.capacity;
    if capacity.ceilings.is_empty() {
        return String::new();
    }
    let mut rows = Vec::new();
    for ceiling in &capacity.ceilings {
        let mark = drains::mark(capacity, ceiling);
        let allows = rate(ceiling.per_second);
        rows.push(strings(&[&ceiling.key, &allows, &ceiling.working, mark]));
    }
    table(strings(&["Ceiling", "Allows", "Working", ""]), rows)
}

fn stages(forecast: &Forecast, projection: &Projection) -> String {
    if projection.stages.is_empty() {
        return String::new();
    }
    let rows = projection.stages.iter().map(|stage| {
        vec![
            format!(
                "{} to {}",
                moment(forecast, stage.from_s),
                moment(forecast, stage.until_s)
            ),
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
    table(strings(&header), rows.collect())
}

/// A single backlog needs no table, because the working describes it.
fn backlogs(forecast: &Forecast, projection: &Projection) -> String {
    if projection.backlogs.len() < 2 {
        return String::new();
    }
    let rows = projection
        .backlogs
        .iter()
        .map(|drain| drains::row(drain, forecast.start))
        .collect();
    table(strings(&drains::HEADER), rows)
        + "These are from the run with the median drain. The working is that of the slowest.\n"
}

fn drain(forecast: &Forecast, projection: &Projection) -> Vec<String> {
    let capacity = &projection.capacity;
    let service = capacity.per_second();
    let mut lines = Vec::from_iter(drains::shortfall(capacity));
    let retries = match capacity.binding() {
        Some(ceiling)
            if capacity.success < 1.0
                && capacity.shortfall.is_none()
                && capacity.average.is_none() =>
        {
            let share = percent(capacity.success);
            format!("{} × {share} accepted = ", rate(ceiling.per_second))
        }
        _ => String::new(),
    };
    let mut peak = number(projection.backlog_peak);
    if projection.peak_at_s > 0.0 && projection.builds {
        peak += &format!(" at {}", moment(forecast, projection.peak_at_s));
    }
    if let [only] = &projection.backlogs[..]
        && !only.causes.is_empty()
    {
        peak += &format!(" ({})", drains::causes(only));
    }
    let arriving = projection.arrival_rate_per_s;
    let (mu, lambda) = (rate(service), rate(arriving));
    lines.push(format!("μ = {retries}{mu}, λ = {lambda}, B = {peak}"));

    let mut headroom = format!("Headroom: μ − λ = {}", rate(projection.headroom_per_s));
    let highest = projection.highest_arrival_rate_per_s;
    if arriving.0.is_some_and(|arriving| highest > arriving) {
        let left = rate(service - highest);
        headroom += &format!("; at the highest rate, {}, it is {left}", rate(highest));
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
    let all_drained = runs_ending(projection, Ending::Drained).count() == projection.endings.len();
    match projection.drain_estimate_s {
        None if !forecast.overloaded && all_drained => {
            "the formula gives no time, as μ ≤ λ, yet the queue is kept down.".into()
        }
        None if service == arriving => "never. With μ = λ, a backlog does not shrink.".into(),
        None if service < arriving => {
            let growth = rate(arriving - service);
            format!("never. With μ under λ, the backlog grows by {growth}.")
        }
        None if forecast.overloaded => "none is given, as the run is overloaded.".into(),
        None => "never, in some runs.".into(),
        Some(_) if !projection.builds && all_drained && forecast.harm.is_empty() => {
            "at these rates no backlog builds.".into()
        }
        Some(_) if !projection.builds => "little waits, but some work comes to harm.".into(),
        Some(time) => {
            let [b, lambda] = [projection.backlog_peak, arriving].map(number);
            let mu = value(Unit::Number, service.into());
            format!("B ÷ (μ − λ) = {b} ÷ ({mu} − {lambda}) = {}", seconds(time))
        }
    }
}

/// The drain times of the runs that ended in this way.
fn runs_ending(projection: &Projection, ending: Ending) -> impl Iterator<Item = Value> {
    let runs = projection.endings.iter();
    runs.filter_map(move |(own, time)| (*own == ending).then_some(*time))
}

fn simulated(projection: &Projection) -> Option<String> {
    let total = projection.endings.len();
    let mut clauses = Vec::new();
    let times = Vec::from_iter(runs_ending(projection, Ending::Drained).filter_map(|time| time.0));
    if projection.builds && !times.is_empty() {
        let mean = seconds(times.iter().sum::<f64>() / times.len() as f64);
        let mut runs = counted(total, "run");
        if times.len() < total {
            runs = format!("{} of {total} runs", times.len());
        }
        let [quickest, slowest] = [times[0], times[times.len() - 1]].map(seconds);
        if quickest != slowest {
            runs += &format!(" ({quickest} to {slowest})");
        }
        clauses.push(format!("drained in {mean}, the mean of {runs}"));
    }
    for ending in [Ending::GivenUp, Ending::ArrivalsEnded, Ending::StillWaiting] {
        let count = runs_ending(projection, ending).count();
        if count > 0 {
            let why = drains::why_unmeasured(ending).unwrap_or_default();
            clauses.push(format!("in {count} of {} {why}", counted(total, "run")));
        }
    }
    (!clauses.is_empty()).then(|| format!("Simulated: {}.", clauses.join("; ")))
}

fn quota(forecast: &Forecast, quota: &QuotaOutlook) -> String {
    let last_rate = rate(quota.last_rate_per_s);
    let outlook = if let Some(time) = quota.exhausted_at_s.map(|at| moment(forecast, at)) {
        format!("runs out at {time}. Sending then pauses until it renews")
    } else if let Some(time) = quota
        .exhausted_if_sustained_at_s
        .map(|at| moment(forecast, at))
    {
        format!("outlasts these arrivals. If {last_rate} went on, it would run out at {time}")
    } else {
        format!("lasts even if {last_rate} goes on for a year")
    };
    let left = number(quota.left);
    format!("Quota: with {left} left at the start, it {outlook}.")
}

fn needed(forecast: &Forecast, projection: &Projection, need: &Need) -> String {
    let mut request_limit = String::new();
    if let Some(Value(Some(limit))) = need.requests_per_s {
        if limit.is_infinite() {
            let deadline = length(need.deadline_s);
            return format!("No rate meets the deadline of {deadline}, as no attempt is accepted.");
        }
        // Rounded up, as a limit just under it would miss the deadline.
        let step = 10f64.powf(limit.max(1e-6).log10().floor() - 2.0).min(1.0);
        let limit = number((limit / step - 1e-6).ceil().max(0.0) * step);
        request_limit = format!(", which takes {limit} requests/s for these records alone");
    }
    let mut text = format!(
        "To drain within {} of the peak: μ ≥ λ + B ÷ T = {} + {} ÷ {} = {}{request_limit}.",
        length(need.deadline_s),
        number(need.arrival_rate_per_s),
        number(need.backlog.round()),
        number(need.deadline_s),
        rate(need.capacity_per_s),
    );
    if need.endless_rate_per_s > 0.99 * need.capacity_per_s {
        let endless = rate(need.endless_rate_per_s);
        text += &format!(" Arrivals go on at {endless} with no end, so μ must be above that.");
    }
    format!("{text} {}", verdict_on(need, forecast, projection))
}

/// The runs decide whether the deadline is met, and the ceilings only say what to raise.
fn verdict_on(need: &Need, forecast: &Forecast, projection: &Projection) -> String {
    let times = projection.endings.iter().filter_map(|(_, time)| time.0);
    let late = projection.endings.len() - times.filter(|time| *time <= need.deadline_s).count();
    let mut too_low = Vec::new();
    for ceiling in &projection.capacity.ceilings {
        let allowed = ceiling.per_second;
        if Some(allowed) < need.ceiling_per_s.0 || allowed <= need.endless_rate_per_s {
            too_low.push(ceiling.key.as_str());
        }
    }
    if late == 0 && !forecast.overloaded && (forecast.runs > 0 || too_low.is_empty()) {
        "Every ceiling allows that.".into()
    } else if !too_low.is_empty() {
        format!("Too low: {}.", too_low.join(", "))
    } else if late == 0 {
        "The overload must be cured first.".into()
    } else {
        let runs = counted(forecast.runs as usize, "run");
        format!("The ceilings are high enough, yet {late} of {runs} missed it.")
    }
}

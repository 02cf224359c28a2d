//! The two pictures of docs/concepts.md, drawn from real runs. `UPDATE=1 cargo test` redraws them.

use super::data::ChartData;
use super::figure::{Dot, Figure, Line, Panel, Swatch};
use super::palette::{GREY, INK, Marker, Pen};
use super::scale::Scale;
use super::tests::run;
use super::{backlogs, render};
use crate::metrics::{Column, Metric};
use crate::queues::Backlog;
use crate::report::text::{number, seconds};

fn publish(name: &str, figure: &Figure) {
    let chart = render(name, figure).unwrap();
    if std::env::var_os("UPDATE").is_some() {
        let path = format!("{}/docs/pictures/{name}", env!("CARGO_MANIFEST_DIR"));
        std::fs::write(path, chart.png).unwrap();
    }
}

#[test]
fn the_timeline_of_a_poll_shows_the_lag_that_the_manual_quotes() {
    const JOB_ENDS: f64 = 23.0;
    let results = run(&format!(
        "duration = '1m'
        provider = {{ latency = '0s', jobs = {{ running = '{JOB_ENDS}s', retry_after = '5s' }} }}
        polling.clients = 1
        strategies.'every 2 s'.polling = {{ wait = 'fixed', interval = '2s' }}
        strategies.'Retry-After'.polling = {{ wait = 'retry-after' }}
        strategies.'every 10 s, ETag'.polling = {{ wait = 'fixed', interval = '10s', etag = true }}"
    ));
    let answers = [
        (Column::Status202, "202: the job is created"),
        (Column::Status200, "200: a poll gets the status"),
        (Column::Status304, "304: a poll finds no change"),
    ];
    let marker = |kind: usize| Marker {
        radius: 7.0,
        ..Marker::of(kind)
    };
    let strategies = Vec::from_iter(results.strategies.iter().rev());
    let mut panel = Panel {
        x: Scale::time(35.0, None),
        y: Scale::of_labels("", strategies.iter().map(|each| each.name.clone())),
        ..Panel::default()
    };
    let end = vec![(JOB_ENDS, panel.y.low), (JOB_ENDS, panel.y.high)];
    panel.marks.lines.push(Line::new(end, Pen::DASHED, None));
    let lag_pen = Pen::solid(GREY, 6.0);
    let mut shown = Vec::new();
    for (strategy, (row, _)) in strategies.iter().zip(&panel.y.ticks) {
        let lag = strategy.mean(Metric::DetectionLagMean).unwrap();
        let polls = strategy.mean(Metric::Polls).unwrap();
        let seen_at = JOB_ENDS + lag;
        let wait = vec![(JOB_ENDS, *row), (seen_at, *row)];
        panel.marks.lines.push(Line::new(wait, lag_pen, None));
        for (kind, (column, _)) in answers.iter().enumerate() {
            let counts = strategy.runs[0].series.values(*column).unwrap();
            for second in (0..counts.len()).filter(|second| counts[*second] > 0.0) {
                let is_last = second as f64 == seen_at.round();
                let label = is_last.then(|| format!("{polls} polls, lag {}", seconds(lag)));
                let dot = Dot::new((second as f64, *row), marker(kind), label);
                panel.marks.dots.push(dot);
            }
        }
        shown.push((polls, lag.round()));
    }
    // The first multiples of 10, 5 and 2 that are not before 23 are 30, 25 and 24.
    assert_eq!(shown, [(3.0, 7.0), (5.0, 2.0), (12.0, 1.0)]);

    let mut figure = Figure {
        title: "One job, polled in three ways".into(),
        source: "Simulated. The job takes 23 s, and Retry-After says 5 s.".into(),
        panels: vec![panel],
        ..Figure::default()
    };
    for (kind, (_, label)) in answers.iter().enumerate() {
        figure.add_to_legend(label, Swatch::Dot(marker(kind)));
    }
    figure.add_to_legend("the job ends", Swatch::Line(Pen::DASHED));
    figure.add_to_legend("detection lag", Swatch::Line(lag_pen));
    publish("poll.png", &figure);
}

#[test]
fn the_annotated_backlog_drains_as_the_manual_works_out() {
    let results = run("name = 'An outage of five minutes'
        duration = '25m'
        faults.outage = { kind = 'status', status = 503, from = '3m', until = '8m' }
        retry = { max_attempts = 1000, cap = '1s' }
        [ingest]
        arrivals = { rate = '40/s', process = 'even' }
        batch_size = 30
        limiter.rate = '2/s'");
    let drain = results.strategies[0].runs[0].drain(Backlog::Records);
    let drain = drain.unwrap();
    let (peak, measured) = (drain.peak as f64, drain.measured_s.0.unwrap());
    // 300 s × 40/s wait, and 60/s − 40/s takes them away.
    assert!((peak / 12_000.0 - 1.0).abs() < 0.01, "{peak}");
    assert!((measured / 600.0 - 1.0).abs() < 0.02, "{measured}");

    let mut figure = backlogs::drain(&ChartData::new(&results), Backlog::Records);
    let (top, drained) = (drain.peak_at_s, drain.peak_at_s + measured);
    let notes = [
        ((top - 150.0, peak / 2.0), "    grows at λ = 40/s".into()),
        ((top, peak), format!("B = {}", number(peak))),
        (
            (top + measured / 2.0, peak / 2.0),
            "falls at μ − λ = 20/s".into(),
        ),
        (
            (drained, 0.0),
            format!("drained, {} after the peak", seconds(measured)),
        ),
    ];
    let marker = Marker {
        colour: INK,
        ..Marker::of(0)
    };
    let dots = notes.map(|(at, text)| Dot::new(at, marker, Some(text)));
    figure.panels[0].title.clear();
    figure.panels[0].marks.dots.extend(dots);
    publish("backlog.png", &figure);
}

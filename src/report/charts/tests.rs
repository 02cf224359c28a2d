//! What the charts show, checked before it becomes pixels.

use super::data::ChartData;
use super::{backlogs, distributions, timelines};
use crate::analysis::simulate;
use crate::ledger::Measurement;
use crate::metrics::Column;
use crate::metrics::Metric;
use crate::queues::Backlog;
use crate::results::Results;
use crate::scenario::Source;

pub(super) fn run(scenario: &str) -> Results {
    let source = Source::parse("test.toml", scenario).unwrap();
    simulate(&source.plan(&[], &[]).unwrap()).unwrap()
}

#[test]
fn counts_in_wide_bins_are_drawn_as_rates() {
    let results = run("duration = '3h'\ningest.arrivals = { rate = '2/s', process = 'even' }");
    assert_eq!(results.strategies[0].runs[0].series.width().as_secs(), 10);
    let figure = timelines::load(&ChartData::new(&results));
    let points = &figure.panels[0].marks.lines[0].points;
    let whole_bins = &points[2..points.len() - 2];
    assert!(whole_bins.iter().all(|(_, rate)| *rate == 2.0));
    let (_, last) = points.last().unwrap();
    assert!((last - 2.0).abs() < 0.2, "the last sliver is at {last}");
}

#[test]
fn the_estimate_runs_from_the_peak_to_zero_at_the_estimated_time() {
    let results = run("duration = '1m'
        [ingest]
        backlog = 800
        arrivals = { rate = '20/s', process = 'even' }
        batch_size = 30
        limiter.rate = '2/s'");
    let figure = backlogs::drain(&ChartData::new(&results), Backlog::Records);
    let lines = &figure.panels[0].marks.lines;
    let [(start, peak), (end, left)] = lines.last().unwrap().points[..] else {
        panic!()
    };
    assert!(start == 0.0 && (peak - 800.0).abs() <= 1.0 && left.abs() < 1e-9);
    assert_eq!(end, peak / (60.0 - 20.0));
}

#[test]
fn several_runs_are_one_real_run_over_a_band_that_holds_them_all() {
    let results = run("duration = '1m'\nruns = 4\ningest.arrivals.rate = '20/s'");
    let requests = |run: &Measurement| run.series.values(Column::Requests).unwrap();
    let runs: Vec<_> = results.strategies[0].runs.iter().map(requests).collect();
    let marks = &timelines::load(&ChartData::new(&results)).panels[0].marks;
    let points = &marks.lines.last().unwrap().points[1..=60];
    let line: Vec<f64> = points.iter().map(|(_, rate)| *rate).collect();
    assert!(runs.iter().any(|run| run[..60] == line));
    for run in &runs {
        let mut bins = marks.bands[0].spans.iter().zip(run);
        assert!(bins.all(|(span, rate)| (span.low..=span.high).contains(rate)));
    }
}

#[test]
fn work_that_never_finished_keeps_the_line_short_and_is_named() {
    // One record a second, from time 0, for ten seconds.
    let results =
        run("duration = '9.5s'\ngrace = '0s'\ningest = { backlog = 40, limiter.rate = '1/s' }");
    let panel = &distributions::figure(
        &ChartData::new(&results),
        "",
        "",
        "",
        Metric::AcceptanceLatencyMean,
    )
    .panels[0];
    assert_eq!(panel.marks.highest(), 0.25);
    assert_eq!(panel.caption, "Never finished: default 75%");
}

#[test]
fn a_fault_that_only_some_strategies_meet_says_which() {
    let results = run("duration = '1m'
        ingest.arrivals.rate = '1/s'
        faults.outage = { kind = 'status', status = 503, from = '10s', until = '20s' }
        strategies = { hit = {}, spared.faults.outage.enabled = false }");
    let windows = timelines::load(&ChartData::new(&results)).windows;
    assert_eq!(windows.len(), 1);
    assert_eq!(windows[0].name, "outage (hit)");
    assert_eq!(windows[0].from..windows[0].until, 10.0..20.0);
}

#[test]
fn strategies_share_a_panel_only_if_they_would_look_alike() {
    let results = run("duration = '1m'
        ingest = { backlog = 3000, batch_size = 10, limiter.rate = '10/s' }
        strategies.a = {}
        strategies.b.provider.latency = '21ms'
        strategies.c.ingest.limiter.rate = '9/s'");
    let figure = backlogs::drain(&ChartData::new(&results), Backlog::Records);
    let titles = Vec::from_iter(figure.panels.iter().map(|panel| panel.title.as_str()));
    assert_eq!(titles, ["a, b", "c"]);
}

#[test]
fn a_limit_is_drawn_and_a_spike_does_not_flatten_the_rest() {
    let results = run("duration = '10m'
        provider.limits.a = { rate = '8/s', burst = 1000 }
        ingest = { backlog = 900, workers = 50, arrivals = { rate = '5/s', process = 'even' } }");
    let panel = &timelines::load(&ChartData::new(&results)).panels[0];
    assert!((8.0..50.0).contains(&panel.y.high), "{}", panel.y.high);
    let mut lines = panel.marks.lines.iter();
    assert!(lines.any(|line| line.points.iter().all(|(_, rate)| *rate == 8.0)));
}

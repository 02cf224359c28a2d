//! What the charts show, checked before it becomes pixels.

use super::figure::Figure;
use crate::analysis::simulate;
use crate::metrics::Column;
use crate::results::Results;
use crate::scenario::Source;

fn run(scenario: &str) -> Results {
    let source = Source::parse("test.toml", scenario).unwrap();
    simulate(&source.plan(&[], &[]).unwrap()).unwrap()
}

fn chart(results: &Results, name: &str) -> Figure {
    let mut figures = super::figures(results).into_iter();
    figures.find(|figure| figure.file_name == name).unwrap()
}

#[test]
fn counts_in_wide_bins_are_drawn_as_rates() {
    let results = run("duration = '3h'\ningest.arrivals = { rate = '2/s', process = 'even' }");
    assert_eq!(results.strategies[0].runs[0].series.width().as_secs(), 10);
    let points = &chart(&results, "load.png").panels[0].marks.lines[0].points;
    assert!(
        points[2..points.len() - 2]
            .iter()
            .all(|(_, rate)| *rate == 2.0)
    );
    let (_, last) = points.last().unwrap();
    assert!(
        (last - 2.0).abs() < 0.2,
        "the sliver of a bin at the end is drawn at {last}"
    );
}

#[test]
fn the_estimate_runs_from_the_peak_to_zero_at_the_estimated_time() {
    let results = run("duration = '1m'
        [ingest]
        backlog = 800
        arrivals = { rate = '20/s', process = 'even' }
        batch_size = 30
        limiter.rate = '2/s'");
    let lines = &chart(&results, "backlog.png").panels[0].marks.lines;
    let [(start, peak), (end, left)] = lines.last().unwrap().points[..] else {
        panic!()
    };
    assert!(start == 0.0 && (peak - 800.0).abs() <= 1.0 && left.abs() < 1e-9);
    assert_eq!(end, peak / (60.0 - 20.0));
}

#[test]
fn several_runs_are_one_real_run_over_a_band_that_holds_them_all() {
    let results = run("duration = '1m'\nruns = 4\ningest.arrivals.rate = '20/s'");
    let runs = results.strategies[0].runs.iter();
    let runs: Vec<_> = runs
        .filter_map(|run| run.series.values(Column::Requests))
        .collect();
    let marks = &chart(&results, "load.png").panels[0].marks;
    let line: Vec<f64> = marks.lines.last().unwrap().points[1..=60]
        .iter()
        .map(|at| at.1)
        .collect();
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
    let panel = &chart(&results, "acceptance-latency.png").panels[0];
    assert_eq!(panel.marks.highest(), 0.25);
    assert_eq!(panel.caption, "Never finished: default 75%");
}

#[test]
fn a_fault_that_only_some_strategies_meet_says_which() {
    let results = run("duration = '1m'
        ingest.arrivals.rate = '1/s'
        faults.outage = { kind = 'status', status = 503, from = '10s', until = '20s' }
        strategies = { hit = {}, spared.faults.outage.enabled = false }");
    let windows = chart(&results, "load.png").windows;
    let windows: Vec<_> = windows
        .iter()
        .map(|each| (&*each.name, each.from, each.until))
        .collect();
    assert_eq!(windows, [("outage (hit)", 10.0, 20.0)]);
}

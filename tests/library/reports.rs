//! The terminal report, the CSV files, the charts and the page.

use std::collections::HashMap;

use crate::analysis::simulate;
use crate::ledger::{Action, Decision, Reason};
use crate::metrics::{Column, Metric, Unit, Value};
use crate::report::{charts, csv, html, terminal, text};
use crate::results::{Engine, Finding, Results, Severity, StrategyResults};
use crate::scenario::{Class, Source};
use crate::time::{Duration, Time};
use textwrap::core::display_width;

const POLLING: &str = r#"
    duration = "1m"
    provider.jobs.running = { dist = "uniform", min = "10s", max = "20s" }
    polling.clients = 10
"#;

/// 600 records drain at 2 × 30 a second.
const INGEST: &str = r#"
    duration = "1m"
    ingest = { backlog = 600, batch_size = 30, limiter.rate = "2/s" }
"#;

fn run(base: &str, more: &str) -> Results {
    let source = Source::parse("test.toml", &format!("{base}\n{more}")).unwrap();
    simulate(&source.plan(&[], &[]).unwrap()).unwrap()
}

/// The one strategy under each of these names.
fn renamed(mut results: Results, names: impl IntoIterator<Item = String>) -> Results {
    let first = results.strategies.remove(0);
    let copy = |name| StrategyResults {
        name,
        ..first.clone()
    };
    Results {
        strategies: names.into_iter().map(copy).collect(),
        ..results
    }
}

fn screen(results: &Results) -> String {
    anstream::adapter::strip_str(&terminal::render_details(results)).to_string()
}

/// With each run of spaces and line breaks as one space.
fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(report: &str, phrases: &[&str]) {
    let words = words(report);
    let mut rest = &*words;
    for phrase in phrases {
        let Some((_, after)) = rest.split_once(phrase) else {
            panic!("no {phrase:?} in\n{report}")
        };
        rest = after;
    }
}

fn rows(write: impl Fn(&mut Vec<u8>) -> std::io::Result<()>) -> Vec<HashMap<String, String>> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    ::csv::Reader::from_reader(&*bytes)
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn rounding_never_makes_something_nothing_or_nearly_all_all() {
    for (unit, figure, expected) in [
        (Unit::Count, 1_234_567.0, "1,234,567"),
        (Unit::Count, -123_456.0, "-123,456"),
        (Unit::Count, 0.001, "0.001"),
        (Unit::Ratio, 0.9996, "99.96%"),
        (Unit::Ratio, 0.999_999_7, "99.99997%"),
        (Unit::Ratio, 1.0, "100%"),
        (Unit::Ratio, 0.000_001, "0.0001%"),
        (Unit::Money, 0.004, "0.004"),
        (Unit::Money, 1_234.5, "1,234.50"),
        (Unit::Bytes, 999_999.0, "1 MB"),
        (Unit::Seconds, 0.000_02, "20 µs"),
        (Unit::Seconds, 0.999_9, "1 s"),
        (Unit::Seconds, 1_799.7, "30m"),
        (Unit::Seconds, 5_400.0, "1h 30m"),
        (Unit::Seconds, 14.5 * 86_400.0, "14d 12h"),
        (Unit::Seconds, f64::INFINITY, "never"),
        (Unit::PerSecond, f64::INFINITY, "unlimited"),
    ] {
        assert_eq!(text::value(unit, figure.into()), expected);
    }
    assert_eq!(text::value(Unit::Count, Value::UNKNOWN), "unknown");
}

#[test]
fn no_two_metrics_share_a_label() {
    let labels: std::collections::HashSet<_> = Metric::ALL.iter().map(|m| m.label()).collect();
    assert_eq!(labels.len(), Metric::ALL.len());
}

proptest::proptest! {
    #[test]
    fn a_table_fits_the_screen_and_loses_no_figure(
        header in proptest::collection::vec("[a-z 漢é\\n\\x1b-]{0,120}", 1..20),
        label in "[a-z 字]{0,200}",
    ) {
        let figures: Vec<_> = (1..header.len()).map(|column| format!("{column},000,111 s")).collect();
        let table = text::table(header, vec![[vec![label], figures.clone()].concat()]);
        assert!(table.lines().all(|line| display_width(line) <= 100), "{table}");
        assert!(figures.iter().all(|figure| table.contains(figure)) && !table.contains('\x1b'));
    }
}

#[test]
fn twelve_strategies_with_long_and_wide_names_fit_100_columns() {
    let names =
        (1..=12).map(|place| format!("<{place}> {}", ["戦略", "long-name-"][place % 2].repeat(20)));
    let report = screen(&renamed(
        run(POLLING, "runs = 2\nthresholds.polls.min = 1"),
        names,
    ));
    assert!(
        report.lines().all(|line| display_width(line) <= 100),
        "{report}"
    );
    assert!((1..=12).all(|place| report.contains(&format!("<{place}>"))));
    assert_eq!(report.matches("(2/2) PASS").count(), 12);
}

#[test]
fn the_answer_and_losses_come_first_then_thresholds_figures_and_notes() {
    let mut results = run(
        POLLING,
        "thresholds = { jobs_started.max = 9, jobs_failed.max = 0 }",
    );
    let finding = |severity, text: &str| Finding {
        severity,
        strategies: vec![],
        text: text.into(),
    };
    results.findings = vec![
        finding(Severity::Loss, "Gone."),
        finding(Severity::Note, "Aside."),
    ];
    let phrases = [
        "FAIL: 1 of 2",
        "Loss: Gone.",
        "was missed: it was 10.",
        "≤ 9 10 FAIL",
        "≤ 0 0 PASS",
        "Jobs started 10",
        "Note: Aside.",
        "FAIL: 1 of 2",
    ];
    assert_says(&screen(&results), &phrases);
}

#[test]
fn only_the_sections_and_rows_that_apply_are_shown() {
    let report = screen(&run(POLLING, ""));
    assert_says(&report, &["Traffic", "304 Not Modified 0", "Polling"]);
    for absent in [
        "Ingest",
        "Webhooks",
        "Failures",
        "Cost",
        "Timeouts",
        "worst run",
    ] {
        assert!(!report.contains(absent), "{absent} in\n{report}");
    }
}

#[test]
fn a_loss_that_could_not_be_measured_is_shown_as_unknown() {
    let mut results = run(INGEST, "");
    assert!(!screen(&results).contains("Records lost"));
    let strategy = &mut results.strategies[0];
    strategy.runs[0]
        .measures
        .set(Metric::RecordsLost, Value::UNKNOWN);
    strategy.metrics["records_lost"].mean = Value::UNKNOWN;
    assert_says(&screen(&results), &["Records lost unknown"]);
}

#[test]
fn a_pass_names_the_strategies_that_were_not_judged() {
    let results = run(
        POLLING,
        "strategies = { naive = {}, sound.thresholds.polls.min = 1 }",
    );
    assert_says(
        &screen(&results),
        &["PASS: 1 of 1", "None applies to naive."],
    );
}

#[test]
fn a_value_just_over_its_bound_does_not_read_as_the_bound() {
    let mut results = run(POLLING, "thresholds.detection_lag_p99_s.max = 600");
    let check = &mut results.strategies[0].checks[0];
    (check.value, check.passed) = (600.004.into(), false);
    assert_says(&screen(&results), &["≤ 600 600.004 FAIL"]);
}

#[test]
fn the_estimate_stands_beside_the_measured_drain() {
    let results = run(INGEST, "");
    let phrases = [
        "Peak backlog B 600",
        "μ 60/s",
        "λ 0/s",
        "B/(μ−λ) 10 s",
        "Drain, measured",
    ];
    assert_says(&screen(&results), &phrases);
    let page = html::render(&results, &[]).unwrap();
    assert_says(
        &page,
        &[
            "2 requests/s × 30 records",
            "binds",
            "600 ÷ (60/s − 0/s) = 10 s",
        ],
    );
}

#[test]
fn a_backlog_that_will_not_drain_is_said_in_words() {
    let scenario = INGEST.replace("backlog = 600", "arrivals.rate = \"80/s\"");
    let phrases = [
        "will not drain",
        "no measured drain: it fell only because arrivals ended",
    ];
    assert_says(&screen(&run(&scenario, "")), &phrases);
}

#[test]
fn several_runs_show_an_interval_and_the_worst_run() {
    let results = run(&POLLING.replace("clients = 10", "clients = 50"), "runs = 5");
    let polls = results.strategies[0]
        .runs
        .iter()
        .filter_map(|run| run.measures.get(Metric::Polls));
    let worst = format!("worst run {}", polls.fold(0.0, f64::max));
    assert_says(&screen(&results), &["5 runs", "Polls", "±", &worst]);
}

#[test]
fn interrupted_and_live_results_say_so_first() {
    let results = Results {
        interrupted: true,
        engine: Engine::Live,
        ..run(POLLING, "")
    };
    for report in [screen(&results), html::render(&results, &[]).unwrap()] {
        assert_says(
            &report,
            &["Live, over real sockets", "INTERRUPTED", "Traffic"],
        );
    }
}

#[test]
fn names_stay_text_in_every_format() {
    let mut results = renamed(run(INGEST, ""), ["=1+1".into(), "<script>\x1b[2J".into()]);
    results.name = "</title><script>".into();
    assert!(!terminal::render(&results).contains("\x1b[2J"));
    let charts = charts::draw(&results).unwrap();
    assert!(
        !html::render(&results, &charts)
            .unwrap()
            .contains("<script>")
    );
    let files = [
        rows(|out| csv::summary(&results, out)),
        rows(|out| csv::runs(&results, out)),
        rows(|out| csv::timeseries(&results, true, out)),
    ];
    assert!(files.iter().all(|rows| rows[0]["strategy"] == "'=1+1"));
}

#[test]
fn the_summary_has_every_metric_with_unknown_empty_and_never_inf() {
    let mut results = run(
        POLLING,
        "polling.groups = { old.share = 0.3, new.share = 0.7 }",
    );
    results.strategies[0].metrics["detection_lag_max_s"].mean = Value::NEVER;
    let row = &rows(|out| csv::summary(&results, out))[0];
    assert!(
        Metric::ALL
            .iter()
            .all(|metric| row.contains_key(metric.name()))
    );
    let cells = [
        "jobs_started",
        "groups.old.jobs_started",
        "records_lost",
        "detection_lag_max_s",
    ];
    assert_eq!(cells.map(|name| &row[name]), ["10", "3", "", "inf"]);
}

#[test]
fn the_time_series_adds_up_to_each_run() {
    let results = run(POLLING, "runs = 2");
    let bins = rows(|out| csv::timeseries(&results, true, out));
    assert!(
        Column::ALL
            .iter()
            .all(|column| bins[0].contains_key(column.name()))
    );
    assert_eq!(
        ["time_s", "bin_s", "backlog"].map(|name| &bins[3][name]),
        ["3", "1", ""]
    );
    for (number, run) in ["1", "2"]
        .into_iter()
        .zip(rows(|out| csv::runs(&results, out)))
    {
        let own = bins.iter().filter(|bin| bin["run"] == number);
        let requests: u64 = own.map(|bin| bin["requests"].parse::<u64>().unwrap()).sum();
        assert_eq!(
            (&*run["run"], &run["requests"]),
            (number, &requests.to_string())
        );
    }
}

#[test]
fn a_decision_without_a_record_or_an_answer_leaves_those_cells_empty() {
    let decision = Decision {
        time: Time::at(Duration::from_millis(1_500)),
        record: None,
        request: Some(7),
        attempt: 2,
        status: None,
        class: Class::Indeterminate,
        action: Action::LookUp,
        wait: Duration::SECOND,
        reason: Reason::ConnectionReset,
    };
    let mut log = ::csv::Writer::from_writer(Vec::new());
    csv::decision(&mut log, "@a,b", 1, &decision).unwrap();
    assert_eq!(
        String::from_utf8(log.into_inner().unwrap()).unwrap(),
        "\"'@a,b\",1,1.5,,7,2,,indeterminate,look-up,1,connection-reset\n"
    );
}

#[test]
fn only_the_charts_that_apply_are_drawn_and_always_the_same() {
    for (scenario, expected) in [
        (POLLING, "load responses detection-lag load-against-lag"),
        (
            INGEST,
            "load responses backlog oldest-age acceptance-latency goodput",
        ),
    ] {
        let [first, again] = [(); 2].map(|()| charts::draw(&run(scenario, "")).unwrap());
        let names: Vec<_> = first
            .iter()
            .filter_map(|each| each.file_name.strip_suffix(".png"))
            .collect();
        assert_eq!(names.join(" "), expected);
        assert!(
            first
                .iter()
                .zip(&again)
                .all(|(one, other)| one.png == other.png)
        );
    }
}

/// How many pixels below the legend have this colour.
fn pixels_of(chart: &charts::Chart, colour: [u8; 3]) -> usize {
    let mut reader = png::Decoder::new(std::io::Cursor::new(&chart.png))
        .read_info()
        .unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
        .chunks(3)
        .skip(pixels.len() / 9)
        .filter(|pixel| *pixel == colour)
        .count()
}

const VERMILION: [u8; 3] = [0xd5, 0x5e, 0x00];
const BLUE: [u8; 3] = [0x00, 0x72, 0xb2];

#[test]
fn a_strategy_whose_line_lies_under_another_is_still_seen_in_every_chart() {
    let results = renamed(run(POLLING, ""), ["under".into(), "over".into()]);
    for chart in charts::draw(&results).unwrap() {
        let seen = [VERMILION, BLUE].map(|colour| pixels_of(&chart, colour));
        assert!(
            seen.iter().all(|pixels| *pixels > 100),
            "{}: {seen:?}",
            chart.file_name
        );
    }
}

#[test]
fn a_front_draws_its_finite_points_and_survives_the_others() {
    let row = |point, strategy, x: Option<u32>, y: &str| {
        serde_json::json!({
            "point": point, "strategy": strategy, "objections": [],
            "metrics": { "requests": x, "detection_lag_p99_s": serde_json::from_str::<serde_json::Value>(y).unwrap() },
        })
    };
    let sweep = serde_json::json!({
        "format_version": 1, "name": "Sweep", "command": "", "fingerprint": "", "interrupted": false,
        "shard": { "number": 1, "of": 1 },
        "question": { "axes": [{ "key": "polling.interval", "values": ["1s", "2s"] }] },
        "front": ["requests", "detection_lag_p99_s"], "strategies": ["a", "b"],
        "rows": [
            row(0, "a", Some(9), "1"), row(0, "b", Some(1), r#""inf""#),
            row(1, "a", Some(5), "2"), row(1, "b", None, "1"),
        ],
    });
    let charts = charts::draw_sweep(&serde_json::from_value(sweep).unwrap()).unwrap();
    let [drawn, left_out] = [VERMILION, BLUE].map(|colour| pixels_of(&charts[0], colour));
    assert!(drawn > 0 && left_out == 0);
}

#[test]
fn the_page_holds_everything_in_the_order_of_a_review() {
    let more = "thresholds.polls.min = 1\nstrategies = { a = {}, b.polling.etag = true }";
    let results = Results {
        command: "simctl run x.toml".into(),
        ..run(POLLING, more)
    };
    let charts = charts::draw(&results).unwrap();
    let page = html::render(&results, &charts).unwrap();
    let differences = [
        "Where the strategies differ",
        "polling.etag",
        "false",
        "true",
    ];
    let ending = [
        "What they share",
        "uniform, min 10s, max 20s",
        "simctl run x.toml",
    ];
    assert_says(
        &page,
        &[
            &["PASS", "<h2>Thresholds", "<h2>Figures", "More charts"][..],
            &differences,
            &ending,
        ]
        .concat(),
    );
    assert_eq!(page.matches("<figure").count(), charts.len());
    assert!(!page.contains("src=") && !page.contains("href="));
}

#[test]
fn a_near_miss_is_not_rounded_onto_its_bound() {
    let text = "duration = '1s'\nprovider.latency = '1004ms'\ningest.backlog = 1";
    let results = run(text, "thresholds.latency_max_s.max = '1s'");
    assert_says(&screen(&results), &["was missed: it was 1.004."]);
}

//! Overrides, and what a scenario's mistakes are answered with.

use crate::engine::{Control, RunOptions, simulated};
use crate::scenario::Source;
use proptest::prelude::*;
use proptest::sample::select;

use super::model::{plan, refusal, run, try_plan};
use super::properties::seeded;

const FILE: &str = r#"duration = "1m"

[provider.jobs]
running = { dist = "uniform", min = "1s", max = "9s" }
retry_after = "3s"

[faults.outage]
kind = "status"
status = 503
from = "10s"
until = "20s"

[polling]
clients = 5

[ingest.arrivals]
stages = [{ rate = "2/s", for = "10s" }, { rate = "1/s" }]
process = "even"

[strategies.slow]
polling.interval = "9s"
"#;

fn resolved(sets: &[&str]) -> serde_json::Value {
    serde_json::to_value(&plan(FILE, sets).strategies[0].scenario).unwrap()
}

#[test]
fn the_command_line_wins_over_a_strategy_which_wins_over_the_file() {
    assert_eq!(resolved(&[])["polling"]["interval"], "9s");
    assert_eq!(
        resolved(&["polling.interval=2 S"])["polling"]["interval"],
        "2s"
    );
    assert_eq!(resolved(&["polling.interval=2s"])["polling"]["clients"], 5);
}

#[test]
fn a_list_takes_an_index() {
    run(FILE, &["ingest.arrivals.stages.1.rate=3/s"]).is("records_arrived", 20 + 150);
    assert!(
        refusal(FILE, &["ingest.arrivals.stages.2.rate=3/s"])
            .contains("stages.2: expected an index below 2")
    );
}

#[test]
fn a_new_kind_replaces_the_old_and_the_same_kind_merges() {
    let running = |set| resolved(&[set])["provider"]["jobs"]["running"].to_string();
    assert_eq!(
        running("provider.jobs.running.max=4s"),
        r#"{"dist":"uniform","min":"1s","max":"4s"}"#
    );
    assert_eq!(
        running("provider.jobs.running={ dist = 'exponential', mean = '2s' }"),
        r#"{"dist":"exponential","mean":"2s"}"#
    );
    run(FILE, &["ingest.arrivals.rate=5/s"]).is("records_arrived", 300);
    assert_eq!(
        resolved(&["provider.jobs.retry_after.running=8s"])["provider"]["jobs"]["retry_after"]
            .to_string(),
        r#"{"queued":"3s","running":"8s"}"#
    );
}

#[test]
fn enabled_switches_off_a_fault_or_a_workload() {
    run(FILE, &["faults.outage.enabled=false"]).is("status_503", 0);
    assert!(resolved(&["polling.enabled=false"])["polling"].is_null());
    assert!(
        refusal(FILE, &["faults.outgae.enabled=false"])
            .contains("faults.outgae: nothing has this name")
    );
    assert!(
        refusal(FILE, &["faults.outage={ enabled = false, staus = 1 }"])
            .contains("did you mean `status`?")
    );
}

#[test]
fn a_mistake_in_the_file_names_its_line_its_key_and_what_was_expected() {
    let cases = [
        (
            "clients = 5",
            "cleints = 5",
            "test.toml:14: polling.cleints: unknown key `cleints`; did you mean `clients`?",
        ),
        (
            "clients = 5",
            "clients = -5",
            "test.toml:14: polling.clients: expected a whole number from 0 to 20000000, found -5",
        ),
        (
            r#"from = "10s""#,
            "from = 10",
            r#"test.toml:10: faults.outage.from: "10" is not a duration: it needs a unit"#,
        ),
        (
            r#"from = "10s""#,
            "from = 10s",
            "test.toml:10: from: not valid TOML",
        ),
        (
            r#"from = "10s""#,
            "probability = 5",
            "test.toml:10: faults.outage.probability: expected a probability from 0 to 1",
        ),
        (
            r#"from = "10s""#,
            "probability = nan",
            "test.toml:10: faults.outage.probability: expected a probability from 0 to 1",
        ),
        (
            r#"from = "10s""#,
            r#"from = "30s""#,
            "test.toml:11: faults.outage.until: 20s is before `from`, which is 30s",
        ),
        (
            r#"from = "10s""#,
            r#"add = "1s""#,
            "test.toml:10: faults.outage.add: this kind of fault does not take it",
        ),
        (
            "status = 503",
            "status = 101",
            "test.toml:9: faults.outage.status: expected a whole number from 200 to 599",
        ),
        (
            r#""status""#,
            r#""Status""#,
            "test.toml:8: faults.outage.kind: unknown value `Status`; did you mean `status`?",
        ),
        (
            r#"max = "9s""#,
            r#"max = "0.5s""#,
            "test.toml:4: provider.jobs.running.max: it is less than `min`",
        ),
        (
            r#"{ rate = "1/s" }"#,
            "{ rate = 1 }",
            r#"test.toml:17: ingest.arrivals.stages.1.rate: "1" is not a rate"#,
        ),
        (
            "polling.interval",
            "polling.intervall",
            "test.toml:21: polling.intervall: unknown key `intervall`; did you mean `interval`?",
        ),
        (
            "polling.interval",
            "polling.enable",
            "test.toml:21: polling.enable: unknown key `enable`; did you mean `enabled`?",
        ),
        (
            r#"polling.interval = "9s""#,
            "thresholds.detection_lag_p99 = { max = 1 }",
            "test.toml:21: thresholds.detection_lag_p99: unknown metric; did you mean `detection_lag_p99_s`?",
        ),
        (
            r#"polling.interval = "9s""#,
            "thresholds.polls = 7",
            "test.toml:21: thresholds.polls: found integer `7`, expected a table",
        ),
        (
            r#"duration = "1m""#,
            "",
            "test.toml: duration: it is required",
        ),
    ];
    for (right, wrong, expected) in cases {
        let found = refusal(&FILE.replace(right, wrong), &[]);
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn a_mistake_in_an_override_or_a_strategy_name_is_named_too() {
    assert_eq!(
        refusal(FILE, &["polling.etga=true"]),
        "test.toml with polling.etga=true: polling.etga: unknown key `etga`; did you mean `etag`?"
    );
    let unknown = Source::parse("test.toml", FILE)
        .unwrap()
        .plan(&["slwo".into()], &[])
        .unwrap_err();
    assert_eq!(
        unknown.to_string(),
        "test.toml has no strategy `slwo`; did you mean `slow`?"
    );
}

#[test]
fn a_limit_on_writes_at_an_endpoint_that_takes_none_is_refused() {
    let limit = "provider.limits.x={ rate = '1/s', writes_only = true, endpoint = 'status' }";
    assert!(refusal(FILE, &[limit]).contains("would limit nothing"));
}

#[test]
fn a_header_fault_cannot_break_the_message() {
    for (keys, cause) in [
        ("name = 'Content-Length', value = '1'", "frames the message"),
        (r#"name = 'X', value = "a\r\nb: c""#, "control character"),
    ] {
        assert!(
            refusal(
                FILE,
                &[&format!("faults.raw={{ kind = 'header', {keys} }}")]
            )
            .contains(cause)
        );
    }
}

#[test]
fn a_scenario_within_the_limits_loads_and_one_past_them_is_refused_at_once() {
    for set in [
        "polling.clients=10_000_000",
        "ingest.backlog=100_000_000",
        "duration=90d",
    ] {
        assert!(try_plan(FILE, &[set]).is_ok(), "{set}");
    }
    for (set, limit) in [
        ("polling.clients=20000001", "20000000"),
        ("ingest.arrivals.rate=1e9/s", "1000000000"),
        ("duration=367d", "366d"),
    ] {
        assert!(refusal(FILE, &[set]).contains(limit), "{set}");
    }
}

#[test]
fn a_runaway_is_stopped_with_its_cause() {
    let stopped = |sets: &[&str]| {
        simulated::run(
            &plan(FILE, sets).strategies[0].scenario,
            RunOptions::new(1, &Control::new()),
        )
        .unwrap_err()
        .to_string()
    };
    assert!(
        stopped(&[
            "polling={ wait = 'fixed', interval = '0s' }",
            "provider.latency=0s"
        ])
        .contains("a poller is spinning")
    );
    assert!(
        stopped(&["max_events=5000", "ingest.backlog=100000", "duration=1h"])
            .contains("`max_events`")
    );
}

#[test]
fn a_setting_with_no_effect_under_any_strategy_gets_a_warning() {
    let warnings = |text: &str, sets: &[&str]| plan(text, sets).warnings;
    assert_eq!(warnings(FILE, &[]), [""; 0]);
    let idle = FILE.replace(
        "clients = 5",
        "clients = 5\nmax_jitter = '2s'\ninterval = '4s'",
    );
    let expected = [
        "test.toml:15: polling.max_jitter has no effect: `jitter` is 0",
        "test.toml:16: polling.interval has no effect: every strategy overrides it",
    ];
    assert_eq!(warnings(&idle, &[]), expected);
    assert_eq!(
        warnings(
            &format!("{idle}[strategies.other]\npolling.jitter = 1"),
            &[]
        ),
        [""; 0]
    );
    assert!(warnings(FILE, &["provider.queue=5"])[0].contains("provider.queue has no effect"));
    assert!(
        warnings(FILE, &["duration=5s", "faults.outage.enabled=false"])[0]
            .contains("10 arrivals fall after `duration`")
    );
}

#[test]
fn a_file_saved_by_windows_reads_as_a_clean_one() {
    let folder = tempfile::tempdir().unwrap();
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let path = folder.path().join("test.toml");
        std::fs::write(&path, bytes).unwrap();
        let read = Source::read(&path).unwrap().plan(&[], &[]).unwrap();
        assert_eq!(
            serde_json::to_value(&read.strategies[0].scenario).unwrap(),
            resolved(&[])
        );
    }
}

#[test]
fn a_trace_yields_exactly_its_counts_and_reports_rows_past_the_end() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("bins.csv"),
        "time,count\n0,7\n10,0\n30,41\n40,5\n",
    )
    .unwrap();
    std::fs::write(
        folder.path().join("each.csv"),
        "time\n100.5\n100\n103.25\n103.25\n190\n",
    )
    .unwrap();
    let cases = [
        ("bins.csv", "process = 'even'", 48, 5),
        ("bins.csv", "scale = 2.2", 105, 11),
        ("each.csv", "scale = 1", 4, 1),
        ("each.csv", "scale = 3", 12, 3),
    ];
    for (file, more, arrivals, late) in cases {
        let text = format!("duration = '40s'\n[ingest.arrivals]\ntrace = '{file}'\n{more}");
        let plan = Source::parse(folder.path().join("test.toml"), &text)
            .unwrap()
            .plan(&[], &[])
            .unwrap();
        assert!(
            plan.warnings[0].contains(&format!("{late} arrivals fall after")),
            "{:?}",
            plan.warnings
        );
        let results = crate::analysis::simulate(&plan).unwrap();
        assert!(
            results
                .findings
                .iter()
                .any(|finding| finding.text == plan.warnings[0])
        );
        assert_eq!(
            results.strategies[0].runs[0]
                .measures
                .named("records_accepted"),
            Some(arrivals.into()),
            "{file} {more}"
        );
    }
}

/// Every key in the schema, with a name for each table that takes one.
fn all_keys() -> Vec<String> {
    let keys = super::reference::keys().into_iter().map(|key| {
        key.path
            .replace("NAME", "it")
            .replace(".N.", ".0.")
            .replace("STATE", "failed")
            .replace("ENDPOINT", "records")
    });
    keys.filter(|key| key != "max_events").collect()
}

const EXTREMES: [&str; 24] = [
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e-300",
    "1e300",
    "nan",
    "250",
    "99999",
    "true",
    "false",
    "0s",
    "1ns",
    "1ms",
    "366d",
    "580y",
    "0/s",
    "0.000001/366d",
    "1e12/1ns",
    "1GB",
    "[]",
    "{ dist = 'lognormal', median = '1ns', p99 = '580y' }",
    "{ dist = 'exponential', mean = '500y' }",
];

const EVERYTHING: &str = r#"
duration = "20s"
max_events = 20_000
provider.jobs.running = "3s"
provider.limits.it.rate = "50/s"
provider.quota = { records = 100, renews = "5s" }
faults.it = { kind = "status", status = 503, probability = 0.3 }
polling = { clients = 4, groups.it = {}, cancel = { share = 0.5, after = "2s" } }
ingest = { backlog = 20, arrivals.rate = "3/s", limiter.rate = "9/s", limiters.it.rate = "9/s", backfill.backlog = 9 }
background.it.arrivals.rate = "1/s"
retry = { budget = { ratio = 0.5, capacity = 9 }, breaker = {}, sdk = {} }
webhooks = { shipments = 5, arrivals.rate = "2/s", reconcile.interval = "5s", consumers.rate = "5/s" }
"#;

fn survives(sets: &[String]) -> bool {
    let sets: Vec<&str> = sets.iter().map(String::as_str).collect();
    let plan = match try_plan(EVERYTHING, &sets) {
        Ok(plan) => plan,
        Err(refusal) => return refusal.to_string().starts_with("test.toml"),
    };
    // A verdict's hidden simulations take far longer than these runs, so one in fifty gets them.
    let is_judged = sets.concat().bytes().map(u32::from).sum::<u32>() % 50 == 0;
    let figures = if is_judged {
        let results = crate::analysis::simulate(&plan).map_err(|error| error.to_string());
        results.map(|all| Vec::from_iter(all.strategies[0].metrics.values().map(|each| each.mean)))
    } else {
        let control = Control::new();
        let run = simulated::run(&plan.strategies[0].scenario, RunOptions::new(1, &control));
        run.map(|run| Vec::from_iter(run.measures.0.into_values()))
            .map_err(|error| error.to_string())
    };
    match figures {
        Ok(figures) => figures
            .iter()
            .all(|each| each.0.is_none_or(|figure| figure >= 0.0)),
        Err(runaway) => runaway.contains("was stopped"),
    }
}

#[test]
fn no_extreme_value_of_any_key_panics_hangs_or_gives_a_negative_or_nan() {
    for key in all_keys() {
        for value in EXTREMES {
            assert!(survives(&[format!("{key}={value}")]), "{key}={value}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn nor_does_any_mix_of_those_that_load(sets in proptest::collection::vec((select(all_keys()), select(&EXTREMES[..])), 40)) {
        let sets = sets.iter().map(|(key, value)| format!("{key}={value}"));
        let loading: Vec<String> = sets.filter(|set| !set.starts_with("runs") && try_plan(EVERYTHING, &[set]).is_ok()).collect();
        prop_assert!(survives(&loading));
    }

    #[test]
    fn a_mangled_file_loads_or_is_refused_by_name(at in 0..FILE.len(), cut in 0..9usize, inserted in "[\\[\\]{}=.,\"'#\n a-z0-9µ\u{feff}]{0,4}") {
        let mangled = format!("{}{inserted}{}", &FILE[..at], &FILE[(at + cut).min(FILE.len())..]);
        if let Err(refusal) = try_plan(&mangled, &[]) {
            prop_assert!(refusal.to_string().starts_with("test.toml"));
        }
    }
}

#[test]
fn a_suggestion_never_changes_the_meaning() {
    for (line, listed) in [
        (
            "provider.latency = { dist = 'lognormal', median = '1s', p95 = '2s' }",
            "`p99`",
        ),
        (
            "provider.latency = { dist = 'lognormal', mean = '1s', p99 = '2s' }",
            "`median`",
        ),
        (
            "polling = { clients = 1, max_interval = '3s' }",
            "a key of [watch]",
        ),
        ("thresholds.peak_rpm.max = 1", "`peak_rps`"),
        ("retry.max_retries = 1", "`max_attempts`"),
        (
            "thresholds.detection_lag_p90_s.max = 1",
            "`detection_lag_p99_s`",
        ),
        (
            "thresholds.detection_lag_p99_ms.max = 1",
            "`detection_lag_p99_s`",
        ),
    ] {
        let source = Source::parse(
            "s.toml",
            &format!("duration = '1m'\ningest.backlog = 1\n{line}"),
        )
        .unwrap();
        let message = source.plan(&[], &[]).unwrap_err().to_string();
        assert!(
            message.contains(listed) && !message.contains("did you mean"),
            "{message}"
        );
    }
}

#[test]
fn a_groups_histogram_is_replaced_whole_though_it_inherits_its_kind() {
    let text = "duration = '1m'
        provider.jobs.running = '9s'
        polling = { clients = 1, start = { dist = 'histogram', buckets = { 1 = 1 } }, groups.a.start.buckets = { 2 = 5 } }";
    let plan = plan(text, &["polling.groups.a.start.buckets={ 8 = 9 }"]);
    let polling = plan.strategies[0].scenario.polling.as_ref().unwrap();
    // It is even from 0 to 8 s. Were the bucket at 2 s kept, the mean would be under 3 s.
    assert!((polling.groups["a"].start.mean().as_secs_f64() - 4.0).abs() < 0.01);
}

#[test]
fn a_date_under_a_misspelt_key_gets_the_message_about_that_key() {
    let text = "start = 2027-03-01\nfault.x = { kind = 'stall', from = 2027-03-02 }";
    assert!(refusal(text, &[]).contains("did you mean `faults`"));
}

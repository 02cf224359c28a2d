//! Limits, prices and times that count tokens or points, held to arithmetic.

use proptest::prelude::*;
use proptest::sample::select;

use super::model::{refusal, results, run};
use super::properties::seeded;
use crate::metrics::Column;
use crate::protocol::RecordId;
use crate::random::Seed;

/// A record costs 500, so the limit allows 20 a second.
const TOKENS: &str = r#"
duration = "20m"
provider.limits.tpm = { rate = "600000/min", counts = ["input", "output"] }
[ingest]
backlog = 12_000
workers = 8
units = { input = 400, output = 100 }
"#;
const NO_LIMIT: &str = "provider.limits.tpm.enabled=false";
const LIMITER: &str = "ingest.limiter={ rate = '600000/min', counts = ['input', 'output'] }";
const VARYING: &str = "ingest.units.input={ dist = 'exponential', mean = 400 }";

fn says(sets: &[&str], words: &str) -> bool {
    let findings = results(TOKENS, sets).findings;
    findings.iter().any(|finding| finding.text.contains(words))
}

#[test]
fn capacity_is_the_rate_over_the_mean_cost_on_either_side() {
    for side in [&[][..], &[NO_LIMIT, LIMITER]] {
        for (sizes, tolerance) in [
            ("ingest.batch_size=1", 0.005),
            ("ingest.batch_size=7", 0.005),
            (VARYING, 0.02),
        ] {
            // The first minute's worth goes at once.
            run(TOKENS, &[side, &[sizes, "retry.max_attempts=100"]].concat())
                .is("capacity_per_s", 20)
                .is("records_accepted", 12_000)
                .is_within(
                    "acceptance_latency_max_s",
                    (12_000 - 1_200) / 20,
                    tolerance + 0.01,
                );
        }
    }
    run(TOKENS, &["provider.limits.tpm.counts=output"]).is("capacity_per_s", 100);
    assert!(says(
        &[],
        "`provider.limits.tpm` binds: 10000 (input + output)/s ÷ 500 a record gives 20 records/s"
    ));
}

#[test]
fn arrivals_beyond_the_tokens_are_an_overload() {
    for (rate, overloaded) in [("19/s", 0), ("21/s", 1)] {
        let arrivals = format!("ingest={{ backlog = 0, arrivals.rate = '{rate}' }}");
        run(TOKENS, &[VARYING, &arrivals, "duration=1m"]).is("overloaded", overloaded);
    }
}

#[test]
fn an_estimate_is_settled_kept_or_ignored() {
    // With the estimate a record costs 1,000, which halves the rate only if it is never corrected.
    for (charge, capacity) in [("settled", 20), ("estimate", 10), ("actual", 20)] {
        for (side, key) in [
            (&[][..], "provider.limits.tpm"),
            (&[NO_LIMIT, LIMITER], "ingest.limiter"),
        ] {
            let charged = format!("{key}.charge={charge}");
            run(
                TOKENS,
                &[side, &["ingest.estimates.output=600", &charged]].concat(),
            )
            .is("capacity_per_s", capacity)
            .is_within("acceptance_latency_max_s", 12_000 / capacity - 60, 0.015);
        }
    }
}

#[test]
fn an_estimate_that_is_too_low_becomes_a_debt() {
    for algorithm in ["token-bucket", "fixed-window", "sliding-window"] {
        let limiter = format!("ingest.limiter.algorithm={algorithm}");
        let sets = [
            NO_LIMIT,
            LIMITER,
            &limiter,
            "ingest.estimates={ input = 0, output = 0 }",
        ];
        let latest = run(TOKENS, &sets).get("acceptance_latency_max_s");
        assert!((530.0..550.0).contains(&latest), "{algorithm}: {latest}");
    }
}

#[test]
fn estimates_that_are_given_back_leave_the_capacity_alone() {
    // Ten estimates of 60,000 fill the bucket, but it goes on filling while they are held.
    let sets = [
        NO_LIMIT,
        LIMITER,
        "ingest={ workers = 100, estimates.output = 59600, backlog = 60000 }",
        "provider.latency=1s",
        "grace=2h",
    ];
    run(TOKENS, &sets)
        .is("capacity_per_s", 20)
        .is_within("drain_measured_s", 3000, 0.03);
}

#[test]
fn a_request_that_can_never_fit_fails_at_once_and_holds_up_nothing() {
    let large =
        "ingest={ backlog = 100, units.input = { dist = 'uniform', min = 0, max = 1200000 } }";
    let too_large = (0..100).filter(|nth| {
        let units = &super::model::plan(TOKENS, &[large]).strategies[0]
            .scenario
            .units;
        units.of_record(Seed::new(1, 1), RecordId(2 * nth)).actual.0[0] + 100 > 600_000
    });
    let too_large = too_large.count() as f64;
    assert!((35.0..65.0).contains(&too_large));
    run(TOKENS, &[large, "retry.max_attempts=1000"])
        .is("records_rejected_with_batch", too_large)
        .is("records_accepted", 100.0 - too_large);
    run(TOKENS, &[large, NO_LIMIT, LIMITER])
        .is("records_dead_lettered", too_large)
        .is("requests", 100.0 - too_large);
    for sets in [&[large][..], &[large, NO_LIMIT, LIMITER]] {
        assert!(says(
            sets,
            "because a request cost more than a limit can ever admit"
        ));
    }
}

#[test]
fn a_record_that_waits_for_room_is_not_overtaken_by_smaller_ones() {
    let sets = [
        NO_LIMIT,
        LIMITER,
        VARYING,
        "ingest={ workers = 50, limiter.burst = 8000 }",
    ];
    // In order, the oldest record that waits is never one that a later one has passed.
    let measured = run(
        TOKENS,
        &[
            &sets[..],
            &[
                "ingest={ backlog = 0, arrivals.rate = '25/s' }",
                "duration=2m",
            ],
        ]
        .concat(),
    );
    let longest = measured.get("backlog_peak") / 20.0;
    measured.is_within("acceptance_latency_max_s", longest, 0.1);
}

#[test]
fn endpoints_cost_points_and_share_them() {
    let text = r#"
        duration = "10m"
        provider.jobs = { running = "1s", retry_after = "1s" }
        provider.endpoints = { create.units.points = 5, status.units.points = 1 }
        provider.limits.points = { rate = "720/min", counts = "points" }
        polling.arrivals = { rate = "1.9/s", process = "even" }
    "#;
    // A job needs a creation and one poll, so 12 points a second serve two.
    run(text, &[])
        .is("overloaded", 0)
        .is("units.points.sent", 1_140 * 6)
        .is("units.points.wasted", 0);
    run(text, &["polling.arrivals.rate=2.1/s"]).is("overloaded", 1);
}

#[test]
fn units_bound_a_batch_on_either_side() {
    run(
        TOKENS,
        &[
            NO_LIMIT,
            "ingest={ batch_size = 100, batch_units.input = 2100 }",
        ],
    )
    .is("requests", 12_000 / 5);
    // The client goes by its estimate, and the provider by the truth.
    let sets = [
        NO_LIMIT,
        "ingest={ batch_size = 100, batch_units.input = 2000, estimates.input = 200 }",
        "provider.records.max_units.input=2000",
    ];
    run(TOKENS, &sets)
        .is("records_rejected_with_batch", 12_000)
        .is("capacity_per_s", 0);
}

#[test]
fn units_take_time_and_spend_a_quota() {
    run(
        TOKENS,
        &[
            NO_LIMIT,
            "provider={ latency = '100ms', latency_per_unit.output = '4ms' }",
        ],
    )
    .is("latency_mean_s", 0.5)
    .is("capacity_per_s", 16);
    run(
        TOKENS,
        &[
            NO_LIMIT,
            "provider.quota={ amount = 1000100, counts = 'input' }",
        ],
    )
    .is("records_accepted", 2_500)
    .is("quota_used", 1_000_000);
}

#[test]
fn failed_attempts_are_wasted_and_only_those_served_are_paid_for() {
    let sets = [
        NO_LIMIT,
        "ingest.backlog=100",
        "prices.units={ input = 0.01, output = 0.1 }",
        "faults.down={ kind = 'status', status = 500, first = 10 }",
        "faults.lost={ kind = 'lost-response', first = 3 }",
        "retry.on_ambiguous=retry",
    ];
    run(TOKENS, &sets)
        .is("units.input.sent", 113 * 400)
        .is("units.input.accepted", 100 * 400)
        .is("units.output.wasted", 13 * 100)
        .is("cost", 103 * (4 + 10));
}

#[test]
fn a_record_takes_its_amounts_from_its_own_row() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.csv");
    let with_trace = |content: &str| {
        std::fs::write(&file, content).unwrap();
        format!(
            "ingest={{ backlog = 0, arrivals.trace = {:?}, units.input.column = 'tokens', units.output = 0 }}",
            file.display().to_string()
        )
    };
    // The rows are out of order, and a record's size shows in when it is answered.
    let trace = with_trace("seconds,tokens\n20,\"3,000\"\n0,1000\n10,2000\n");
    let sets = [
        &trace,
        "provider={ latency = '0s', latency_per_unit.input = '1ms' }",
    ];
    let accepted = run(TOKENS, &sets).series(Column::RecordsAccepted);
    assert_eq!([accepted[1], accepted[12], accepted[23]], [1.0; 3]);
    for (more, total) in [
        ("ingest.arrivals.scale=2", 12_000),
        ("ingest.arrivals.scale=0.5", 2_000),
        ("ingest.arrivals.repeat=1m", 120_000),
        ("duration=15s", 3_000),
    ] {
        run(TOKENS, &[&trace, more]).is("units.input.accepted", total);
    }
    for (content, words) in [
        ("seconds,tokens\n0,5\n7,\n9,1\n", "is not an amount"),
        ("seconds,tokens\n0,5\n7,-1\n", "is not an amount"),
        (
            "seconds,count,tokens\n0,5,1\n60,2,1\n",
            "one row for each record",
        ),
        ("seconds,size\n0,5\n7,1\n", "the columns are"),
    ] {
        let message = refusal(TOKENS, &[&with_trace(content)]);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_mistake_in_a_unit_is_refused_at_its_key() {
    for (set, words) in [
        ("provider.limits.tpm.counts=inptu", "`input`"),
        (
            "provider.limits.tpm.counts=['input','input']",
            "listed twice",
        ),
        (
            "provider.limits.tpm.counts=['input','requests']",
            "cannot be added",
        ),
        ("provider.limits.tpm.endpoint=status", "would limit nothing"),
        ("ingest.units.input=-1", "from 0 to 1e9"),
        ("ingest.units.records=1", "another name"),
        (
            "ingest.units.input.column=x",
            "needs `ingest.arrivals.trace`",
        ),
        ("ingest.estimates.other=1", "ingest.estimates.other"),
        ("ingest.batch_units.other=1", "ingest.batch_units.other"),
        ("prices.units.other=1", "prices.units.other"),
        (
            "provider.latency_per_unit.other=1s",
            "provider.latency_per_unit.other",
        ),
        (
            "provider.quota={ records = 5, counts = 'input' }",
            "takes `amount`",
        ),
        ("thresholds.units.other.sent.max=1", "unknown metric"),
        (
            "changes.a={ at = '1s', set.provider.endpoints.records.units.input = 1 }",
            "cannot change in mid-run",
        ),
    ] {
        let message = refusal(TOKENS, &[set]);
        assert!(message.contains(words), "{set}: {message}");
    }
}

#[test]
fn in_the_shipped_scenario_each_limit_binds_in_turn() {
    let results = results(include_str!("../../scenarios/llm.toml"), &[]);
    let binds = |strategy: usize| {
        let drain = &results.strategies[strategy].runs[0].drains[0];
        drain.capacity.binding().unwrap().key.clone()
    };
    assert_eq!(
        [binds(0), binds(1)],
        ["ingest.limiters.rpm", "ingest.limiters.tpm"]
    );
}

proptest! {
    #![proptest_config(seeded(36))]

    #[test]
    fn no_limit_admits_more_than_its_bound_of_random_costs(
        algorithm in select(&["token-bucket", "fixed-window", "sliding-window"][..]),
        (seed, mean, batch, workers) in (0..1000u32, 1..300u32, 1..5u32, 1..20u32),
        (seconds, is_client, estimate) in (1..120u32, any::<bool>(), 0..3u32),
    ) {
        let limit = format!("{{ rate = '10000/10s', algorithm = '{algorithm}', counts = 'input' }}");
        let limit = if is_client { format!("ingest.limiter={limit}") } else { format!("provider.limits.own={limit}") };
        let ingest = format!("ingest={{ backlog = 200000, batch_size = {batch}, workers = {workers}, units.input = {{ dist = 'uniform', min = 0, max = {} }} }}", 2 * mean);
        let estimate = format!("ingest.estimates.{}={}", if estimate == 0 { "output" } else { "input" }, 2 * mean);
        let sets = [NO_LIMIT, &limit, &ingest, &estimate, &format!("seed={seed}"), &format!("duration={seconds}s"), "grace=0s", "provider.latency=1ms"];
        let admitted = run(TOKENS, &sets).get("units.input.accepted");
        let bound = match algorithm {
            "token-bucket" => 10_000 + 2 * mean * batch + 1_000 * seconds,
            _ => 10_000 * (seconds / 10 + 1),
        };
        prop_assert!(admitted <= f64::from(bound), "{admitted} > {bound}");
        prop_assert!(admitted >= f64::from(bound.min(1_000 * seconds)) / 4.0, "{admitted} of {bound}");
    }
}

#[test]
fn a_long_window_is_spent_by_the_estimates_that_it_holds() {
    // 62 estimates fill a window, and the refused are told to wait for the next.
    let sets = [
        "provider={ latency = '30s', limits.tpm = { rate = '1000000/5min', algorithm = 'fixed-window' } }",
        "ingest={ workers = 200, estimates.output = 15600, backlog = 500 }",
        "retry={ timeout = '5m', max_attempts = 1000 }",
    ];
    run(TOKENS, &sets).is_within("capacity_per_s", 62.0 / 300.0, 0.05);
}

#[test]
fn capacity_goes_by_the_rows_in_question_and_not_by_all() {
    let folder = tempfile::tempdir().unwrap();
    let trace = |name: &str, tokens: fn(u32) -> u32| {
        let rows = (0..3_600).map(|second| format!("{second},{}\n", tokens(second)));
        let file = folder.path().join(name);
        std::fs::write(
            &file,
            "seconds,tokens\n".to_owned() + &String::from_iter(rows),
        )
        .unwrap();
        format!("{:?}", file.display().to_string())
    };
    let late = trace(
        "late.csv",
        |second| if second < 2_700 { 100 } else { 3_000 },
    );
    let live = format!(
        "ingest={{ backlog = 0, arrivals.trace = {late}, units = {{ input.column = 'tokens', output = 0 }} }}"
    );
    let limited = |rate: &str| format!("ingest.limiter={{ rate = '{rate}', counts = 'input' }}");
    // The last quarter of an hour is served at 2,000 ÷ 3,000 a second.
    run(
        TOKENS,
        &[NO_LIMIT, &live, &limited("120000/min"), "duration=1h"],
    )
    .is_within("capacity_per_s", 2.0 / 3.0, 0.01);
    // A loop needs 825 a second, however little of it is run, and whatever a backfill adds.
    let small = format!(
        "ingest.backfill.arrivals.trace={}",
        trace("small.csv", |_| 1)
    );
    for (rate, overloaded) in [("48000/min", 1), ("51000/min", 0)] {
        run(
            TOKENS,
            &[
                NO_LIMIT,
                &live,
                &limited(rate),
                &small,
                "ingest.arrivals.repeat=true",
            ],
        )
        .is("overloaded", overloaded);
    }
}

#[test]
fn records_that_can_never_be_admitted_take_nothing_from_the_capacity() {
    // Half are over 1,000 and free, and the others cost 500 on average: 10,000/s ÷ 250.
    let drawn = "ingest={ backlog = 0, arrivals.rate = '30/s', units = { output = 0, input = { dist = 'uniform', min = 0, max = 2000 } } }";
    let bound = "ingest.limiter={ rate = '600000/min', burst = 1000, counts = 'input' }";
    run(TOKENS, &[drawn, bound, "duration=2m"])
        .is_within("capacity_per_s", 40, 0.02)
        .is("overloaded", 0);
    // One row in ten is too large, and the others cost 500: 10,000/s ÷ 450.
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rows.csv");
    let row = |second| format!("{second},{}\n", if second % 10 == 0 { 9e6 } else { 500.0 });
    let rows = String::from_iter((0..1_200).map(row));
    std::fs::write(&file, format!("seconds,tokens\n{rows}")).unwrap();
    let read = format!(
        "ingest={{ backlog = 0, arrivals.trace = {:?}, units = {{ input.column = 'tokens', output = 0 }} }}",
        file.display().to_string()
    );
    run(TOKENS, &[&read])
        .is_within("capacity_per_s", 10_000.0 / 450.0, 0.01)
        .is("records_rejected_with_batch", 120);
}

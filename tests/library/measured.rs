//! Distributions written from measurements.

use super::model::{Measured, plan, refusal, run};

const CALLS: &str = r#"
duration = "1h"
retry.timeout = "1h"
ingest = { backlog = 100_000, workers = 100 }
"#;

fn latency(written: &str) -> Measured {
    run(CALLS, &[&format!("provider.latency={written}")])
}

#[test]
fn the_draws_have_the_percentiles_that_were_given() {
    let measured = latency(
        "{ dist = 'quantiles', p50 = '20ms', p95 = '400ms', p99 = '450ms', p999 = '2s', max = '3s' }",
    );
    measured
        .is_within("latency_p50_s", 0.02, 0.02)
        .is_within("latency_p95_s", 0.4, 0.02)
        .is_within("latency_p99_s", 0.45, 0.03)
        .is_within("latency_max_s", 3, 0.02);
    measured.is_within(
        "capacity_per_s",
        100.0 / measured.get("latency_mean_s"),
        0.02,
    );
}

#[test]
fn two_percentiles_make_the_lognormal_through_them() {
    let capacity = |written| latency(written).get("capacity_per_s");
    let ratio = capacity("{ dist = 'quantiles', p50 = '1s', p99 = '20s' }")
        / capacity("{ dist = 'lognormal', median = '1s', p99 = '20s' }");
    assert!((ratio - 1.0).abs() < 1e-3, "{ratio}");
}

#[test]
fn a_histogram_is_even_within_each_bucket() {
    // Half have a mean of 50 ms, 40% of 300 ms and 10% of 1.25 s.
    for written in [
        r#"{ dist = "histogram", buckets = { "0.1" = 500, "0.5" = 900, "+Inf" = 1000 }, max = "2s" }"#,
        r#"{ dist = "histogram", buckets = { 0.1 = 5, 0.5 = 9, 2 = 10, "+Inf" = 10 } }"#,
        r#"{ dist = "histogram", buckets = { 2s = 100, 100ms = 50, 500ms = 90 } }"#,
    ] {
        latency(written)
            .is_within("capacity_per_s", 100.0 / 0.27, 1e-4)
            .is_within("latency_mean_s", 0.27, 0.01)
            .is_within("latency_p95_s", 1.25, 0.02);
    }
}

#[test]
fn a_mixture_draws_each_part_by_its_weight() {
    latency("{ dist = 'mixture', parts = [{ weight = 9, value = '100ms' }, { weight = 1, dist = 'uniform', min = '1s', max = '3s' }] }")
        .is_within("capacity_per_s", 100.0 / 0.29, 1e-6)
        .is_within("latency_p50_s", 0.1, 0.001)
        .is_within("latency_p95_s", 2, 0.02);
}

#[test]
fn sizes_units_and_uncertain_inputs_take_them_too() {
    let even = "{ dist = 'quantiles', min = 100, max = 300 }";
    let sized = run(
        CALLS,
        &[
            &format!("ingest.units.input={even}"),
            &format!("ingest.record_bytes={even}"),
        ],
    );
    sized
        .is_within("units.input.sent", 200 * 100_000, 0.01)
        .is_within("bytes_up", (195 + 200) * 100_000, 0.02);
    let text = format!(
        "{CALLS}[uncertain]\n'provider.latency' = {{ dist = 'mixture', parts = [{{ weight = 1, value = '1s' }}, {{ weight = 3, value = '2s' }}] }}"
    );
    let scenario = &plan(&text, &[]).strategies[0].scenario;
    let slow = (1..=400)
        .filter(|run| scenario.inputs[0].draw(1, *run).position == 2.0)
        .count();
    assert!((270..330).contains(&slow), "{slow}");
}

#[test]
fn figures_that_make_no_distribution_are_refused() {
    for (written, words) in [
        ("{ dist = 'quantiles', p50 = '1s' }", "at least two"),
        (
            "{ dist = 'quantiles', p50 = '2s', p99 = '1s' }",
            "less than `p50`",
        ),
        (
            "{ dist = 'quantiles', p50 = '1s', mean = '2s' }",
            "expected a percentile",
        ),
        ("{ dist = 'quantiles', p50 = 1, p99 = 2 }", "latency.p50"),
        (
            "{ dist = 'histogram', buckets = { 1 = 9, 2 = 5 } }",
            "must include all those below",
        ),
        (
            "{ dist = 'histogram', buckets = { 1 = 9, '+Inf' = 10 } }",
            "give `max`",
        ),
        ("{ dist = 'histogram', buckets = {} }", "hold nothing"),
        (
            "{ dist = 'mixture', parts = [{ value = '1s' }] }",
            "needs a `weight`",
        ),
        ("{ dist = 'mixture', parts = [] }", "no part"),
    ] {
        let message = refusal(CALLS, &[&format!("provider.latency={written}")]);
        assert!(message.contains(words), "{written}: {message}");
    }
}

//! Dates, arrivals that repeat, and faults that have a length.

use crate::metrics::Column;

use super::model::{refusal, results, run};

const FRIDAY: &str = r#"
start = 2027-11-26T15:00:00-05:00
duration = "2h"
retry = { max_attempts = 9999, cap = "1s" }
faults.down = { kind = "status", status = 503, from = "1h", for = "10m" }
[ingest]
arrivals = { rate = "1/s", process = "even" }
batch_size = 10
"#;

/// The mean of a loop is (30 × 1 + 6 × 3) ÷ 4 = 12 a second.
const LOOP: &str = r#"
duration = "20m"
[ingest]
arrivals.stages = [{ rate = "30/s", for = "1m" }, { rate = "6/s", for = "3m" }]
arrivals.process = "even"
arrivals.repeat = true
batch_size = 10
limiter.rate = "2/s"
"#;

#[test]
fn a_moment_is_the_same_however_it_is_written() {
    let expected = run(FRIDAY, &[]).all.measures;
    for from in [
        "2027-11-26T16:00:00-05:00",
        "2027-11-26T21:00:00Z",
        "2027-11-26T16:00:00",
        "2027-11-26 16:00",
        "'2027-11-27T06:00:00+09:00'",
    ] {
        let measured = run(FRIDAY, &[&format!("faults.down.from={from}")]);
        assert_eq!(measured.all.measures, expected, "{from}");
    }
    let until = run(FRIDAY, &["faults.down.until=2027-11-26T16:10:00"]);
    assert_eq!(until.all.measures, expected);
}

#[test]
fn a_fault_with_a_length_moves_whole() {
    for from in [600.0, 5400.0] {
        let measured = run(FRIDAY, &[&format!("faults.down.from={from}s")]);
        measured.is_within("backlog_peak", 600, 0.01);
        assert!((measured.all.drains[0].peak_at_s - (from + 600.0)).abs() < 3.0);
    }
}

#[test]
fn reports_name_moments_by_the_clock() {
    let results = results(
        FRIDAY,
        &["thresholds.acceptance_latency_max_s={ max = '1m', every = '1h' }"],
    );
    let text = &results.answer.misses[0].text;
    assert!(text.contains("from Fri 16:00 to Fri 17:00"), "{text}");
    assert!(
        text.contains("fault down struck from Fri 16:00 to Fri 16:10"),
        "{text}"
    );
}

#[test]
fn a_date_that_cannot_be_placed_is_refused() {
    for (text, set, words) in [
        (
            FRIDAY,
            "faults.down.from=2027-11-26T14:00:00",
            "is before `start`",
        ),
        (
            FRIDAY,
            "faults.down.for=2027-11-26T16:00:00",
            "does not take a date",
        ),
        (
            FRIDAY,
            "start='2027-11-26T15:00[America/New_York]'",
            "no zone name",
        ),
        (
            LOOP,
            "ingest.replay_at=2027-11-26T16:00:00",
            "a date needs `start`",
        ),
    ] {
        let message = refusal(text, &[set]);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn stages_loop_until_the_duration_ends() {
    run(LOOP, &[]).is("records_arrived", 12 * 1200);
    run(LOOP, &["duration=9m"]).is("records_arrived", 12 * 480 + 1800);
    run(LOOP, &["ingest.arrivals.repeat=10m"]).is("records_arrived", 2 * 12 * 240);
    run(LOOP, &["ingest.arrivals.repeat=false"]).is("records_arrived", 12 * 240);
    assert!(refusal(LOOP, &["ingest.arrivals.repeat=3m"]).contains("take 4m"));
}

#[test]
fn a_trace_loops_too() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.csv");
    std::fs::write(&path, "time,count\n0,5\n10,0\n20,7\n").unwrap();
    let arrivals = format!(
        "ingest.arrivals={{ trace = '{}', count = 'count', repeat = true }}",
        path.display()
    );
    let measured = run("duration = '90s'", &[&arrivals]);
    let arrived = measured.series(Column::RecordsArrived);
    let tens = Vec::from_iter(
        arrived
            .chunks(10)
            .take(9)
            .map(|bins| bins.iter().sum::<f64>()),
    );
    assert_eq!(tens, [5.0, 0.0, 7.0].repeat(3));
}

#[test]
fn a_loop_is_overloaded_by_its_mean_and_not_by_its_last_stage_or_its_peak() {
    // The run ends in the quiet stage, and with a duration of 17 minutes in the busy one.
    for duration in ["duration=20m", "duration=17m"] {
        run(LOOP, &[duration, "ingest.limiter.rate=1.3/s"]).is("overloaded", 0);
        run(LOOP, &[duration, "ingest.limiter.rate=1.1/s"]).is("overloaded", 1);
    }
}

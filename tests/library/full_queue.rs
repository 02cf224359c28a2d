//! A bound on the client's own queue.

use super::model::run;

/// Nothing is sent for 100 s, in which 1,000 records arrive. Then there is room for them all.
const FULL: &str = r#"
duration = "200s"
provider.latency = "1ms"
faults.down = { kind = "worker-crash", from = "0s", until = "99.95s" }
[ingest]
arrivals = { rate = "10/s", process = "even" }
durable = true
queue.max = 400
"#;

#[test]
fn what_arrives_beyond_the_bound_is_dropped() {
    // The first to wait is that of time 0, or the oldest of the last 400.
    for (drop, oldest) in [("newest", 99.95), ("oldest", 39.95)] {
        run(
            FULL,
            &[
                &format!("ingest.queue.drop={drop}"),
                "faults.down.from=0.05s",
                "faults.down.until=100.05s",
            ],
        )
        .is("records_dropped", 600)
        .is("records_accepted", 1_400)
        .is("records_pending", 0)
        .is("backlog_peak", 400)
        .is("queue_full_at_s", 40.1)
        .is("acceptance_latency_p99_s", f64::INFINITY)
        .is_within("oldest_age_max_s", oldest, 0.005);
    }
    run(FULL, &["ingest.queue.max=1001"])
        .is("records_dropped", 0)
        .is("queue_full_at_s", f64::INFINITY);
}

#[test]
fn a_standing_overload_drops_the_difference() {
    let sets = [
        "faults.down.enabled=false",
        "ingest={ limiter.rate = '6/s', batch_size = 1, queue.max = 100 }",
    ];
    run(FULL, &sets)
        .is_within("records_dropped", (10 - 6) * 200 - 100, 0.005)
        .is("overloaded", 1)
        .is("capacity_per_s", 6);
}

#[test]
fn a_drop_is_harm_and_belongs_to_the_window_of_its_arrival() {
    let results = super::model::results(FULL, &["thresholds.requests.max=1e9"]);
    assert!(!results.passed());
    let each_window = "thresholds.records_dropped={ max = 0, every = '20s' }";
    for (drop, first) in [("newest", 2), ("oldest", 0)] {
        let measured = run(FULL, &[each_window, &format!("ingest.queue.drop={drop}")]);
        assert_eq!(measured.all.windows["records_dropped"].worst, Some(first));
    }
}

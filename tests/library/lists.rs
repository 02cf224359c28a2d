//! One poll for many jobs.

use super::model::run;

/// Alone, each would make 31 polls.
const LISTS: &str = r#"
duration = "10m"
provider = { latency = "10ms", jobs.running = "30500ms" }
polling = { clients = 100, wait = "fixed", interval = "1s", batch_size = 40 }
"#;

#[test]
fn lists_divide_the_polls_and_keep_the_lag() {
    run(LISTS, &[])
        .is("polls", 3 * 31)
        .is("jobs_completed", 100)
        .is("detection_lag_max_s", 0.81);
    run(LISTS, &["polling.wait=retry-after"])
        .is("polls", 3 * 7)
        .is("early_polls", 0);
}

#[test]
fn a_list_holds_the_jobs_of_one_tenant() {
    run(LISTS, &["polling.tenants=10"]).is("polls", 10 * 31);
    // Without tenants they are one customer, and share its limit.
    let limit =
        "provider.limits.each={ rate = '1/s', burst = 1, scope = 'client', endpoint = 'status' }";
    assert!(run(LISTS, &[limit]).get("status_429") > 0.0);
}

#[test]
fn jobs_that_arrive_at_random_share_one_call_in_each_interval() {
    let sets = [
        "polling.arrivals.rate=1/s",
        "polling.batch_size=100",
        "provider.jobs.running={ dist = 'uniform', min = '20s', max = '40s' }",
    ];
    let measured = run(LISTS, &sets);
    measured
        .is_within("polls", 630, 0.04)
        .is_within("detection_lag_mean_s", 0.5, 0.08);
    assert!(measured.get("detection_lag_max_s") <= 1.02);
}

#[test]
fn a_list_that_fails_is_one_failure_for_all_its_jobs() {
    let one = [
        "polling={ batch_size = 100, wait = 'retry-after' }",
        "faults.f={ kind = 'status', status = 503, endpoint = 'status', first = 3, retry_after = '2s' }",
    ];
    run(LISTS, &one)
        .is("failures_transient", 3)
        .is("early_retries", 0)
        .is("jobs_completed", 100);
    run(LISTS, &[one[0], one[1], "polling.max_failures=3"])
        .is("jobs_interrupted", 100)
        .is("polls", 3);
}

#[test]
fn a_job_in_a_list_can_still_be_cancelled_or_fetched() {
    let measured = run(
        LISTS,
        &["polling={ fetch_result = true, cancel = { share = 0.5, after = '10s' } }"],
    );
    let cancelled = measured.get("jobs_cancelled");
    assert!((30.0..70.0).contains(&cancelled));
    measured
        .is("jobs_completed", 100.0 - cancelled)
        .is("requests", measured.get("polls") + 200.0);
}

//! Limits and quotas whose period outlasts the run.

use super::model::{results, run};

/// 3 records a second are 259,200 a day.
const QUOTA: &str = "duration = '1h'\ningest.arrivals.rate = '3/s'\ningest.workers = 4\n\
    provider.quota = { records = 100_000, renews = '24h' }";

fn findings(text: &str, sets: &[&str]) -> String {
    let findings = &results(text, sets).findings;
    Vec::from_iter(findings.iter().map(|each| each.text.as_str())).join("\n")
}

#[test]
fn a_quota_is_held_to_the_pace_of_arrivals_that_state_no_end() {
    run(QUOTA, &[]).is("overloaded", 1);
    run(QUOTA, &["provider.quota.records=248_000"]).is("overloaded", 1);
    run(QUOTA, &["provider.quota.records=270_000"]).is("overloaded", 0);
    // 100,000 ÷ 3 a second is 9h 15m.
    let said = findings(QUOTA, &[]);
    assert!(said.contains("It runs out at 9h"), "{said}");
    assert!(said.contains("ingest.arrivals.stages"), "{said}");
}

#[test]
fn arrivals_with_an_end_are_judged_as_they_are() {
    run(QUOTA, &["ingest.arrivals.stages=[{rate='3/s',for='1h'}]"]).is("overloaded", 0);
}

#[test]
fn an_opening_backlog_counts_once() {
    // At the run's own pace, the day would need 24 × 40,800 records.
    let backlog = ["ingest.backlog=30_000", "ingest.batch_size=50"];
    run(
        QUOTA,
        &[backlog[0], backlog[1], "provider.quota.records=305_000"],
    )
    .is("overloaded", 0);
    run(
        QUOTA,
        &[backlog[0], backlog[1], "provider.quota.records=275_000"],
    )
    .is("overloaded", 1);
}

#[test]
fn a_quota_that_never_renews_is_only_given_a_date() {
    let text = QUOTA.replace(", renews = '24h'", "");
    run(&text, &[]).is("overloaded", 0);
    assert!(findings(&text, &[]).contains("9h"));
}

#[test]
fn a_daily_limit_is_held_to_the_requests_that_are_really_sent() {
    let limit = "duration = '1h'\nprovider.limits.day = { rate = '20000/24h', algorithm = 'fixed-window' }\n";
    // Full batches would take 1,728 requests a day, but each is sent after a second.
    let batches = format!("{limit}ingest = {{ arrivals.rate = '1/s', batch_size = 50 }}");
    run(&batches, &[]).is("overloaded", 1);
    run(&batches, &["ingest.flush_after=1m"]).is("overloaded", 0);
    // 288 rounds a day.
    let watch =
        format!("{limit}watch = {{ resources = 75, interval = '5m', changes.rate = '9/h' }}");
    run(&watch, &[]).is("overloaded", 1);
    run(&watch, &["watch.resources=65"]).is("overloaded", 0);
}

#[test]
fn a_loop_is_held_to_a_monthly_quota() {
    // 12 hours at 4 a minute are 2,880 a day, and 86,400 in 30 days.
    let text = "duration = '1d'\nprovider.quota = { records = 80_000, renews = '30d' }\n\
        ingest.arrivals = { repeat = true, stages = [{ rate = '4/min', for = '12h' }, { rate = '0/s', for = '12h' }] }";
    run(text, &[]).is("overloaded", 1);
    run(text, &["provider.quota.records=93_000"]).is("overloaded", 0);
}

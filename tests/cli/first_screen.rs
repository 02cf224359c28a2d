//! A report's first screen answers the scenario's question, and the rest stays out of the way.

use crate::sandbox::{BACKLOG, POLLERS, Printed, Sandbox};

fn first_screen(printed: &Printed) -> Vec<&str> {
    printed.stdout.lines().take(24).collect()
}

/// The cells of the first row that starts with this.
fn row<'a>(lines: &[&'a str], start: &str) -> Vec<&'a str> {
    let line = lines.iter().find(|line| line.starts_with(start));
    let line = line.unwrap_or_else(|| panic!("no row {start} in {lines:#?}"));
    let cells = line.split("   ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).collect()
}

#[test]
fn a_choice_of_tier_opens_with_the_cheapest_that_passes() {
    // 1,500 records take 15 s at 100 a second, so only the lowest limit misses.
    let sandbox = Sandbox::with(
        "duration = '1m'
        runs = 40
        thresholds.acceptance_latency_max_s = { max = '20s', share_of_runs = 0.9 }
        uncertain.ingest.backlog = { dist = 'uniform', min = 1400, max = 1600 }
        ingest.batch_size = 10
        strategies.gold = { prices.fixed = 90, ingest.limiter.rate = '40/s' }
        strategies.silver = { prices.fixed = 30, ingest.limiter.rate = '10/s' }
        strategies.tin = { prices.fixed = 10, ingest.limiter.rate = '5/s' }",
    );
    let printed = sandbox.exits(1, "run s.toml --no-charts");
    let screen = first_screen(&printed);
    assert!(screen[3].starts_with("Answer: The cheapest that passes is silver"));
    assert!(!screen.iter().any(|line| line.starts_with("FAIL")));
    for (name, cost, chance, verdict) in [
        ("tin", "10.00", "100% ", "FAIL"),
        ("silver", "30.00", "0% ", "PASS"),
        ("gold", "90.00", "0% ", "PASS"),
    ] {
        let cells = row(&screen, name);
        assert_eq!([cells[1], cells[3]], [cost, verdict]);
        assert!(cells[2].starts_with(chance), "{cells:?}");
    }
}

#[test]
fn an_incident_ranks_every_action_by_the_drain_of_live_records() {
    let sandbox = Sandbox::with(
        "duration = '30m'
        [ingest]
        backlog = 6000
        arrivals = { rate = '10/s', process = 'even' }
        backfill.backlog = 12000
        batch_size = 10
        limiter.rate = '4/s'
        [strategies]
        wait = {}
        workers.ingest.workers = 40
        double.ingest.limiter.rate = '8/s'
        [strategies.pause.changes.pause]
        at = '0s'
        for = '5m'
        set.ingest.backfill.paused = true",
    );
    let printed = sandbox.succeeds("run s.toml --no-charts");
    printed.says("Live records drain in").says("Next is pause");
    let screen = first_screen(&printed);
    let table = screen.iter().skip_while(|line| !line.starts_with('─'));
    let order = Vec::from_iter(table.skip(1).take(4).map(|line| line.split(' ').next()));
    assert_eq!(order, ["double", "pause", "wait", "workers"].map(Some));

    let summary = sandbox.csv("results/s/summary.csv");
    let drain = |row: usize, name: &str| summary[row][name].parse::<f64>().unwrap();
    // With the import paused, live records get 40/s − 10/s. All 18,000 share that in the end.
    for (found, expected) in [
        (drain(3, "lanes.live.drain_measured_s"), 6000.0 / 30.0),
        (drain(0, "lanes.backfill.drain_measured_s"), 18000.0 / 30.0),
        (drain(2, "drain_measured_s"), 18000.0 / 70.0),
    ] {
        assert!(
            (found / expected - 1.0).abs() < 0.03,
            "{found} for {expected}"
        );
    }
}

#[test]
fn a_trade_names_a_large_loss_in_any_workload() {
    let sandbox = Sandbox::with(
        "duration = '20m'
        provider.jobs.running = '30s'
        polling.arrivals.rate = '0.1/s'
        ingest = { arrivals.rate = '4/s', batch_size = 4, flush_after = '1s' }
        strategies = { today = {}, same = {}, big.ingest = { batch_size = 5000, flush_after = '5m' } }",
    );
    let printed = sandbox.succeeds("run s.toml");
    printed.says("worse in acceptance latency p99");
    let page = sandbox.read("results/s/report.html");
    let (_, first_chart) = page.split_once("Chart: ").unwrap();
    assert!(first_chart.starts_with("Acceptance latency"));
    let screen = first_screen(&printed);
    assert_eq!(row(&screen, "same")[1..], row(&screen, "today")[1..]);
    // The first records of a batch wait nearly all of its five minutes.
    let is_near_five_minutes = |cell: &&str| cell.starts_with("29") && cell.ends_with(" s");
    assert!(row(&screen, "big").iter().any(is_near_five_minutes));
}

#[test]
fn a_sweep_opens_with_the_threshold_against_the_varied_key() {
    let sandbox = Sandbox::with(&format!("thresholds.drain_measured_s.max = '7m'{BACKLOG}"));
    let printed = sandbox.succeeds("sweep s.toml --set provider.limits.account.burst=6 --vary provider.limits.account.rate=2/s,3/s");
    printed.says("passes with `provider.limits.account.rate` at 3/s, and fails at 2/s");
    let screen = first_screen(&printed);
    let header = row(&screen, "provider.limits.account.rate");
    assert_eq!(header[1], "Verdict");
    assert!(header[2].starts_with("drain_measured_s ≤"));
    assert_eq!(row(&screen, "2/s")[1], "FAIL");
    assert!(sandbox.path("results/s/thresholds.png").exists());
}

#[test]
fn details_are_left_out_until_asked_for() {
    let sandbox = Sandbox::with(BACKLOG);
    let brief = sandbox.succeeds("run s.toml --no-charts --markdown r.md");
    brief.says("Drain, B/(μ−λ)").says("Drain, measured");
    assert!(!brief.stdout.contains("Records arrived"));
    sandbox
        .succeeds("run s.toml --no-charts --details")
        .says("Records arrived");
    for report in [
        &brief.stdout,
        &sandbox.read("r.md"),
        &sandbox.read("results/s/report.html"),
    ] {
        assert!(!report.contains("Thresholds") && !report.contains("More charts"));
    }
}

#[test]
fn a_warning_that_holds_for_every_strategy_is_given_once() {
    let sandbox = Sandbox::with(
        "duration = '5m'
        provider.jobs.running = '30s'
        polling = { clients = 5, wait = 'fixed' }
        strategies = { a.polling.interval = '2s', b.polling.interval = '7s', c.polling.interval = '9s' }",
    );
    let printed = sandbox.succeeds("run s.toml --no-charts --details").stdout;
    assert_eq!(printed.matches("Every job takes the same time").count(), 1);
}

#[test]
fn many_runs_keep_two_series_unless_all_are_asked_for() {
    let sandbox = Sandbox::with(&format!("start = '2027-03-01 23:59'{POLLERS}"));
    let series_of = |options: &str| {
        sandbox.succeeds(&format!("run s.toml --no-charts {options}"));
        let mut bins = sandbox.csv("results/s/timeseries.csv");
        assert_eq!(bins[61]["clock_time"], "2027-03-02 00:00:01");
        bins.dedup_by_key(|bin| bin["run"].clone());
        Vec::from_iter(bins.iter().map(|bin| bin["run"].clone()))
    };
    assert_eq!(series_of("--runs 8").len(), 8);
    assert_eq!(series_of("--runs 9 --all-series").len(), 9);
    let kept = series_of("--runs 9");
    let mut runs = sandbox.csv("results/s/runs.csv");
    let mut run_by = |metric: &str, place: usize| {
        let figure = |run: &crate::sandbox::Row| run[metric].parse::<f64>().unwrap();
        runs.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
        runs[place]["run"].clone()
    };
    let mut expected = vec![run_by("requests", 4), run_by("detection_lag_max_s", 8)];
    expected.sort();
    expected.dedup();
    assert_eq!(kept, expected);
}

#[test]
fn a_wrong_value_is_shown_a_right_one() {
    let sandbox = Sandbox::with(POLLERS);
    let settings = |set: &str| {
        sandbox
            .succeeds(&format!("check s.toml --json --set {set}"))
            .stdout
    };
    assert_eq!(
        settings("polling.jitter=20%"),
        settings("polling.jitter=0.2")
    );
    for (set, shown) in [
        ("polling.wait=exponential", "growth = 2"),
        ("polling.etag=yes", "etag = "),
        ("polling.clients=many", "clients = "),
        ("polling.growth=50%", "growth = "),
    ] {
        sandbox
            .exits(2, &format!("check s.toml --set {set}"))
            .complains(shown);
    }
}

#[test]
fn the_first_scenario_has_three_ways_to_poll_and_a_plan_for_each() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("init");
    let plan = sandbox.succeeds("plan starter.toml");
    for name in ["fixed", "retry-after", "jitter-etag"] {
        plan.says(&format!("Polling under {name} Load:"));
    }
}

//! Inputs that are drawn for each run, and the chance of a miss.

use crate::metrics::Metric;
use crate::results::{Chance, Results, Risk};

use super::model::{plan, refusal, results};

/// A backlog of B takes B ÷ 100 seconds, so the target is missed above 1,750: one time in four.
const FORECAST: &str = r#"
duration = "1m"
runs = 400
thresholds.acceptance_latency_max_s = { max = "17.5s" }
[ingest]
batch_size = 10
limiter = { rate = "10/s", burst = 1 }
[uncertain]
"ingest.backlog" = { dist = "uniform", min = 1000, max = 2000 }
"provider.latency" = ["1ms", "2ms"]
"#;

fn risk(results: &Results) -> &Risk {
    results.strategies[0].checks[0].risk.as_ref().unwrap()
}

fn arrived(results: &Results, strategy: usize) -> Vec<f64> {
    let runs = results.strategies[strategy].runs.iter();
    runs.map(|run| run.measures.get(Metric::RecordsArrived).unwrap())
        .collect()
}

#[test]
fn the_chance_of_a_miss_is_the_share_of_forecasts_beyond_the_capacity() {
    let results = results(FORECAST, &[]);
    let (risk, backlogs) = (risk(&results), arrived(&results, 0));
    // The first batch goes at once, so the 176th is the first that is late.
    let beyond = backlogs.iter().filter(|backlog| **backlog > 1750.0).count();
    assert_eq!(
        risk.miss,
        Chance {
            missed: beyond as u32,
            runs: 400
        }
    );
    assert!(risk.interval.0 < 0.25 && 0.25 < risk.interval.1, "{risk:?}");

    let drivers = Vec::from_iter(risk.drivers.iter().map(|driver| driver.key.as_str()));
    assert_eq!(drivers, ["ingest.backlog"]);
    assert!(backlogs[risk.worst_run as usize - 1] > 1990.0);
}

#[test]
fn an_outage_at_an_unknown_time_misses_as_often_as_it_meets_the_release() {
    // A record of the release waits over 5 s if the outage starts from 40 − 15 s to 50 s.
    let text = r#"
        duration = "100s"
        runs = 400
        retry = { max_attempts = 9999, base = "50ms", cap = "50ms" }
        ingest.arrivals.stages = [{ rate = "0/s", for = "40s" }, { rate = "10/s", for = "10s" }]
        ingest.arrivals.process = "even"
        faults.down = { kind = "status", status = 503, for = "20s" }
        uncertain.faults.down.from = { dist = "uniform", min = "0s", max = "100s" }
        thresholds.acceptance_latency_max_s.max = 5
    "#;
    let results = results(text, &[]);
    let risk = risk(&results);
    assert!(risk.interval.0 < 0.25 && 0.25 < risk.interval.1, "{risk:?}");
    assert_eq!(risk.drivers[0].key, "faults.down.from");
}

#[test]
fn the_interval_is_clopper_and_pearsons() {
    // With no miss the upper bound is 1 − 0.025^(1/n), and with one the lower is 1 − 0.975^(1/n).
    let interval = |missed| Chance { missed, runs: 50 }.interval();
    assert_eq!(interval(0).0, 0.0);
    assert!((interval(0).1 - (1.0 - 0.025_f64.powf(0.02))).abs() < 1e-5);
    assert!((interval(1).0 - (1.0 - 0.975_f64.powf(0.02))).abs() < 1e-5);
    assert!((interval(50).0 - 0.025_f64.powf(0.02)).abs() < 1e-5);
}

#[test]
fn a_run_has_the_same_draws_under_every_strategy_and_beside_any_other_input() {
    let text = format!("{FORECAST}[strategies.a]\n[strategies.b]\ningest.batch_size = 50");
    let both = results(&text, &["runs=12"]);
    assert_eq!(arrived(&both, 0), arrived(&both, 1));
    let more = results(FORECAST, &["runs=20", "uncertain.ingest.workers=[1, 2]"]);
    assert_eq!(arrived(&more, 0)[..12], arrived(&both, 0));
    assert_ne!(
        arrived(&results(FORECAST, &["runs=12", "seed=2"]), 0),
        arrived(&both, 0)
    );
}

#[test]
fn whole_numbers_and_choices_are_equally_likely_at_the_ends() {
    for values in ["{ dist = 'uniform', min = 1, max = 3 }", "[1, 2, 3]"] {
        let plan = plan(
            &format!("duration = '1s'\nuncertain.ingest.backlog = {values}"),
            &[],
        );
        let input = &plan.strategies[0].scenario.inputs[0];
        for value in ["1", "2", "3"] {
            let count = (1..=6000)
                .filter(|run| input.draw(1, *run).text() == value)
                .count();
            assert!(count.abs_diff(2000) < 120, "{value}: {count}");
        }
    }
}

#[test]
fn a_key_that_takes_fractions_draws_them_between_whole_bounds() {
    let text = "duration = '1s'\ningest.arrivals.rate = '1/s'\nuncertain.ingest.arrivals.scale = { dist = 'uniform', min = 1, max = 2 }";
    let plan = plan(text, &[]);
    let scenario = &plan.strategies[0].scenario;
    assert_eq!(scenario.inputs[0].typical().position, 1.5);
    assert_eq!(scenario.runs, 100);
}

#[test]
fn a_value_given_on_the_command_line_is_not_drawn() {
    assert_eq!(
        arrived(&results(FORECAST, &["runs=3", "ingest.backlog=70"]), 0),
        [70.0; 3]
    );
}

#[test]
fn keys_that_are_tied_together_stay_uncertain_when_one_of_them_or_a_neighbour_is_set() {
    let text = "duration = '1s'\nruns = 8\nuncertain.ingest = [{ backlog = 1, workers = 1 }, { backlog = 9, workers = 2 }]";
    let drawn = arrived(&results(text, &[]), 0);
    assert!(drawn.contains(&1.0) && drawn.contains(&9.0));
    for set in ["ingest.workers=4", "ingest.batch_size=5"] {
        assert_eq!(arrived(&results(text, &[set]), 0), drawn, "{set}");
    }
    assert_eq!(arrived(&results(text, &["ingest.backlog=5"]), 0), [5.0; 8]);
}

#[test]
fn a_fault_that_can_be_drawn_after_the_arrivals_gets_a_warning() {
    let sets = [
        "faults.x={ kind = 'stall', for = '1s' }",
        "uncertain.faults.x.from={ dist = 'uniform', min = '0s', max = '1h' }",
    ];
    assert!(plan(FORECAST, &sets).warnings[0].contains("can be drawn after `duration`"));
}

#[test]
fn harm_counts_as_a_miss_of_the_strategy() {
    let lossy = [
        "runs=40",
        "thresholds.requests.share_of_runs=0.9",
        "faults.down={ kind = 'status', status = 503, first = 1 }",
        "uncertain.retry.max_attempts=[1, 5]",
    ];
    let text = FORECAST
        .replace("acceptance_latency_max_s", "requests")
        .replace("\"17.5s\"", "1e6");
    let results = results(&text, &lossy);
    let strategy = &results.strategies[0];
    let runs = strategy.runs.iter();
    let harmed = runs.filter(|run| run.measures.get(Metric::RecordsDeadLettered) > Some(0.0));
    assert_eq!(strategy.miss.unwrap().missed as usize, harmed.count());
    assert!(strategy.miss.unwrap().missed > 10 && !results.passed());
}

#[test]
fn an_input_that_can_draw_a_bad_value_is_refused_at_load() {
    for (set, words) in [
        (
            "uncertain.ingest.workers={ dist = 'normal', mean = 4, sd = 3 }",
            "it can draw 0",
        ),
        ("uncertain.ingest.wrkers=[1, 2]", "did you mean `workers`"),
        ("uncertain.ingest.workers=[]", "the list is empty"),
        (
            "uncertain.ingest.workers=4",
            "a list of choices, or a distribution",
        ),
        (
            "uncertain.ingest.flush_after={ dist = 'uniform', min = '1s', max = '2/s' }",
            "not of one kind",
        ),
        ("uncertain.seed=[1, 2]", "the same in every run"),
    ] {
        let message = refusal(FORECAST, &[set]);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn the_answer_names_the_cheapest_tier_that_passes() {
    let tiers = r#"
        [strategies.large]
        ingest.limiter.rate = "40/s"
        prices.fixed = 90
        [strategies.small]
        prices.fixed = 10
        [strategies.medium]
        ingest.limiter.rate = "20/s"
        prices.fixed = 30
    "#;
    let sets = [
        "runs=50",
        "thresholds.acceptance_latency_max_s.share_of_runs=0.9",
    ];
    let choice = results(&format!("{FORECAST}{tiers}"), &sets)
        .answer
        .choice
        .unwrap();
    let expected = "The cheapest that passes is medium, at a cost of 30.00. Its chance of a miss is 0% (0% to 7.11%), and 10% is allowed.";
    assert!(choice.starts_with(expected), "{choice}");
    assert!(!choice.contains("Too few runs"), "{choice}");
    let unpriced = format!(
        "{FORECAST}{}",
        tiers.replace("prices.fixed", "retry.max_attempts")
    );
    let choice = results(&unpriced, &["runs=10", sets[1]])
        .answer
        .choice
        .unwrap();
    assert!(choice.contains("Too few runs"), "{choice}");
}

//! The table of failure decisions in docs/model.md holds for every workload.

use crate::ledger::Action;

use super::model::{Measured, run};

struct Workload {
    endpoint: &'static str,
    settings: &'static str,
    /// A metric, and its value when the work has been done.
    done: (&'static str, u32),
}

const POLLER: &str = "polling = { clients = 1, fetch_result = true }";

const WORKLOADS: [Workload; 7] = [
    Workload {
        endpoint: "create",
        settings: POLLER,
        done: ("jobs_completed", 1),
    },
    Workload {
        endpoint: "status",
        settings: POLLER,
        done: ("jobs_completed", 1),
    },
    Workload {
        endpoint: "result",
        settings: POLLER,
        done: ("jobs_completed", 1),
    },
    Workload {
        endpoint: "records",
        settings: "ingest.backlog = 1",
        done: ("records_accepted", 1),
    },
    Workload {
        endpoint: "background",
        settings: "background.one.arrivals = { rate = '1/s', process = 'even' }",
        done: ("background_unserved", 0),
    },
    Workload {
        endpoint: "status",
        settings: "watch = { resources = 1, changes.rate = '0/s', interval = '1h' }",
        done: ("polls_given_up", 0),
    },
    // Every delivery is dropped, and the run ends before a second round could find the event.
    Workload {
        endpoint: "shipments",
        settings: "webhooks = { shipments = 1, arrivals = { rate = '1/s', process = 'even' }, drop = 1, reconcile.interval = '200s' }",
        done: ("events_applied", 1),
    },
];

/// The class and the action of the documented row whose first cell has this phrase.
fn documented(phrase: &str) -> (&'static str, &'static str) {
    let page = include_str!("../../docs/model.md");
    let rows = page.split("## Failure decisions").nth(1).unwrap().lines();
    let cells = rows.map(|row| Vec::from_iter(row.split('|').map(str::trim)));
    let mut found = cells.filter(|cells| cells.len() == 5 && cells[1].contains(phrase));
    let row = found
        .next()
        .unwrap_or_else(|| panic!("no row has `{phrase}`"));
    (row[2], row[3])
}

fn simulate(workload: &Workload, more: &str) -> Measured {
    let common =
        "duration = '1s'\ngrace = '390s'\nprovider.jobs.running = '1s'\nretry.jitter = 'none'";
    run(&format!("{common}\n{}\n{more}", workload.settings), &[])
}

/// The first request to the workload's endpoint meets the fault.
fn with_fault(workload: &Workload, fault: &str, more: &str) -> Measured {
    let endpoint = workload.endpoint;
    simulate(
        workload,
        &format!("faults.f = {{ endpoint = '{endpoint}', first = 1, {fault} }}\n{more}"),
    )
}

#[track_caller]
fn assert_row(workload: &Workload, phrase: &str, measured: &Measured) {
    let (class, action) = documented(phrase);
    // The defaults are a backoff from 1 s, a pause of 1 min, and a lookup after an unanswered write.
    let (action, wait) = match action.split([' ', ',', ';']).next().unwrap() {
        "Back" => (Action::Retry, 1.0),
        "Pause" => (Action::Pause, 60.0),
        "`retry.on_ambiguous`" => (Action::LookUp, 0.0),
        "Stop" => (Action::Stop, 0.0),
        "Give" => (Action::Review, 0.0),
        other => panic!("no action starts with `{other}`"),
    };
    let context = format!("{phrase}, at {}", workload.endpoint);
    let decision = measured.decisions.last().expect(&context);
    assert_eq!(measured.get(&format!("failures_{class}")), 1.0, "{context}");
    assert_eq!(
        (decision.action, decision.wait.as_secs_f64()),
        (action, wait),
        "{context}"
    );
    let (metric, value) = workload.done;
    let is_done = measured.get(metric) == f64::from(value);
    assert_eq!(
        is_done,
        !matches!(action, Action::Stop | Action::Review),
        "{context}"
    );
}

#[test]
fn every_status_is_decided_as_documented() {
    let rows = [
        (429, "", "429"),
        (403, ", retry_after = '1s'", "403 with Retry-After"),
        (408, "", "408"),
        (409, "", "409"),
        (500, "", "5xx"),
        (503, "", "5xx"),
        (400, "", "400"),
        (404, "", "404"),
        (413, "", "413"),
        (422, "", "422"),
        (401, "", "401"),
        (403, "", "any other 403"),
        (418, "", "Anything else"),
    ];
    for workload in &WORKLOADS {
        for (status, hint, phrase) in rows {
            let fault = format!("kind = 'status', status = {status}{hint}");
            assert_row(workload, phrase, &with_fault(workload, &fault, ""));
        }
    }
}

#[test]
fn a_missing_answer_is_decided_by_whether_the_request_was_a_write() {
    for workload in &WORKLOADS {
        let is_write = ["create", "records"].contains(&workload.endpoint);
        let phrase = if is_write {
            "A write that timed out"
        } else {
            "a read that timed out"
        };
        for fault in ["kind = 'lost-response'", "kind = 'reset'"] {
            assert_row(workload, phrase, &with_fault(workload, fault, ""));
        }
    }
}

#[test]
fn a_rule_changes_its_row_for_every_workload() {
    for workload in &WORKLOADS {
        let rule = "retry.rules.404 = 'transient'";
        assert_row(
            workload,
            "5xx",
            &with_fault(workload, "kind = 'status', status = 404", rule),
        );
    }
}

#[test]
fn the_sdk_layer_keeps_a_transient_failure_from_every_workload() {
    for workload in &WORKLOADS {
        let measured = with_fault(
            workload,
            "kind = 'status', status = 503",
            "retry.sdk = { base = '3s', jitter = 'none' }",
        );
        measured
            .is("status_503", 1)
            .is(workload.done.0, workload.done.1);
        let waits = measured
            .decisions
            .iter()
            .map(|decision| decision.wait.as_secs_f64());
        assert_eq!(Vec::from_iter(waits), [3.0], "{}", workload.endpoint);
    }
}

#[test]
fn a_spent_quota_pauses_until_it_renews() {
    let ingest = &WORKLOADS[3];
    let quota = "provider.quota = { records = 1, used = 1, renews = '60s' }";
    assert_row(ingest, "Quota exhausted", &simulate(ingest, quota));
}

//! The rules that go by time, on a clock of the test's own.

use super::*;
use crate::protocol::{Handle, HttpDate};

const CLIENT: ClientId = ClientId(Handle { slot: 0, serial: 1 });
const TWO_SECONDS: RetryAfter = RetryAfter::Seconds(2);

fn at(millis: u64) -> Time {
    Time::at(Duration::from_millis(millis))
}

/// A request of one named worker. Those with the same `work` are identical.
fn visit(work: u32, connection: u64, opened: u64, began: u64) -> Visit {
    let arrival = Arrival {
        connection,
        opened: at(opened),
        began: at(began),
    };
    let identity = Identity {
        handle: Handle {
            slot: work,
            serial: work + 1,
        },
        ..Identity::default()
    };
    let mut visit = Visit::new(0, 0, arrival, CLIENT, identity);
    visit.is_of_one_worker = true;
    visit
}

fn send(grader: &mut Grader, mut visit: Visit, status: u16, hint: Option<RetryAfter>) {
    let now = visit.arrival.began;
    let mut response = Response::error(status);
    response.date = Some(HttpDate::at(Calendar::FIXED.date(now)));
    response.retry_after = hint;
    let delivery = Delivery {
        at: now,
        response: &response,
        outlook: if status == 200 {
            Outlook::Succeeded
        } else {
            Outlook::Transient
        },
        refused_endpoints: Some(&[]),
        records: &[],
    };
    grader.handle_request(&mut visit, Some(&Call::Background), &[]);
    grader.handle_answer(&mut visit, Some(&Call::Background), &delivery, |_| None);
}

fn figure(grader: &Grader, metric: Metric) -> Option<f64> {
    grader
        .grade(true, &mut Measurement::default(), |_| None)
        .total
        .value(metric)
        .0
}

/// After work 0 was refused on connection 0, 400 ms into the run.
fn is_early(hint: RetryAfter, next: Visit) -> bool {
    let mut grader = Grader::new(Calendar::FIXED);
    send(&mut grader, visit(0, 0, 0, 400), 429, Some(hint));
    send(&mut grader, next, 200, None);
    figure(&grader, Metric::EarlyRetries) == Some(1.0)
}

#[test]
fn fifty_milliseconds_early_is_forgiven() {
    assert!(is_early(TWO_SECONDS, visit(0, 0, 0, 2_349)));
    assert!(!is_early(TWO_SECONDS, visit(0, 0, 0, 2_350)));
}

#[test]
fn waiting_for_the_date_itself_is_enough() {
    let date = RetryAfter::Date(HttpDate::at(Calendar::FIXED.date(at(2_000))));
    assert!(is_early(date, visit(0, 0, 0, 1_900)));
    assert!(!is_early(date, visit(0, 0, 0, 2_000)));
}

#[test]
fn only_a_request_that_could_have_been_on_its_way_is_forgiven() {
    let early = |next| is_early(TWO_SECONDS, next);
    // This is other work, on another connection.
    assert!(!early(visit(1, 1, 401, 402)));
    // This connection was opened before the hint was sent.
    assert!(!early(visit(0, 1, 399, 402)));
    // This connection carried the hint.
    assert!(early(visit(1, 0, 0, 402)));
    // This is the same request on a new connection.
    assert!(early(visit(0, 1, 401, 402)));
    // This is too late to have been on its way.
    assert!(early(visit(1, 1, 0, 501)));
}

#[test]
fn a_client_that_never_pauses_is_not_forgiven_for_ever() {
    let mut grader = Grader::new(Calendar::FIXED);
    for step in 0..30 {
        send(
            &mut grader,
            visit(step as u32, step, 0, step * 10),
            429,
            Some(TWO_SECONDS),
        );
    }
    assert_eq!(figure(&grader, Metric::EarlyRetries), Some(19.0));
}

#[test]
fn another_clients_hint_binds_no_one_else() {
    let mut other = visit(1, 0, 0, 1_000);
    other.client = ClientId(Handle { slot: 1, serial: 2 });
    assert!(!is_early(TWO_SECONDS, other));
}

fn hasty_retries(waits: impl IntoIterator<Item = u64>) -> Option<f64> {
    let (mut grader, mut now) = (Grader::new(Calendar::FIXED), 0);
    for wait in [0].into_iter().chain(waits) {
        now += wait;
        send(&mut grader, visit(0, 0, 0, now), 500, None);
    }
    figure(&grader, Metric::HastyRetries)
}

#[test]
fn retries_are_hasty_from_the_fifth_if_their_waits_do_not_grow() {
    assert_eq!(hasty_retries([2; 4]), Some(0.0));
    assert_eq!(hasty_retries([2; 500]), Some(496.0));
    // 50 ms is less than 2n ms from the 26th retry on.
    assert_eq!(hasty_retries([50; 30]), Some(5.0));
    assert_eq!(hasty_retries([100; 500]), Some(0.0));
    assert_eq!(hasty_retries((0..12).map(|retry| 2 << retry)), Some(0.0));
}

#[test]
fn unnamed_workers_are_accused_only_of_what_other_workers_cannot_explain() {
    // Each step is the work, the connection and whether that is closed afterwards.
    let early_retries = |uniqueness, steps: &[(u32, u64, bool)]| {
        let mut grader = Grader::new(Calendar::FIXED);
        for (step, (work, connection, closes)) in (0..).zip(steps) {
            let mut visit = visit(*work, *connection, step * 200, step * 200);
            visit.is_of_one_worker = false;
            visit.identity.uniqueness = uniqueness;
            send(&mut grader, visit, 429, Some(TWO_SECONDS));
            if *closes {
                grader.handle_close(*connection);
            }
        }
        figure(&grader, Metric::EarlyRetries)
    };
    use Uniqueness::*;
    // One worker goes on, with the same work or with other work.
    assert_eq!(
        early_retries(Bare, &[(0, 0, true), (0, 1, true)]),
        Some(1.0)
    );
    assert_eq!(
        early_retries(Likely, &[(0, 0, false), (1, 0, false)]),
        Some(1.0)
    );
    // A second connection shows that it was a pool that several workers share.
    assert_eq!(
        early_retries(Likely, &[(0, 0, false), (1, 0, false), (2, 1, false)]),
        Some(0.0)
    );
    assert_eq!(
        early_retries(Bare, &[(0, 0, false), (0, 1, false)]),
        Some(0.0)
    );
    // Among several workers, the same work is still the same worker's.
    assert_eq!(
        early_retries(Likely, &[(0, 0, false), (1, 1, false), (0, 0, false)]),
        Some(1.0)
    );
    // These could be either.
    assert_eq!(early_retries(Likely, &[(0, 0, true), (1, 1, true)]), None);
    assert_eq!(
        early_retries(Bare, &[(0, 0, false), (0, 1, false), (0, 0, false)]),
        None
    );
}

fn bursts_among(returns: impl Iterator<Item = u64>) -> usize {
    let mut bursts = Bursts::default();
    returns.for_each(|millis| bursts.add(at(millis), CLIENT));
    std::iter::from_fn(|| bursts.poll(Time::NEVER)).count()
}

#[test]
fn a_crowd_is_a_burst_only_if_it_comes_back_together() {
    let each_second = (1..=3).flat_map(|second| (0..20).map(move |n| second * 1_000 + n));
    assert_eq!(bursts_among(each_second), 3);
    assert_eq!(bursts_among(0..9), 0);
    assert_eq!(bursts_among(1_000..4_000), 0);
}

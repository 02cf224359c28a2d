use super::*;
use crate::protocol::{Condition, Handle, HttpDate};

const CLIENT: ClientId = ClientId(Handle { slot: 0, serial: 1 });
const TWO_SECONDS: RetryAfter = RetryAfter::Seconds(2);

fn at(millis: u64) -> Time {
    Time::at(Duration::from_millis(millis))
}

fn poll(job: u32) -> Request {
    let serial = job + 1;
    let job = JobId(Handle { slot: job, serial });
    let condition = Condition::None;
    Request {
        client: CLIENT,
        call: Call::Status {
            job,
            condition,
            hold_seconds: 0,
        },
    }
}

fn arrival(connection: u64, opened: u64, began: u64) -> Arrival {
    Arrival {
        connection,
        opened: at(opened),
        began: at(began),
    }
}

fn refuse(grader: &mut Grader, connection: u64, millis: u64, hint: RetryAfter) {
    let mut refusal = Response::error(429);
    refusal.date = Some(HttpDate::at(Calendar::FIXED.date(at(millis))));
    refusal.retry_after = Some(hint);
    let arrival = arrival(connection, 0, millis);
    grader.handle_answer(at(millis), &poll(0), arrival, &refusal, |_| None);
}

/// After job 0's poll was refused on connection 0, 400 ms into the run.
fn is_early(hint: RetryAfter, request: &Request, arrival: Arrival) -> bool {
    let mut grader = Grader::new(Calendar::FIXED);
    refuse(&mut grader, 0, 400, hint);
    grader.handle_request(request, arrival);
    grader.grades.total.count(Metric::EarlyRetries) == 1
}

#[test]
fn fifty_milliseconds_early_is_forgiven() {
    assert!(is_early(TWO_SECONDS, &poll(0), arrival(0, 0, 2_349)));
    assert!(!is_early(TWO_SECONDS, &poll(0), arrival(0, 0, 2_350)));
}

#[test]
fn waiting_for_the_date_itself_is_enough() {
    let date = RetryAfter::Date(HttpDate::at(Calendar::FIXED.date(at(2_000))));
    assert!(is_early(date, &poll(0), arrival(0, 0, 1_900)));
    assert!(!is_early(date, &poll(0), arrival(0, 0, 2_000)));
}

#[test]
fn only_a_request_that_could_have_been_on_its_way_is_forgiven() {
    let early = |request, arrival| is_early(TWO_SECONDS, &request, arrival);
    // This is other work, on another connection.
    assert!(!early(poll(1), arrival(1, 401, 402)));
    // This connection was opened before the hint was sent.
    assert!(!early(poll(0), arrival(1, 399, 402)));
    // This connection carried the hint.
    assert!(early(poll(1), arrival(0, 0, 402)));
    // This is the same request on a new connection.
    assert!(early(poll(0), arrival(1, 401, 402)));
    // This is too late to have been on its way.
    assert!(early(poll(1), arrival(1, 0, 501)));
}

#[test]
fn a_client_that_never_pauses_is_not_forgiven_for_ever() {
    let mut grader = Grader::new(Calendar::FIXED);
    for step in 0..30 {
        grader.handle_request(&poll(1), arrival(step, 0, step * 10));
        refuse(&mut grader, step, step * 10, TWO_SECONDS);
    }
    assert_eq!(grader.grades.total.count(Metric::EarlyRetries), 19);
}

#[test]
fn another_clients_hint_binds_no_one_else() {
    let mut other = poll(0);
    other.client = ClientId(Handle { slot: 1, serial: 2 });
    assert!(!is_early(TWO_SECONDS, &other, arrival(0, 0, 1_000)));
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

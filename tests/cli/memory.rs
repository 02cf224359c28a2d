//! Runs that do not fit, under `ulimit -v`.

use crate::sandbox::{POLLERS, Printed, Sandbox};

#[track_caller]
fn capped(sandbox: &Sandbox, code: i32, arguments: &str) -> Printed {
    Printed::expecting(
        code,
        sandbox.shell(&format!("ulimit -v 500000; simctl {arguments}")),
    )
}

#[test]
fn what_cannot_fit_is_refused_with_what_it_needs() {
    let sandbox = Sandbox::with(
        "duration = '1h'\nprovider.jobs.running = '5s'\npolling.clients = 20_000_000",
    );
    // At 200 bytes each, they take 4,000 million bytes.
    for command in ["run s.toml", "plan s.toml", "sweep s.toml --vary seed=1,2"] {
        capped(&sandbox, 2, command)
            .complains("needs about 3.7 GiB")
            .complains("`ulimit -v`");
    }
    // As many would not fit if they started together, but only 5 s of each hour's are at work at once.
    let spread =
        "--set polling.clients=1000000 --set \"polling.start={dist='uniform',min='0s',max='1h'}\"";
    capped(&sandbox, 0, &format!("run s.toml --no-charts {spread}"));
}

#[test]
fn what_outgrows_the_memory_stops_with_the_cause_and_leaves_earlier_results() {
    let sandbox = Sandbox::with(POLLERS);
    capped(&sandbox, 0, "run s.toml --out out --threads 64");
    let earlier = sandbox.snapshot("out");
    let queue = "ingest = { arrivals.rate = '100000/s', limiter.rate = '1/s' }";
    let provider = "provider = { concurrency = 1, latency = '1s' }\nbackground.flood.arrivals.rate = '100000/s'";
    for (text, cause) in [
        (queue, "records are waiting"),
        (provider, "bound `provider.queue`"),
    ] {
        sandbox.write("s.toml", &format!("duration = '1h'\n{text}"));
        capped(&sandbox, 3, "run s.toml --out out")
            .complains("would outgrow")
            .complains(cause);
    }
    // A search must not take the size of the machine for a setting that fails.
    sandbox.write("s.toml", &format!("duration = '1h'\n{queue}"));
    for search in [
        "sweep s.toml --out out --vary ingest.workers=1,2",
        "solve s.toml --minimize ingest.workers --between 1 2",
    ] {
        capped(&sandbox, 3, search).complains("would outgrow");
    }
    assert_eq!(sandbox.snapshot("out"), earlier);
}

#[test]
fn large_results_are_streamed_and_counted() {
    let jobs =
        "provider.jobs = { running = '100ms', result_bytes = '300MB' }\nretry.timeout = '5m'";
    let sandbox = Sandbox::with(&format!(
        "duration = '1s'\ngrace = '5m'\n{jobs}\npolling = {{ clients = 2, fetch_result = true }}"
    ));
    capped(&sandbox, 0, "run s.toml --live --no-charts --out out");
    let row = &sandbox.csv("out/summary.csv")[0];
    assert_eq!(row["jobs_completed"], "2");
    assert_eq!(row["bytes_down"].parse::<u64>().unwrap() / 1_000_000, 600);
}

#[test]
fn whatever_takes_the_memory_nothing_aborts_and_small_runs_go_on() {
    let pollers = "duration = '1s'\nprovider.jobs.running = '100ms'\npolling.clients = 100";
    let strategies =
        String::from_iter((0..12).map(|nth| format!("strategies.s{nth}.retry.max_attempts = 9\n")));
    let limiters = String::from_iter(
        (0..9)
            .map(|nth| format!("ingest.limiters.l{nth} = {{ rate = '1/s', scope = 'worker' }}\n")),
    );
    let stages = "[{ rate = '1/h', for = '16s' }, { rate = '2/h', for = '16s' }]";
    for (code, command, text) in [
        (
            2,
            "run s.toml --live",
            format!("{pollers}\nprovider.jobs.status_bytes = '1GB'"),
        ),
        (
            3,
            "run s.toml --live",
            format!("{pollers}\nprovider.jobs.status_bytes = '20MB'"),
        ),
        (
            0,
            "run s.toml --live --no-charts --set polling.clients=1",
            format!("{pollers}\nprovider.jobs.retry_after = '1s'\n{strategies}"),
        ),
        (
            2,
            "run s.toml",
            format!("duration = '1s'\ningest.backlog = 1\ningest.workers = 1_000_000\n{limiters}"),
        ),
        (
            2,
            "check s.toml",
            format!(
                "duration = '366d'\ningest.arrivals = {{ stages = {stages}, repeat = true }}\n{strategies}"
            ),
        ),
    ] {
        capped(&Sandbox::with(&text), code, command);
    }
}

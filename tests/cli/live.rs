//! The commands that open sockets: `run --live`, `run --target` and `serve`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use assert_cmd::Command;

use crate::http::{Connection, Mock, answer, quick_jobs};
use crate::sandbox::{BINARY, Printed, Sandbox, assert_near};

const TIME: &str = "duration = '1s'\ngrace = '1m'\n";
const POLLER: &str = "provider.jobs.running = '200ms'\npolling = { clients = 1, wait = 'fixed', interval = '10ms', etag = true }\n";

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let text = "duration = '1s'\ngrace = '1m'\nprovider.jobs = { running = '1s', retry_after = '2s' }\n\
                    polling.clients = 2\nthresholds.early_polls.max = 0";
    std::fs::write(folder.path().join("s.toml"), text).unwrap();
    folder
}

fn grade(script: &str) -> assert_cmd::assert::Assert {
    let folder = folder();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).env("SIMCTL", BINARY);
    command
        .args(["serve", "s.toml", "--no-charts", "--", "sh", "-c", script])
        .assert()
}

#[test]
fn thresholds_and_the_command_set_the_exit_code() {
    let client = "\"$SIMCTL\" run s.toml --target \"$SIMCTL_URL\" --no-charts --out client";
    let careful = grade(client).code(0);
    assert!(
        careful
            .get_output()
            .stdout
            .starts_with(b"http://127.0.0.1:")
    );
    grade(&format!(
        "{client} --set polling.wait=fixed --set polling.interval=100ms"
    ))
    .code(1);
    grade(&format!("{client}; exit 7")).code(3);
}

#[test]
fn a_command_that_sends_nothing_does_not_pass() {
    let stderr = grade("true").code(3).get_output().stderr.clone();
    assert!(
        String::from_utf8(stderr)
            .unwrap()
            .contains("sent no request")
    );
}

#[test]
fn ctrl_c_ends_a_server_with_its_results() {
    let folder = folder();
    let mut server = std::process::Command::new(BINARY);
    server
        .current_dir(&folder)
        .args(["serve", "s.toml", "--no-charts"]);
    let mut server = server
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    Connection::to(&lines.next().unwrap()).post("/jobs", &["X-Client-Id: =1+1"], "");
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", server.id())])
        .assert()
        .success();
    assert!(lines.any(|line| line.contains("No client did anything wrong")));
    assert_eq!(server.wait().unwrap().code(), Some(0));
    let grades = std::fs::read_to_string(folder.path().join("results/s/grades.csv")).unwrap();
    assert!(
        grades.starts_with("client,requests,") && grades.contains("\n'=1+1,1,0,"),
        "{grades}"
    );
}

#[test]
fn it_raises_its_open_file_limit_or_says_what_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    let text = "duration = '1m'\nprovider = { latency = '500ms', jobs.running = '1ms' }\npolling.clients = 100";
    std::fs::write(folder.path().join("s.toml"), text).unwrap();
    let under = |limit: &str| {
        let script = format!("ulimit {limit} && exec \"$0\" run s.toml --live --no-charts");
        let mut shell = Command::new("sh");
        shell
            .current_dir(&folder)
            .args(["-c", &script, BINARY])
            .assert()
    };
    under("-Sn 64").success();
    let stderr = under("-n 64").code(3).get_output().stderr.clone();
    assert!(
        String::from_utf8(stderr)
            .unwrap()
            .contains("needs up to 264 open files, and the limit is 64")
    );
}

#[test]
fn a_header_from_the_environment_reaches_only_the_target() {
    let elsewhere = Mock::new(quick_jobs);
    let location = format!("Location: {}/jobs/1", elsewhere.url());
    let service = Mock::new(move |_| answer(202, &[&location], ""));
    let folder = tempfile::tempdir().unwrap();
    let headers = "target.headers = { Authorization = 'Bearer ${TEST_TOKEN}', X-Key = 'hunter3' }";
    std::fs::write(
        folder.path().join("s.toml"),
        format!("{TIME}{POLLER}{headers}"),
    )
    .unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(&folder).args([
        "run",
        "s.toml",
        "--no-charts",
        "--out",
        "out",
        "--target",
        &service.url(),
    ]);

    command.args(["--set", "target.headers.X-Other=hunter4"]);
    let unset = command.env_remove("TEST_TOKEN").assert().code(2);
    assert!(String::from_utf8_lossy(&unset.get_output().stderr).contains("TEST_TOKEN"));
    let output = command
        .env("TEST_TOKEN", "hunter2")
        .assert()
        .success()
        .get_output()
        .clone();
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("1 jobs, each polled at most every 10ms (up to 100 polls/s)")
    );
    assert_eq!(
        service.requests()[0].header("authorization"),
        Some("Bearer hunter2")
    );
    let files = std::fs::read_dir(folder.path().join("out")).unwrap();
    let files = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let polled = format!("{:?}", elsewhere.requests()[0]).into_bytes();
    for text in files.chain([output.stdout, output.stderr, polled]) {
        assert!(!String::from_utf8_lossy(&text).contains("hunter"));
    }
}

#[test]
fn a_mistake_is_shown_with_its_fix_and_the_journal_can_be_fitted() {
    let sandbox = Sandbox::with(
        "duration = '4s'\ngrace = '1m'\nthresholds.client_mistakes.max = 0
         provider.jobs = { running = '1s', retry_after = '1m' }
         polling = { arrivals.rate = '10/s', wait = 'fixed', interval = '300ms', etag = true }",
    );
    let client =
        format!("'{BINARY}' run s.toml --target $SIMCTL_URL --no-charts --out client >/dev/null");
    let mut serve = sandbox.command("serve s.toml --no-charts --out out -- sh -c");
    let printed = Printed::expecting(1, serve.arg(client).output().unwrap());
    let (example, fix) = (
        "had got a 202 that asked for a longer wait",
        "Wait out the Retry-After of a pending job",
    );
    printed.says(example).says(fix);
    let page = sandbox.read("out/report.html");
    assert!(page.contains(example) && page.contains(fix));

    let fitted = sandbox
        .command("fit out/journal.jsonl --out fitted.toml")
        .output()
        .unwrap();
    assert!(matches!(fitted.status.code(), Some(0 | 1)), "{fitted:?}");
    let scenario: serde_json::Value = toml::from_str(&sandbox.read("fitted.toml")).unwrap();
    let interval: jiff::SignedDuration = scenario["polling"]["interval"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert_near(&interval.as_secs_f64().into(), 0.3, 0.5);
}

//! The small commands, and what all commands share.

use std::fs;
use std::io::{self, Read, Write};

use crate::sandbox::{POLLERS, Printed, Sandbox};

#[test]
fn init_writes_a_scenario_that_runs_with_charts_and_no_warnings() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("init").says("simctl run starter.toml");
    sandbox.succeeds("check starter.toml").says("0 warnings");
    sandbox.succeeds("run starter.toml");
    assert!(
        sandbox
            .snapshot("results/starter")
            .values()
            .any(|bytes| bytes.starts_with(b"\x89PNG"))
    );
}

#[test]
fn every_shipped_scenario_is_a_template_that_stands_alone() {
    let sandbox = Sandbox::new();
    let listed = sandbox.succeeds("init --list");
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".toml") else {
            continue;
        };
        listed.says(name);
        sandbox.succeeds(&format!("init {name}"));
        sandbox.succeeds(&format!("check {file}"));
    }
}

#[test]
fn init_never_overwrites_a_file() {
    let sandbox = Sandbox::with("mine");
    sandbox
        .exits(2, "init peak --out s.toml")
        .complains("already exists");
    assert_eq!(sandbox.read("s.toml"), "mine");
    sandbox.exits(2, "init paek").complains("peak");
}

#[test]
fn a_mistake_is_named_by_file_line_and_key_on_stderr() {
    let sandbox = Sandbox::with("duration = \"1m\"\n[ingest]\nwrokers = 3\n");
    for command in ["check", "run", "plan"] {
        let printed = sandbox.exits(2, &format!("{command} s.toml"));
        assert_eq!(
            printed
                .complains("s.toml:3: ingest.wrokers")
                .complains("`workers`")
                .stdout,
            ""
        );
    }
    sandbox
        .exits(2, "run nowhere.toml")
        .complains("nowhere.toml");
}

#[test]
fn a_scenario_with_no_workload_checks_but_does_not_run() {
    let sandbox = Sandbox::with("provider.latency = \"5ms\"");
    sandbox.succeeds("check s.toml");
    sandbox.exits(2, "run s.toml").complains("nothing to run");
}

#[test]
fn check_says_how_a_trace_was_read_and_warns_of_idle_settings() {
    let sandbox =
        Sandbox::with("duration = \"1m\"\ningest.arrivals.trace = \"t.csv\"\nprovider.queue = 5");
    sandbox.write("t.csv", "time_s,count\n0,5\n10,9\n");
    sandbox
        .succeeds("check s.toml")
        .says("t.csv")
        .says("14")
        .complains("provider.queue has no effect");
}

#[cfg(unix)]
#[test]
fn the_recorded_command_reproduces_the_results_through_a_shell() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "it's $x.toml",
        &format!("{POLLERS}[strategies.'-a `b`']\n[strategies.c]\n"),
    );
    let options = r#"--set 'provider.latency={ dist = "exponential", mean = "9ms" }' --set 'name="7"' --strategy='-a `b`' --seed 7 --runs 2"#;
    sandbox.succeeds(&format!(
        r#"run "it's \$x.toml" {options} --out first --no-charts"#
    ));
    let command = sandbox.json("first/summary.json")["command"]
        .as_str()
        .unwrap()
        .to_owned();
    Printed::expecting(
        0,
        sandbox.shell(&format!("{command} --out again --no-charts")),
    );
    assert!(sandbox.snapshot("first") == sandbox.snapshot("again"));
}

#[test]
fn secrets_on_the_command_line_do_not_reach_the_results() {
    let sandbox = Sandbox::with("duration = \"1m\"\ningest.backlog = 1\nretry.max_attempts = 1");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0]).unwrap();
        stream
            .write_all(b"HTTP/1.1 503 Unavailable\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        io::copy(&mut stream, &mut io::sink())
    });
    for url in [
        format!("http://me:hunter2@{address}"),
        format!("http://{address}/?key=hunter2"),
    ] {
        assert!(
            !sandbox
                .exits(2, &format!("run s.toml --target {url}"))
                .stderr
                .contains("hunter2")
        );
    }
    let secrets = format!("--target http://{address}/v1 --set target.headers.x-key=hunter2");
    let printed = sandbox.succeeds(&format!(
        "run s.toml {secrets} --decisions --no-charts --out out"
    ));
    let command = &sandbox.json("out/summary.json")["command"];
    assert!(
        command
            .as_str()
            .unwrap()
            .contains(&format!("http://{address}/v1")),
        "{command}"
    );
    let files = sandbox
        .snapshot("out")
        .into_values()
        .map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        files
            .chain([printed.stdout, printed.stderr])
            .all(|text| !text.contains("hunter2"))
    );
}

#[test]
fn every_command_has_an_example_and_completes() {
    let sandbox = Sandbox::new();
    let (help, script) = (
        sandbox.succeeds("--help").stdout,
        sandbox.succeeds("completions fish"),
    );
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    let commands = Vec::from_iter(commands.filter_map(|line| line.split_whitespace().next()));
    assert!(commands.len() > 9, "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        sandbox
            .succeeds(&format!("{command} --help"))
            .says("Example")
            .says(&format!("simctl {command}"));
        script.says(&format!("-a \"{command}\""));
    }
}

#[test]
fn the_schema_and_the_font_notice_are_printed() {
    let sandbox = Sandbox::new();
    assert!(sandbox.succeeds("schema").json()["properties"]["duration"].is_object());
    sandbox.succeeds("--licenses").says("Bitstream");
}

//! Inputs that are small on disk, or plain, and must not take much memory or fill the screen.

use std::fmt::Write as _;
use std::io::Write as _;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::sandbox::{Printed, Sandbox};

const TRACE: &str = "check s.toml --set ingest.arrivals.trace";

/// Runs it in 300 MB, and returns its exit code too.
fn capped(sandbox: &Sandbox, arguments: &str) -> (i32, Printed) {
    let output = sandbox.shell(&format!("ulimit -v 300000; simctl {arguments}"));
    let code = output.status.code().unwrap();
    (code, Printed::expecting(code, output))
}

/// Writes a gzip file with 400 MB of one byte between the two ends.
fn write_bomb(sandbox: &Sandbox, name: &str, [start, filler, end]: [&str; 3]) {
    let zip = |text: &str| {
        let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
        zipped.write_all(text.as_bytes()).unwrap();
        zipped.finish().unwrap()
    };
    let middle = zip(&filler.repeat(1_000_000)).repeat(400);
    std::fs::write(sandbox.path(name), [zip(start), middle, zip(end)].concat()).unwrap();
}

#[test]
fn a_huge_row_is_refused_by_its_line() {
    let sandbox = Sandbox::with("duration = '1h'");
    for (opening, filler) in [("", "1"), ("", ","), ("\"", "\n")] {
        write_bomb(
            &sandbox,
            "a.csv.gz",
            [
                &format!("time,count\n1800000000,1\n{opening}"),
                filler,
                "\n",
            ],
        );
        let (code, printed) = capped(&sandbox, &format!("{TRACE}=a.csv.gz"));
        printed.complains("the row at line 3 is over 1 MiB");
        assert_eq!(code, 2);
    }
}

#[test]
fn a_long_key_over_many_leaves_and_a_hars_bodies_are_not_held() {
    let sandbox = Sandbox::with("duration = '1h'");
    let leaves = Vec::from_iter((0..40_000).map(|leaf| format!("\"{leaf}\":1"))).join(",");
    let line = |time: u32| {
        format!(
            "{{\"time\":{time},\"{}\":{{{leaves}}}}}\n",
            "k".repeat(200_000)
        )
    };
    let plain = String::from_iter((0..9).map(|time| format!("{{\"time\":180000000{time}}}\n")));
    sandbox.write("a.jsonl", &(plain + &line(1_800_000_009)));
    capped(&sandbox, &format!("{TRACE}=a.jsonl"))
        .1
        .says("Total 10 over");

    let entry = |second: u8| {
        format!(
            r#"{{"startedDateTime":"2027-01-01T00:00:0{second}Z","request":{{"method":"GET","url":"/"}},"response":{{"status":200,"content":{{"text":""#
        )
    };
    let start = format!(r#"{{"log":{{"entries":[{}"}}}}}},{}"#, entry(0), entry(5));
    write_bomb(&sandbox, "a.har.gz", [&start, "x", r#""}}}]}}"#]);
    capped(&sandbox, &format!("{TRACE}=a.har.gz"))
        .1
        .says("Total 2 over");
}

#[test]
fn thousands_of_customers_in_paths_are_one_route() {
    let mut log = String::new();
    for customer in 0..9_000 {
        let name = String::from_iter([1, 10, 100, 1_000].map(|place| {
            ["ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "us"][customer / place % 10]
        }));
        for second in 0..4 {
            // Each customer's jobs count from 1, so only the name tells two jobs apart.
            let request = if second == 0 {
                format!("POST /{name}/exports")
            } else {
                format!("GET /{name}/exports/1")
            };
            let at = customer / 10 + second;
            let time = format!("15/Jan/2027:08:{:02}:{:02} +0000", at / 60, at % 60);
            writeln!(log, "1.2.3.4 - - [{time}] \"{request} HTTP/1.1\" 202 9").unwrap();
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("a.log", &log);
    capped(&sandbox, "fit a.log --out s.toml");
    let scenario = sandbox.read("s.toml");
    for expected in [
        "Fitted to 36,000 requests",
        "POST /{id}/exports\n",
        "18,000 waits",
    ] {
        assert!(scenario.contains(expected), "{scenario}");
    }
}

#[test]
fn tens_of_thousands_of_faults_load_each_with_its_own_line() {
    let mut text = "duration = '1s'\ningest.backlog = 1\n".to_owned();
    for fault in 0..20_000 {
        writeln!(text, "faults.f{fault} = {{ kind = 'stall', from = '1h' }}").unwrap();
    }
    Sandbox::with(&text)
        .succeeds("check s.toml")
        .complains("s.toml:20002: faults.f19999.kind");
}

#[test]
fn an_error_shows_only_part_of_a_long_line() {
    let long = "x ".repeat(100_000);
    for text in [
        format!("duration = '{long}'"),
        format!("duration = {long}"),
        format!("'{long}' = 1"),
        format!(
            "ingest = {{ units = {{ a = [{}] }}, workers = 0 }}",
            "1,".repeat(100_000)
        ),
    ] {
        let printed = Sandbox::with(&text).exits(2, "check s.toml");
        printed.complains("s.toml:1");
        assert!(printed.stderr.len() < 3_000, "{}", printed.stderr.len());
    }
}

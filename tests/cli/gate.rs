//! `simctl run` as a CI gate.

use crate::sandbox::{POLLERS, Printed, Sandbox};

#[test]
fn a_failed_threshold_exits_1_and_still_leaves_results() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts").says("PASS");
    sandbox
        .exits(1, "run s.toml --no-charts --set polling.interval=30s")
        .says("FAIL");
    assert_eq!(sandbox.json("results/s/summary.json")["passed"], false);
}

#[test]
fn a_threshold_on_a_metric_that_was_not_measured_fails() {
    let command = "run s.toml --no-charts --set thresholds.records_lost.max=0";
    Sandbox::with(POLLERS)
        .exits(1, command)
        .says("unknown FAIL");
}

#[test]
fn a_regression_against_the_baseline_exits_1_and_leaves_stdout_as_json() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts --out base");
    sandbox
        .succeeds("run s.toml --no-charts --baseline base")
        .says("no regression");
    let printed = sandbox.exits(
        1,
        "run s.toml --no-charts --baseline base --set polling.interval=1s --json",
    );
    assert_eq!(
        printed.complains("REGRESSED").stdout,
        sandbox.read("results/s/summary.json")
    );
}

#[test]
fn a_run_never_overwrites_its_baseline_however_the_folder_is_spelled() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts");
    let before = sandbox.snapshot("results/s");
    for out in ["", "--out ./results/s/", "--out results/other/../s"] {
        sandbox
            .exits(
                2,
                &format!("run s.toml --seed 2 --baseline results/s {out}"),
            )
            .complains("overwrite");
    }
    assert!(sandbox.snapshot("results/s") == before);
}

#[test]
fn a_closed_pipe_loses_neither_the_results_nor_the_failure() {
    let sandbox = Sandbox::with(POLLERS);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command("run s.toml --no-charts --set polling.interval=30s");
    Printed::expecting(
        1,
        command
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .output()
            .unwrap(),
    );
    assert_eq!(sandbox.csv("results/s/summary.csv").len(), 1);
}

#[test]
fn names_stay_text_in_markdown_and_junit() {
    let name = r#"<b>&"|[x](y) @me"#;
    let sandbox = Sandbox::with(&format!("{POLLERS}[strategies.'{name}']\n"));
    sandbox.succeeds("run s.toml --no-charts --out base");
    let outputs = "--markdown ci/gate.md --junit ci/gate.xml";
    sandbox.exits(
        1,
        &format!("run s.toml --no-charts --baseline base --set polling.interval=30s {outputs}"),
    );

    let markdown = sandbox.read("ci/gate.md");
    assert!(
        markdown.contains(r#"| &lt;b&gt;&amp;"\|\[x\](y) @&#8288;me |"#),
        "{markdown}"
    );
    assert!(markdown.contains("FAIL |") && markdown.contains("| REGRESSED |"));

    let xml = sandbox.read("ci/gate.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    for suite in document
        .descendants()
        .filter(|node| node.has_tag_name("testsuite"))
    {
        let count = |tag| {
            suite
                .descendants()
                .filter(|node| node.has_tag_name(tag))
                .count()
                .to_string()
        };
        assert_eq!(suite.attribute("tests"), Some(&*count("testcase")));
        assert_eq!(suite.attribute("failures"), Some(&*count("failure")));
        assert_ne!(count("failure"), "0");
        assert_eq!(
            suite.first_element_child().unwrap().attribute("classname"),
            Some(name)
        );
    }
    assert_eq!(xml.matches("<testsuite ").count(), 2);
}

#[test]
fn saved_results_do_not_pass_when_the_baseline_check_fails() {
    let sandbox = Sandbox::with(POLLERS);
    sandbox.succeeds("run s.toml --no-charts --out before");
    sandbox.exits(
        1,
        "run s.toml --no-charts --out after --baseline before --set polling.clients=5000",
    );
    assert_eq!(sandbox.json("after/summary.json")["passed"], false);
    assert!(
        sandbox
            .read("after/report.html")
            .contains("against the baseline")
    );
}

#[test]
fn a_verdict_file_overwrites_no_input_no_result_and_not_the_other() {
    let scenario = "duration = '1m'\ningest.arrivals.trace = 'arrivals.log'";
    let sandbox = Sandbox::new();
    sandbox.write("s.txt", scenario);
    sandbox.write("arrivals.log", "time_s,count\n0,5\n10,9\n");
    std::fs::hard_link(sandbox.path("s.txt"), sandbox.path("link.md")).unwrap();
    sandbox.succeeds("run s.txt --no-charts --out base");
    let before = (sandbox.snapshot("."), sandbox.snapshot("base"));
    for options in [
        "--markdown s.txt",
        "--junit base/../s.txt",
        "--markdown link.md",
        "--junit ./arrivals.log",
        "--markdown gate --junit ./gate",
        "--markdown base/summary.json",
        "--markdown out/report.html",
    ] {
        sandbox
            .exits(2, &format!("run s.txt --baseline base --out out {options}"))
            .complains("overwrite");
    }
    sandbox
        .exits(2, "compare base base --junit base/summary.json")
        .complains("overwrite");
    assert!((sandbox.snapshot("."), sandbox.snapshot("base")) == before);
    sandbox.succeeds("run s.txt --no-charts --out out --markdown out/gate.md --junit out/gate.xml");
}

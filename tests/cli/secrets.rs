//! No header value, webhook secret or query value reaches a message or a file.

use crate::sandbox::{POLLERS, Sandbox};

const SECRET: &str = "hunter2";

#[test]
fn an_error_names_its_line_and_shows_no_secret() {
    for (lines, line_at_fault) in [
        (
            "[target.headers]\nAuthorization = 'Bearer hunter2'\nAccept = 5",
            3,
        ),
        ("[target.headers]\nX-Key = hunter2", 2),
        ("[target.headers]\nX-Key = 'hunter2", 2),
        ("[target.headers]\nX-Key: hunter2==", 2),
        ("[target.headers]\nX-Key = 'hunter2'\nX-Key = 'hunter2'", 3),
        ("[target.headers]\nX-Key = ['hunter2']", 2),
        ("[target.headers]\n'X-Key: hunter2' = ''", 1),
        ("[target]\nheaders = 'X-Key: hunter2'", 2),
        ("[target.header]\nX-Key = 'hunter2'", 1),
        ("[taget.heders]\nX-Key = 'hunter2'", 1),
        (
            "target = { headers = { X-Key = 'hunter2' }, max_response = 'big' }",
            1,
        ),
        ("[serve]\nwebhook_secret = 'hunter2'\nremember = 0", 3),
        ("[serve]\nwebhook_secrt = 'hunter2'", 2),
        ("[network]\nX-Key = 'hunter2'", 2),
        (
            "[dialect]\nbackground_path = 'https://host/account?key=hunter2'",
            2,
        ),
        ("[dialect]\njobs = '/jobs?key=hunter2'", 2),
    ] {
        let printed = Sandbox::with(lines).exits(2, "check s.toml");
        printed.complains(&format!("s.toml:{line_at_fault}"));
        assert!(!printed.stderr.contains(SECRET), "{}", printed.stderr);
    }
    // An ordinary mistake is still shown in its line.
    Sandbox::with("seed = 1\nduration = '30'")
        .exits(2, "check s.toml")
        .complains("2 │ duration = '30'");
}

#[test]
fn a_setting_on_the_command_line_is_not_echoed_with_its_secret() {
    let sandbox = Sandbox::with(POLLERS);
    for options in [
        "--set target.header.X=hunter2",
        "--set target.headers=hunter2",
        "--set 'target.headers.X=[\"hunter2\"]'",
        "--set 'target.headers.X: hunter2'",
        "--set 'target.headers.X: hunter2=='",
        "--set serve.webhook_secrt=hunter2",
        "--set 'dialect.background_path=v1/account?key=hunter2'",
    ] {
        for command in ["check s.toml", "sweep s.toml --vary seed=1,2"] {
            let printed = sandbox.exits(2, &format!("{command} {options}"));
            assert!(!printed.stderr.contains(SECRET), "{}", printed.stderr);
        }
    }
    for axis in [
        "target.header.X=hunter2",
        "target.headers.X=hunter2,",
        "dialect.background_path=/a?k=hunter2",
    ] {
        let printed = sandbox.exits(2, &format!("sweep s.toml --vary '{axis}'"));
        assert!(!printed.stderr.contains(SECRET), "{}", printed.stderr);
    }
}

#[test]
fn a_query_in_a_dialect_reaches_no_result() {
    let dialect = "dialect.jobs = { create_path = '/jobs?key=hunter2', find_path = '/jobs?key=hunter2&ref={reference}' }";
    let sandbox = Sandbox::with(&format!("{POLLERS}[strategies.a]\n{dialect}"));
    let set = "--set 'dialect.background_path=/account?hunter2'";
    let mut texts = Vec::new();
    for command in [
        "check s.toml --json",
        "run s.toml --no-charts --out out",
        "sweep s.toml --no-charts --out out --vary polling.jitter=0,1 --minimize polls",
    ] {
        let printed = sandbox.succeeds(&format!("{command} {set}"));
        texts.extend([printed.stdout, printed.stderr]);
    }
    texts.extend(
        sandbox
            .snapshot("out")
            .into_values()
            .map(|bytes| String::from_utf8(bytes).unwrap()),
    );
    assert!(texts[0].contains("/jobs?key=(hidden)&ref={reference}"));
    assert!(texts.iter().all(|text| !text.contains(SECRET)));
}

//! No text from a URL, a header or a body, unless it is known to be safe, reaches a message or a file.

use std::path::Path;

use crate::http::{Mock, answer};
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
        ("[dialect]\njobs = '/jobs/hunter2'", 2),
        ("[dialect.records]\npath = 'hunter2'", 2),
        ("[dialect.records]\nbody = '{\"key\":\"hunter2\"}'", 2),
        ("[dialect.records]\nbody = {\"key\":\"hunter2\"}", 2),
        (
            "[dialect.records]\nbody = '''\n{\"key\":\n\"hunter2\u{1}\"}'''",
            4,
        ),
        (
            "faults.a = { body = 'hunter2', kind = 'status', status = 5 }",
            1,
        ),
        (
            "faults.a = { kind = 'status', status = 5, bdy = 'hunter2' }",
            1,
        ),
        (
            "faults.a = { kind = 'header', name = 'a', value = \"hunter2\\n\" }",
            1,
        ),
        (
            "faults.a = { kind = 'header', name = 'a: hunter2', remove = true }",
            1,
        ),
        ("[serve.routes.a]\nroute = 'GET /a?key=hunter2'", 2),
        (
            "[serve.routes.a]\nroute = 'GET /a'\nheaders = { 'cookie: hunter2' = '' }",
            3,
        ),
        ("duration = 5 # hunter2", 1),
        ("hunter2==", 1),
    ] {
        let printed = Sandbox::with(lines).exits(2, "check s.toml");
        printed.complains(&format!("s.toml:{line_at_fault}"));
        assert!(!printed.stderr.contains(SECRET), "{}", printed.stderr);
    }
    // An ordinary mistake is still shown in its line.
    Sandbox::with("seed = 1\nduration = '30'")
        .exits(2, "check s.toml")
        .complains("2 │ duration = '30'");
    Sandbox::with("duration = 30s")
        .exits(2, "check s.toml")
        .complains("1 │ duration = 30s");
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
        "--set dialect.records.body=hunter2",
        "--set 'faults.a={kind=\"status\",status=5,bdy=\"hunter2\"}'",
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

/// It looks like the name of a collection, so no rule of thumb would take it for a secret.
const MARKER: &str = "quillons";

/// Has the marker in every key that holds text for a URL, a header or a body.
const MARKED: &str = r#"
duration = "300ms"
grace = "30s"
runs = 2
polling = { clients = 1, wait = "fixed", interval = "50ms" }
ingest.backlog = 2
thresholds.requests.max = 1000

[provider]
jobs.running = "50ms"
limits.all = { rate = "999/s", body = "quillons", headers.x-key = "quillons" }

[faults]
busy = { kind = "status", status = 503, first = 1, body = "quillons", headers.x-key = "quillons" }
cookie = { kind = "header", name = "set-cookie", value = "quillons" }

[changes.later]
at = "100ms"
set.provider.limits.all = { rate = "998/s", body = "quillons-2" }

[uncertain]
"faults.cookie.value" = ["quillons-a", "quillons-b"]

[dialect]
background_path = "/quillons"
watch = { path = "/quillons/resources/{id}", list_path = "/quillons/resources?ids={ids}" }

[dialect.jobs]
create_path = "/quillons/jobs?quillons=quillons"
create_body = '{"key":"quillons","reference":"{reference}"}'
status_path = "/quillons/jobs/{id}"
result_suffix = "/quillons"
find_path = "/quillons/jobs?key=quillons&reference={reference}"
list_path = "/quillons/jobs?ids={ids}"

[dialect.records]
path = "/quillons/records"
lookup_path = "/quillons/lookup"
body = '{"key":"quillons","records":"{records}"}'
record = '{"id":"{id}","key":"quillons"}'

[target]
headers.authorization = "quillons"
resource_ids = ["quillons"]

[serve]
webhook_secret = "whsec_quillons"
client_header = "user-agent"
routes.login = { route = "GET /login", body = "quillons", headers.set-cookie = "quillons" }

[strategies.a]
[strategies.b]
dialect.records = { format = "ndjson", action = '{"key":"quillons"}' }
dialect.jobs.status_method = "POST"
dialect.jobs.status_body = '{"key":"quillons"}'
"#;

/// Sends the marker in paths, queries, headers and bodies, and makes mistakes that get reported.
const CLIENT: &str = r#"
for path in login quillons reset/quillons a/quillons-horse-battery 'x?quillons_id=quillons'; do
  for try in 1 2 3; do curl -s -o /dev/null -A quillons -H 'X-Key: quillons' "$SIMCTL_URL/$path"; done
done
for body in quillons '{"quillons":1}'; do curl -s -o /dev/null -A quillons -d "$body" $SIMCTL_URL/quillons/records; done
curl -s $SIMCTL_URL/_simctl/report
"#;

fn files_under(folder: &Path, found: &mut Vec<(String, Vec<u8>)>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        match std::fs::read(&path) {
            Ok(bytes) => found.push((path.display().to_string(), bytes)),
            Err(_) => files_under(&path, found),
        }
    }
}

#[test]
#[cfg(unix)]
fn a_marker_in_every_place_for_a_secret_is_in_no_output_of_any_command() {
    let sandbox = Sandbox::with(MARKED);
    sandbox.write("client.sh", CLIENT);
    sandbox.write("out/keep", "");
    let mut log = String::new();
    for job in 0..60 {
        let mut line = |second: u32, request: String| {
            let time = format!("15/Jan/2027:08:{job:02}:{second:02} +0000");
            log += &format!(
                "1.2.3.4 - quillons [{time}] \"{request} HTTP/1.1\" 202 9 \"quillons\" \"quillons\"\n"
            );
        };
        line(0, "POST /quillons/exports?key=quillons".into());
        (1..4).for_each(|second| line(second, format!("GET /quillons/exports/{job}")));
        line(5, "GET /v1/quillons?quillons_id=1".into());
    }
    sandbox.write("a.log", &log);
    sandbox.write(
        "a.jsonl",
        &["a", "b"]
            .map(|host| {
                format!("{{\"time\":1800000000,\"count\":1,\"key\":\"quillons-{host}\"}}\n")
            })
            .concat(),
    );
    let service = Mock::new(|request| {
        let headers = [
            "Location: /quillons/1",
            "X-Quillons-RateLimit: quillons",
            "ETag: \"quillons\"",
        ];
        let is_job =
            request.first_line.contains("/jobs") || request.first_line.contains("/quillons/1");
        let state = if request.first_line.contains("/broken/") {
            MARKER
        } else {
            "completed"
        };
        let body = if is_job {
            format!(r#"{{"status":"{state}"}}"#)
        } else {
            r#"{"accepted":[],"rejected":[]}"#.into()
        };
        answer(200, &headers, &body)
    });
    let url = format!("{}/hook/quillons", service.url());
    let set = "--set dialect.background_path=/v2/quillons --set serve.routes.login.body=quillons-3";
    let gate = "--markdown out/gate.md --junit out/gate.xml";
    let trace = "check s.toml --json --set ingest.arrivals.trace";
    let mut outputs = Vec::new();
    for (codes, command) in [
        (&[0][..], format!("check s.toml --json {set}")),
        (&[0], format!("plan s.toml --json {set}")),
        (&[0], format!("run s.toml --out out/run --decisions {gate}")),
        (
            &[0, 1],
            format!("run s.toml --out out/next --no-charts --baseline out/run {gate} {set}"),
        ),
        (&[0, 1], "compare out/run out/next --json".into()),
        (&[0], "run s.toml --shard 1/1 --out out/shard".into()),
        (&[0], "merge out/shard --no-charts --out out/merged".into()),
        (
            &[0],
            format!(
                "sweep s.toml --no-charts --out out/sweep --vary polling.jitter=0,1 --minimize polls --confirm-runs 2 {set}"
            ),
        ),
        (
            &[0],
            format!(
                "solve s.toml --strategy a --maximize polling.interval --between 50ms 60ms --confirm-runs 2 {set}"
            ),
        ),
        (
            &[0, 1],
            "run s.toml --live --no-charts --out out/live".into(),
        ),
        (
            &[0, 1],
            format!(
                "run s.toml --no-charts --out out/target --set ingest.enabled=false --target {url}"
            ),
        ),
        (
            &[3],
            format!(
                "run s.toml --no-charts --out out/broken --set ingest.enabled=false --target {url}/broken"
            ),
        ),
        (
            &[0, 1],
            format!("serve s.toml --no-charts --out out/served {set} -- sh client.sh quillons"),
        ),
        (
            &[0, 1],
            format!("serve s.toml --no-charts --out out/proxied --upstream {url} -- sh client.sh"),
        ),
        (&[0, 1], "fit a.log --out out/fitted.toml".into()),
        (
            &[2],
            "fit a.log --out out/unfitted.toml --create 'POST /none'".into(),
        ),
        (
            &[0],
            format!("{trace}=a.log --set ingest.arrivals.filter.path=/quillons/exports"),
        ),
        (
            &[2],
            format!("{trace}=a.log --set ingest.arrivals.time=path"),
        ),
        (
            &[2],
            format!("{trace}=a.jsonl --set ingest.arrivals.count=count"),
        ),
    ] {
        let output = sandbox.command(&command).output().unwrap();
        let printed = [output.stdout, output.stderr].concat();
        let code = output.status.code().unwrap();
        assert!(
            codes.contains(&code),
            "{command}: {code}\n{}",
            String::from_utf8_lossy(&printed)
        );
        outputs.push((command, printed));
    }
    files_under(&sandbox.path("out"), &mut outputs);
    assert!(outputs.len() > 60);
    for (source, bytes) in outputs {
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        let leak = text.lines().find(|line| line.contains(MARKER));
        assert_eq!(leak, None, "in {source}");
    }
    let sent = service.requests();
    assert!(sent[0].first_line.contains("/hook/quillons/quillons/"));
    let journal = sandbox.read("out/served/journal.jsonl");
    for route in [
        "GET /login",
        "GET /reset/hidden-1",
        "GET /hidden-2/hidden-3",
    ] {
        assert!(
            journal.contains(&format!("\"route\":\"{route}\"")),
            "{journal}"
        );
    }
}

#[test]
fn compare_says_that_a_hidden_setting_changed_and_hides_it_in_an_older_baseline() {
    let body = r#"{"key":"hunter2"}"#;
    let dialect = format!(
        "dialect.jobs = {{ create_path = '/v1/hunter2?key=hunter2', create_body = '{body}' }}"
    );
    let sandbox = Sandbox::with(&format!(
        "{POLLERS}{dialect}\nprovider.limits.all.rate = '999/s'"
    ));
    sandbox.succeeds("run s.toml --no-charts --out new");
    // This is how the first format stored them, beside its own default for `charge`.
    let mut summary = sandbox.json("new/summary.json");
    let settings = &mut summary["strategies"][0]["scenario"];
    settings["dialect"]["jobs"]["create_path"] = "/v1/hunter2?key=(hidden)".into();
    settings["dialect"]["jobs"]["create_body"] = body.into();
    settings["provider"]["limits"]["all"]["charge"] = "settled".into();
    sandbox.write("old/summary.json", &summary.to_string());
    sandbox
        .succeeds("compare old new")
        .says("No setting differs");

    sandbox.succeeds("run s.toml --no-charts --out changed --set 'dialect.jobs.create_path=/v1/hunter3?key=hunter2'");
    let printed = sandbox.succeeds("compare old changed --json");
    let settings = &printed.json()["settings"];
    assert_eq!(settings.as_array().unwrap().len(), 1);
    assert_eq!(settings[0]["key"], "dialect.jobs.create_path");
    assert!(
        settings[0]["before"]
            .as_str()
            .unwrap()
            .starts_with("/v1/(hidden)?key=(hidden) #")
    );
    assert!(!printed.stdout.contains("hunter"));
}

#[test]
fn fit_tells_hidden_routes_apart_and_takes_their_aliases() {
    let mut log = String::new();
    for (customer, jobs) in [("globex", 50), ("initechs", 30)] {
        for job in 0..jobs {
            for second in 0..4 {
                let request = match second {
                    0 => format!("POST /{customer}/exports"),
                    _ => format!("GET /{customer}/exports/{job}"),
                };
                log += &format!(
                    "1.2.3.4 - - [15/Jan/2027:08:{job:02}:0{second} +0000] \"{request} HTTP/1.1\" 202 9\n"
                );
            }
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("a.log", &log);
    let fit = |out: &str, options: &str| {
        sandbox
            .command(&format!("fit a.log --out {out} {options}"))
            .output()
            .unwrap();
        sandbox.read(out)
    };
    assert!(fit("busiest.toml", "").contains("# create: POST /hidden-1/exports\n"));
    for (out, create, status) in [
        ("alias.toml", "hidden-2", "hidden-2"),
        ("word.toml", "initechs", "hidden-2"),
    ] {
        let options =
            format!("--create 'POST /{create}/exports' --status 'GET /{status}/exports/{{id}}'");
        let scenario = fit(out, &options);
        assert!(scenario.contains("Fitted to 120 requests"), "{scenario}");
        assert!(scenario.contains(&format!("POST /{create}/exports")));
    }
}

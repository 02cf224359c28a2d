//! Dependencies between modules run one way.

use std::path::Path;

/// A module may use those in earlier rows only.
const ROWS: [&[&str]; 16] = [
    &["time", "memory", "privacy"],
    &["random", "limiter"],
    &["protocol", "logs"],
    &["metrics"],
    &["traces"],
    &["scenario"],
    &["capacity"],
    &["ledger"],
    &["provider", "client"],
    &["workload"],
    &["engine"],
    &["real"],
    &["results"],
    &["analysis", "fit"],
    &["report"],
    &["cli"],
];

fn text_under(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| text_under(&entry.unwrap().path()))
            .collect(),
        Err(_) => std::fs::read_to_string(path)
            .or_else(|_| std::fs::read_to_string(path.with_extension("rs")))
            .unwrap(),
    }
}

/// The first name of every path that starts at `crate::`, also inside `crate::{a, b::{c, d}}`.
fn modules_named(text: &str) -> Vec<String> {
    let first_name = |path: &str| {
        let path = path.trim_start().chars();
        path.take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect::<String>()
    };
    let mut names = Vec::new();
    for path in text.split("crate::").skip(1) {
        if !path.starts_with('{') {
            names.push(first_name(path));
            continue;
        }
        let mut depth = 0;
        for (index, character) in path.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&path[index + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn modules_are_found_in_every_form_of_use() {
    let text = "use crate::time;\nuse crate::{\n  cli, report::{csv, html},\n  engine::World};\ncrate::ledger::f()";
    assert_eq!(
        modules_named(text),
        ["time", "cli", "report", "engine", "ledger"]
    );
}

#[test]
fn each_module_uses_only_those_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let listed = ROWS.concat();
    // lib.rs and main.rs are the other two, so no module is left out of the rows.
    assert_eq!(
        std::fs::read_dir(&source).unwrap().count(),
        listed.len() + 2
    );
    for (row, modules) in ROWS.iter().enumerate() {
        for module in *modules {
            for used in modules_named(&text_under(&source.join(module))) {
                let is_forbidden = used != *module && ROWS[row..].concat().contains(&&*used);
                // The two sides meet only in the protocol.
                let crosses_sides = *module == "workload" && used == "provider";
                assert!(!is_forbidden && !crosses_sides, "{module} uses {used}");
            }
        }
    }
}

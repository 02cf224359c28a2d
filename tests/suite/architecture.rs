//! Dependencies between modules run one way.

use std::path::Path;

/// A module may use those in earlier rows only.
const ROWS: [&[&str]; 13] = [
    &["time"],
    &["random", "limiter"],
    &["protocol"],
    &["metrics"],
    &["scenario"],
    &["capacity"],
    &["ledger"],
    &["provider", "client"],
    &["engine"],
    &["results"],
    &["analysis"],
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

#[test]
fn each_module_uses_only_those_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (row, modules) in ROWS.iter().enumerate() {
        for module in *modules {
            let text = text_under(&source.join(module));
            for forbidden in ROWS[row..]
                .concat()
                .into_iter()
                .filter(|other| other != module)
            {
                assert!(
                    !["::", ";"]
                        .iter()
                        .any(|next| text.contains(&format!("crate::{forbidden}{next}"))),
                    "{module} uses {forbidden}"
                );
            }
        }
    }
}

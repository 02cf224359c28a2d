//! Rows that tools add to a table and that are not data.

use super::heading;
use super::records::Record;

/// A rule of dashes, a `#` comment, or the "(3 rows)" under a query's result.
pub fn is_note(row: &Record) -> bool {
    let is_rule =
        |cell: &str| cell.len() > 1 && cell.chars().all(|character| "-=+ ".contains(character));
    let is_alone = row.filled_width() == 1;
    let first = row.cell(0);
    row.filled_cells().all(is_rule)
        || is_alone && (first.starts_with("# ") || first.starts_with('(') && first.contains(" row"))
}

pub fn is_total(row: &Record) -> bool {
    row.filled_cells().next().is_some_and(|label| {
        let label = heading::plain(label);
        matches!(
            label.as_str(),
            "total" | "totals" | "grandtotal" | "subtotal" | "sum"
        )
    })
}

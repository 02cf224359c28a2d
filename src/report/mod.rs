//! Results as people and programs read them, one format a file.

pub mod charts;
pub mod comparison;
pub mod csv;
pub mod grades;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod plan;
pub mod solve;
pub mod sweep;
pub mod terminal;
pub mod text;

/// The licence of the font that is built in for charts, which every copy must carry.
pub const FONT_NOTICE: &str = include_str!("charts/DEJAVU-LICENSE");

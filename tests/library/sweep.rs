//! The front of a sweep.

use crate::analysis::Subject;
use crate::analysis::sweep::{Grid, Question, Shard};
use crate::engine::Control;
use crate::scenario::Source;

use super::compare::POLLERS;

#[test]
fn the_front_holds_the_rows_that_no_other_beats() {
    let source = Source::parse("s.toml", POLLERS).unwrap();
    let subject = Subject {
        source,
        strategies: Vec::new(),
        overrides: Vec::new(),
    };
    let axes = ["polling.interval=1s,2s,3s,4s,8s", "polling.jitter=0,0.5"];
    let axes = axes.map(|axis| axis.parse().unwrap()).into();
    let question = Question {
        axes,
        minimize: None,
        front: None,
        confirm_runs: None,
    };
    let grid = Grid::new(&subject, question, Shard::WHOLE).unwrap();
    let sweep = grid.run(&Control::new()).unwrap();
    let points = Vec::from_iter(sweep.rows.iter().map(|row| {
        sweep
            .front
            .each_ref()
            .map(|name| row.metrics.named(name).unwrap())
    }));
    let is_beaten = |a: &[f64; 2]| {
        points
            .iter()
            .any(|b| b != a && b[0] <= a[0] && b[1] <= a[1])
    };
    assert!(points.iter().any(is_beaten));
    assert_eq!(
        sweep.on_front(),
        Vec::from_iter(points.iter().map(|point| !is_beaten(point)))
    );
}

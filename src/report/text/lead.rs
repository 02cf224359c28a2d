//! The answer that every report opens with, after its verdict.

use super::outline::with_strategies;
use crate::results::{Engine, Miss, Results};

/// More than this many misses or trades are left to the tables.
const MAX_OF_A_KIND: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Choice,
    Missed,
    /// A miss that `share_of_runs` allows for.
    Risk,
    Trade,
}

pub(crate) struct Point {
    pub kind: Kind,
    pub text: String,
    /// The command that replays the worst run.
    pub replay: Option<String>,
}

impl Kind {
    pub(crate) const fn label(self) -> &'static str {
        match self {
            Self::Choice => "Answer",
            Self::Missed => "Missed",
            Self::Risk => "Risk",
            Self::Trade => "Trade",
        }
    }
}

pub(crate) fn points(results: &Results) -> Vec<Point> {
    let answer = &results.answer;
    let plain = |kind, text: &String| Point {
        kind,
        text: text.clone(),
        replay: None,
    };
    let mut points = Vec::from_iter(answer.choice.iter().map(|text| plain(Kind::Choice, text)));
    for miss in answer.misses.iter().take(MAX_OF_A_KIND) {
        points.push(Point {
            kind: if miss.fails { Kind::Missed } else { Kind::Risk },
            text: with_strategies(results, &miss.strategies, &miss.text),
            replay: replay(results, miss),
        });
    }
    let trades = answer.trades.iter().take(MAX_OF_A_KIND);
    points.extend(trades.map(|text| plain(Kind::Trade, text)));
    points
}

/// `None` if there was one run, or if the results came from no command.
pub(crate) fn replay(results: &Results, miss: &Miss) -> Option<String> {
    let run = miss.worst_run?;
    if results.base_command.is_empty() || results.engine == Engine::Serve {
        return None;
    }
    let mut strategy = String::new();
    if miss.strategies[0] != "default" {
        // With an `=`, a name that starts with a dash is not read as another option.
        let joint = if miss.strategies[0].starts_with('-') {
            "="
        } else {
            " "
        };
        strategy = format!(
            " --strategy{joint}{}",
            shlex::try_quote(&miss.strategies[0]).ok()?
        );
    }
    Some(format!("{}{strategy} --replay {run}", results.base_command))
}

//! What `solve` found.

use serde_json::json;

use super::text::answers::{self, objections};
use super::text::{counted, printable, table, wrap};
use crate::analysis::Objection;
use crate::analysis::solve::{Attempt, Goal, Outcome, Solution};

/// `value` is null if nothing passes.
pub fn json(solution: &Solution) -> String {
    let answer = solution
        .answer
        .as_ref()
        .map(|(place, _)| &solution.attempts[*place]);
    let confirmed = solution
        .confirmation
        .as_ref()
        .filter(|confirmation| confirmation.passed());
    super::json::text(&json!({
        "key": solution.key,
        "goal": solution.goal,
        "value": answer.map(|answer| crate::metrics::Value::from(answer.value)),
        "setting": answer.map(|answer| &answer.setting),
        "confirmed": solution.is_confirmed(),
        "fresh_runs": confirmed.map_or(0, |confirmation| confirmation.runs),
        "fresh_runs_held": confirmed.map_or(0, |confirmation| confirmation.held),
        "holds_in_share_of_runs": confirmed.map(|confirmation| confirmation.holds_in()),
        "monotonic": solution.relapses().next().is_none(),
        "attempts": solution.attempts,
    }))
}

pub fn render(solution: &Solution) -> String {
    let Solution { key, attempts, .. } = solution;
    let Some((place, setting)) = &solution.answer else {
        return nothing_passes(solution);
    };
    let (extreme, further) = match solution.goal {
        Goal::Minimize => ("smallest", "higher"),
        Goal::Maximize => ("largest", "lower"),
    };
    let answer = &attempts[*place];
    let mut lines = vec![match &solution.confirmation {
        Some(confirmation) if confirmation.passed() => format!(
            "The {extreme} value that passes is {}. {}",
            answer.setting,
            answers::confirmation(confirmation)
        ),
        _ => format!(
            "NOT CONFIRMED: each answer in turn failed on fresh seeds, and the last was {} ({}). \
             Raise --runs, or let the threshold hold in a `share_of_runs`.",
            answer.setting,
            why(answer)
        ),
    }];
    match place.checked_sub(1).map(|before| &attempts[before]) {
        Some(nearest) => {
            lines.push(format!("{} does not: {}.", nearest.setting, why(nearest)));
            lines.extend(answers::harm(
                &Vec::from_iter(objections_to(nearest)),
                "value",
            ));
        }
        None => {
            lines.push("That is the end of the range, so the true edge may lie beyond it.".into())
        }
    }
    if let Some(first) = solution.relapses().next() {
        lines.push(format!(
            "Passing is not monotonic: {} tried also failed. The nearest is {}: {}.",
            counted(solution.relapses().count(), &format!("{further} value")),
            first.setting,
            why(first)
        ));
    }
    let words: String = lines.iter().map(|line| wrap(line) + "\n").collect();
    format!(
        "{}\n\n{words}",
        printable(&format!("{key} = {}", setting.value))
    )
}

/// Shows a few of the attempts, both ends among them.
fn nothing_passes(Solution { key, attempts, .. }: &Solution) -> String {
    let (last, stride) = (attempts.len().saturating_sub(1), attempts.len().div_ceil(6));
    let shown = attempts
        .iter()
        .enumerate()
        .filter(|(place, _)| place % stride == 0 || *place == last);
    let rows = shown.map(|(_, attempt)| vec![attempt.setting.clone(), why(attempt)]);
    let verdict = format!(
        "Nothing in the range passes, of {} tried.",
        counted(attempts.len(), "value")
    );
    let harm = answers::harm(
        &Vec::from_iter(attempts.iter().filter_map(objections_to)),
        "value",
    );
    let words: String = [verdict]
        .iter()
        .chain(&harm)
        .map(|line| wrap(line) + "\n")
        .collect();
    format!(
        "{}\n{words}",
        table(vec![key.clone(), "Why not".into()], rows.collect())
    )
}

fn objections_to(attempt: &Attempt) -> Option<&[Objection]> {
    match &attempt.outcome {
        Outcome::Failed { objections, .. } => Some(objections),
        Outcome::Passed | Outcome::Refused { .. } => None,
    }
}

fn why(attempt: &Attempt) -> String {
    match &attempt.outcome {
        Outcome::Passed => "passed".into(),
        Outcome::Refused { reason } => reason.clone(),
        Outcome::Failed {
            strategy,
            objections: all,
        } if strategy == "default" => objections(all),
        Outcome::Failed {
            strategy,
            objections: all,
        } => {
            format!("under {strategy}, {}", objections(all))
        }
    }
}

//! Whether a difference between two sets of runs could be chance.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analysis::spread::Sample;

/// The chance of any false alarm in one comparison. It is well under the one in twenty that is
/// promised, because a t-test runs hot on skewed figures such as maxima.
const FALSE_ALARMS: f64 = 0.02;

/// The one-sided chance of so large a difference with no real change. `None` with one run a side.
pub(super) fn chance(before: &[f64], after: &[f64], paired: bool) -> Option<f64> {
    if paired {
        // Relative differences: a run with more work in it shows any change more strongly.
        let difference =
            |(old, new): (&f64, &f64)| (new - old) / (new + old).max(f64::MIN_POSITIVE);
        let sample = Sample::of(&Vec::from_iter(before.iter().zip(after).map(difference)));
        return Some(tail(
            sample.mean,
            sample.variance? / sample.count,
            sample.count - 1.0,
        ));
    }
    // Welch's test. A side with one run is taken to vary as the other does.
    let (before, after) = (Sample::of(before), Sample::of(after));
    let share = |own: Sample, other: Sample| Some(own.variance.or(other.variance)? / own.count);
    let (old, new) = (share(before, after)?, share(after, before)?);
    let freedom = match before.variance.and(after.variance) {
        Some(_) => {
            (old + new).powi(2)
                / (old * old / (before.count - 1.0) + new * new / (after.count - 1.0))
        }
        None => before.count.max(after.count) - 1.0,
    };
    Some(tail(after.mean - before.mean, old + new, freedom))
}

fn tail(difference: f64, variance: f64, freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, freedom) {
        _ if difference == 0.0 => 1.0,
        Ok(student) if variance > 0.0 => student.sf(difference.abs() / variance.sqrt()),
        _ => 0.0,
    }
}

/// For a count of runs with no figure. Metrics lose theirs together, so it takes no correction.
pub(super) fn may_be_luck(chance: f64) -> bool {
    chance > FALSE_ALARMS / 2.0
}

/// Holm's correction: among these chances, any under the one returned is beyond noise.
pub(super) fn cut_off(mut chances: Vec<f64>) -> f64 {
    chances.sort_by(f64::total_cmp);
    let mut ranked = chances.iter().zip((1..=chances.len()).rev());
    let first_noise = ranked.find(|(chance, left)| **chance > FALSE_ALARMS / *left as f64);
    first_noise.map_or(f64::INFINITY, |(chance, _)| *chance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpaired_runs_get_the_chance_that_tables_give() {
        // Each variance is 2.5, so t is the difference, with 8 degrees of freedom.
        let before = [1.0, 2.0, 3.0, 4.0, 5.0];
        let chance = chance(&before, &before.map(|figure| figure + 2.306), false).unwrap();
        assert!((chance - 0.025).abs() < 1e-4, "{chance}");
    }

    #[test]
    fn pairing_finds_a_rise_that_the_spread_between_runs_hides() {
        let (before, after) = ([10.0, 50.0, 100.0], [12.1, 60.0, 119.0]);
        assert!(chance(&before, &after, true).unwrap() < 0.001);
        assert!(chance(&before, &after, false).unwrap() > 0.3);
    }

    #[test]
    fn more_metrics_need_stronger_evidence() {
        assert!(0.008 < cut_off(vec![0.008, 0.5]));
        assert!(0.008 >= cut_off(vec![0.008, 0.5, 0.6]));
    }
}

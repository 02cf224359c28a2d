//! Whether a difference between two sets of runs could be chance.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analysis::spread::Sample;

/// The chance of any false alarm in one comparison. It is well under the one in twenty that is
/// promised, because a t-test gives too many alarms on skewed figures such as maxima.
const FALSE_ALARMS: f64 = 0.02;

/// The one-sided p-value of the difference between the means. `None` with one run a side.
pub(in crate::analysis) fn p_value(before: &[f64], after: &[f64], paired: bool) -> Option<f64> {
    if paired {
        // Relative differences: a run with more work in it shows any change more strongly.
        let difference =
            |(old, new): (&f64, &f64)| (new - old) / (new + old).max(f64::MIN_POSITIVE);
        let sample = Sample::of(&Vec::from_iter(before.iter().zip(after).map(difference)));
        let variance = sample.variance? / sample.count;
        return Some(tail(sample.mean, variance, sample.count - 1.0));
    }
    // Welch's test.
    let (before, after) = (Sample::of(before), Sample::of(after));
    let old = before.variance? / before.count;
    let new = after.variance? / after.count;
    let weighted = old * old / (before.count - 1.0) + new * new / (after.count - 1.0);
    let freedom = (old + new).powi(2) / weighted;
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
pub(super) fn may_be_luck(p_value: f64) -> bool {
    p_value > FALSE_ALARMS / 2.0
}

/// Holm's correction: among these p-values, any under the one returned is beyond noise.
pub(super) fn cut_off(mut p_values: Vec<f64>) -> f64 {
    p_values.sort_by(f64::total_cmp);
    for (rank, p_value) in p_values.iter().enumerate() {
        if *p_value > FALSE_ALARMS / (p_values.len() - rank) as f64 {
            return *p_value;
        }
    }
    f64::INFINITY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpaired_runs_get_the_p_value_that_tables_give() {
        // Each variance is 2.5, so t is the difference, with 8 degrees of freedom.
        let before = [1.0, 2.0, 3.0, 4.0, 5.0];
        let p = p_value(&before, &before.map(|figure| figure + 2.306), false).unwrap();
        assert!((p - 0.025).abs() < 1e-4, "{p}");
    }

    #[test]
    fn pairing_finds_a_rise_that_the_spread_between_runs_hides() {
        let (before, after) = ([10.0, 50.0, 100.0], [12.1, 60.0, 119.0]);
        assert!(p_value(&before, &after, true).unwrap() < 0.001);
        assert!(p_value(&before, &after, false).unwrap() > 0.3);
    }

    #[test]
    fn more_metrics_need_stronger_evidence() {
        assert!(0.008 < cut_off(vec![0.008, 0.5]));
        assert!(0.008 >= cut_off(vec![0.008, 0.5, 0.6]));
    }
}

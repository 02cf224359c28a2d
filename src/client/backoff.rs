//! How long to wait before a retry.

use crate::scenario::{Backoff, Jitter};
use crate::time::Duration;

/// The wait before retry number `retry`, counted from 1. `last` carries the previous backoff,
/// starting at zero, and `draw` is uniform from 0 to 1.
pub(super) fn wait(
    settings: &Backoff,
    retry: u32,
    last: &mut Duration,
    hint: Option<Duration>,
    draw: f64,
) -> Duration {
    let ceiling = match settings.first_wait {
        Some(first) if retry <= 1 => first,
        _ => {
            let factor = libm::pow(settings.growth, retry.saturating_sub(1).into()).min(1e20);
            settings.base.mul_f64(factor).min(settings.cap)
        }
    };
    let jittered = match settings.jitter {
        Jitter::None => ceiling,
        Jitter::Full => ceiling.mul_f64(draw),
        Jitter::Equal => ceiling.mul_f64(0.5 + draw / 2.0),
        Jitter::Quarter => ceiling.mul_f64(1.0 - draw / 4.0),
        Jitter::Decorrelated => {
            let range = (*last).max(settings.base) * 3 - settings.base;
            (settings.base + range.mul_f64(draw)).min(settings.cap)
        }
    };
    *last = jittered.max(settings.min_wait);
    match (hint, settings.jitter) {
        (None, _) => *last,
        (Some(hint), _) if settings.hint_replaces && !hint.is_zero() => hint,
        (Some(hint), Jitter::None) => hint.max(*last),
        // Clients given the same hint would otherwise all come back together.
        (Some(hint), _) => hint + *last,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Class, Retry};

    fn seconds(jitter: Jitter, retry: u32, last: u64, hint: Option<u64>, draw: f64) -> f64 {
        let mut settings = Retry::default().backoff(Class::Transient);
        settings.base = Duration::from_secs(2);
        settings.jitter = jitter;
        let hint = hint.map(Duration::from_secs);
        wait(&settings, retry, &mut Duration::from_secs(last), hint, draw).as_secs_f64()
    }

    #[test]
    fn each_jitter_follows_its_formula() {
        assert_eq!(seconds(Jitter::None, 3, 0, None, 0.25), 8.0);
        assert_eq!(seconds(Jitter::None, 4_000, 0, None, 0.25), 60.0);
        assert_eq!(seconds(Jitter::Full, 3, 0, None, 0.25), 2.0);
        assert_eq!(seconds(Jitter::Equal, 3, 0, None, 0.25), 5.0);
        assert_eq!(seconds(Jitter::Decorrelated, 1, 0, None, 0.25), 3.0);
        assert_eq!(seconds(Jitter::Decorrelated, 3, 10, None, 0.25), 9.0);
        assert_eq!(seconds(Jitter::Decorrelated, 3, 50, None, 0.75), 60.0);
    }

    #[test]
    fn a_hint_is_a_floor_and_jitter_goes_on_top() {
        assert_eq!(seconds(Jitter::None, 3, 0, Some(5), 0.25), 8.0);
        assert_eq!(seconds(Jitter::None, 3, 0, Some(90), 0.25), 90.0);
        assert_eq!(seconds(Jitter::Full, 3, 0, Some(5), 0.25), 7.0);
    }
}

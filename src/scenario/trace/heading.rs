//! What a column's heading says, whatever its case and punctuation.

use super::layout::TimeUnit;

const TIME_WORDS: [&str; 7] = ["time", "timestamp", "datetime", "date", "ts", "t", "epoch"];
const OFFSET_WORDS: [&str; 5] = ["offset", "elapsed", "arrival", "unix", "at"];

/// Lower-case words, split at punctuation and at the humps of camelCase.
fn words(heading: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for character in heading.chars() {
        if after_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// For comparing: `Request Count`, `request_count` and `RequestCount` come out the same.
pub fn plain(heading: &str) -> String {
    words(heading).concat()
}

pub fn is_count(heading: &str) -> bool {
    matches!(plain(heading).as_str(), "count" | "value")
}

/// It says "time" and nothing else but a unit or a zone, as `response_time` does not.
pub fn is_time(heading: &str) -> bool {
    let words = words(heading);
    let is_plain = |word: &String| {
        is_time_word(word) || unit_of(word).is_some() || ["utc", "stamp"].contains(&word.as_str())
    };
    // `minute` alone is a time, but an abbreviation such as `ms` or `min` is likelier not.
    let is_spelt_out = |word: &String| word.len() > 3 || word == "day";
    words.iter().all(is_plain)
        && words
            .iter()
            .any(|word| is_time_word(word) || is_spelt_out(word))
}

/// Weaker than [`is_time`]: `created_at`, `start_time`.
pub fn mentions_time(heading: &str) -> bool {
    is_time(heading) || words(heading).iter().any(|word| is_time_word(word))
}

/// A length of time, which can be written like a time of day.
pub fn is_length(heading: &str) -> bool {
    let lengths = [
        "duration", "elapsed", "latency", "length", "response", "wait", "taken",
    ];
    words(heading)
        .iter()
        .any(|word| lengths.contains(&word.as_str()))
}

pub fn is_date(heading: &str) -> bool {
    words(heading).iter().any(|word| word.starts_with("date"))
}

pub fn time_unit(heading: &str) -> Option<TimeUnit> {
    words(heading).iter().find_map(|word| unit_of(word))
}

fn is_time_word(word: &str) -> bool {
    TIME_WORDS.contains(&word) || OFFSET_WORDS.contains(&word)
}

fn unit_of(word: &str) -> Option<TimeUnit> {
    Some(match word {
        "day" | "days" => TimeUnit::Days,
        "h" | "hr" | "hour" | "hours" => TimeUnit::Hours,
        "min" | "mins" | "minute" | "minutes" => TimeUnit::Minutes,
        "s" | "sec" | "secs" | "second" | "seconds" => TimeUnit::Seconds,
        "ms" | "msec" | "millis" | "milliseconds" => TimeUnit::Milliseconds,
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => TimeUnit::Microseconds,
        "ns" | "nsec" | "nanos" | "nanoseconds" => TimeUnit::Nanoseconds,
        _ => return None,
    })
}

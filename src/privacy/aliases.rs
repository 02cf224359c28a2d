//! Numbers that stand for the hidden words of routes, so that routes can still be told apart.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::is_common;

const PREFIX: &str = "hidden-";
/// A scanner can send any number of words. Those beyond this many share "hidden-0".
const MAX_WORDS: usize = 100_000;

/// Words are numbered as they first appear. Unlike a hash, a number cannot confirm a guess.
#[derive(Debug, Default)]
pub(crate) struct Aliases {
    /// The user has written these in a route, so they are no secret.
    stated: FxHashSet<String>,
    numbered: IndexSet<String>,
}

/// The parts of a route's path and query, which follow its method.
fn words_of(route: &str) -> impl Iterator<Item = &str> {
    route.split(is_separator).skip(1)
}

fn is_separator(letter: char) -> bool {
    matches!(letter, '/' | '?' | '&' | '=')
}

impl Aliases {
    /// `routes` are the user's own, such as "GET /v1/frobs/{id}".
    pub(crate) fn new<'r>(routes: impl IntoIterator<Item = &'r str>) -> Self {
        let stated = routes.into_iter().flat_map(words_of).map(String::from);
        Self {
            stated: stated.collect(),
            numbered: IndexSet::new(),
        }
    }

    /// Whether the word has the form of an alias, as in a journal.
    pub(crate) fn is_alias(word: &str) -> bool {
        word.strip_prefix(PREFIX).is_some_and(|number| {
            number
                .parse()
                .is_ok_and(|number: usize| number <= MAX_WORDS)
        })
    }

    /// Numbers the new words of a route. Stated words get a number too, so that stating one leaves
    /// the numbers of the others as they were.
    pub(crate) fn add(&mut self, route: &str) {
        for word in words_of(route) {
            if self.numbered.len() < MAX_WORDS
                && !self.numbered.contains(word)
                && !is_common(word)
                && !Self::is_alias(word)
            {
                self.numbered.insert(word.into());
            }
        }
    }

    /// Whether `alias` is the one that stands for `word`.
    pub(crate) fn stands_for(&self, alias: &str, word: &str) -> bool {
        alias
            .strip_prefix(PREFIX)
            .is_some_and(|number| number != "0" && number.parse() == Ok(self.number_of(word)))
    }

    fn number_of(&self, word: &str) -> usize {
        self.numbered
            .get_index_of(word)
            .map_or(0, |place| place + 1)
    }

    /// The route as it may be shown, such as "GET /hidden-1/exports/{id}".
    pub(crate) fn show(&self, route: &str) -> String {
        let mut pieces = route.split_inclusive(is_separator);
        let mut shown = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let word = piece.trim_end_matches(is_separator);
            if self.stated.contains(word) || is_common(word) || Self::is_alias(word) {
                shown += piece;
            } else {
                shown += &format!("{PREFIX}{}{}", self.number_of(word), &piece[word.len()..]);
            }
        }
        shown
    }
}

//! Hidden simulations are made once, and shared by every run and setting that asks for the same.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::Serialize;
use sha2::{Digest, Sha256};

type Answers<T> = HashMap<[u8; 32], Arc<OnceLock<T>>>;

#[derive(Default)]
pub(super) struct Memo<T>(Mutex<Answers<T>>);

impl<T: Clone> Memo<T> {
    /// `question` must hold all that the answer depends on. A thread that asks while another is
    /// working it out waits for that one.
    pub(super) fn get(&self, question: &impl Serialize, work_out: impl FnOnce() -> T) -> T {
        let text = serde_json::to_vec(question).expect("a scenario was read from text");
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = answers
            .entry(Sha256::digest(text).into())
            .or_default()
            .clone();
        drop(answers);
        answer.get_or_init(work_out).clone()
    }
}

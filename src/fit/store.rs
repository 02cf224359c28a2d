//! Keeps any number of requests in order of time, in bounded memory: sorted runs in a temporary
//! file, merged as they are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

/// A run takes 20 MB in memory.
const RUN_LENGTH: usize = if cfg!(test) { 5_000 } else { 500_000 };
const READ_AT_A_TIME: usize = 1_024;

/// A request as five words. The first is its time, by which it is sorted.
pub(super) type Packed = [u64; 5];
const PACKED_BYTES: usize = size_of::<Packed>();

#[derive(Default)]
pub(super) struct Store {
    /// The last run, which stays in memory.
    latest: Vec<Packed>,
    file: Option<File>,
    full_runs: usize,
}

impl Store {
    pub(super) fn push(&mut self, request: Packed) -> io::Result<()> {
        self.latest.push(request);
        if self.latest.len() < RUN_LENGTH {
            return Ok(());
        }
        self.sort();
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let mut out = BufWriter::new(file);
        for word in self.latest.drain(..).flatten() {
            out.write_all(&word.to_le_bytes())?;
        }
        self.full_runs += 1;
        out.flush()
    }

    /// Call it after the last `push`. Requests of the same time keep their order.
    pub(super) fn sort(&mut self) {
        self.latest.sort_by_key(|request| request[0]);
    }

    pub(super) fn each(&self, mut visit: impl FnMut(Packed)) -> io::Result<()> {
        let mut runs = Vec::from_iter((0..=self.full_runs).map(|number| Run {
            number,
            next: 0,
            buffer: Vec::new(),
        }));
        let mut heads = BinaryHeap::new();
        for run in &mut runs {
            heads.extend(
                run.next(self)?
                    .map(|head| Reverse((head[0], run.number, head))),
            );
        }
        while let Some(Reverse((_, number, request))) = heads.pop() {
            visit(request);
            heads.extend(
                runs[number]
                    .next(self)?
                    .map(|head| Reverse((head[0], number, head))),
            );
        }
        Ok(())
    }
}

/// A place in one sorted run.
struct Run {
    number: usize,
    next: usize,
    buffer: Vec<u8>,
}

impl Run {
    fn next(&mut self, store: &Store) -> io::Result<Option<Packed>> {
        let place = self.next;
        self.next += 1;
        let mut file = match &store.file {
            Some(_) if self.number < store.full_runs && place >= RUN_LENGTH => return Ok(None),
            Some(file) if self.number < store.full_runs => file,
            _ => return Ok(store.latest.get(place).copied()),
        };
        if place.is_multiple_of(READ_AT_A_TIME) {
            self.buffer
                .resize(READ_AT_A_TIME.min(RUN_LENGTH - place) * PACKED_BYTES, 0);
            file.seek(SeekFrom::Start(
                ((self.number * RUN_LENGTH + place) * PACKED_BYTES) as u64,
            ))?;
            file.read_exact(&mut self.buffer)?;
        }
        let (words, _) = self.buffer[place % READ_AT_A_TIME * PACKED_BYTES..].as_chunks();
        Ok(Some(std::array::from_fn(|word| {
            u64::from_le_bytes(words[word])
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_runs_come_back_in_order_and_ties_keep_theirs() {
        let all = Vec::from_iter(
            (0..12_345_u64).map(|place| [place * 7_919 % 1_000, place, 0, 0, u64::MAX - place]),
        );
        let mut store = Store::default();
        for request in &all {
            store.push(*request).unwrap();
        }
        store.sort();
        let (mut expected, mut read) = (all, Vec::new());
        expected.sort();
        store.each(|request| read.push(request)).unwrap();
        assert_eq!((store.full_runs, read), (2, expected));
    }
}

//! Keeps two simctl processes from changing one folder at the same time.
//!
//! Windows cannot open a folder as a file, so the lock is on a file in it. That file is there only
//! while the lock is held, or after a kill.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

const FILE: &str = ".simctl-lock";

#[derive(Debug)]
pub(super) struct Lock {
    path: PathBuf,
    _file: Handle,
}

impl Lock {
    /// Waits for other processes. `None` where the folder cannot be written, or has no locks.
    pub(super) fn on(folder: &Path) -> Option<Self> {
        let path = folder.join(FILE);
        loop {
            let file = open(&path).ok()?;
            if file.lock().is_err() {
                fs::remove_file(&path).ok();
                return None;
            }
            // The last holder has deleted the file that was waited on, unless it was killed.
            let file = Handle::from_file(file).ok()?;
            if Handle::from_path(&path).is_ok_and(|current| current == file) {
                return Some(Self { path, _file: file });
            }
        }
    }

    /// Whether it is certain that no process holds the lock on this folder.
    pub(super) fn is_free(folder: &Path) -> bool {
        let tried = open(&folder.join(FILE)).map_err(TryLockError::Error);
        tried.and_then(|file| file.try_lock()).is_ok()
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

impl Drop for Lock {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holders_take_turns_and_leave_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let counter = folder.path().join("count");
        fs::write(&counter, "0").unwrap();
        let count_to_200 = || {
            for _ in 0..200 {
                let _lock = Lock::on(folder.path()).unwrap();
                assert!(!Lock::is_free(folder.path()));
                let count: u32 = fs::read_to_string(&counter).unwrap().parse().unwrap();
                fs::write(&counter, (count + 1).to_string()).unwrap();
            }
        };
        std::thread::scope(|scope| _ = [(); 3].map(|()| scope.spawn(count_to_200)));
        assert_eq!(fs::read_to_string(&counter).unwrap(), "600");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

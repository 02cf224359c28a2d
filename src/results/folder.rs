//! Replaces the results in a folder all together, or not at all.
//!
//! New files are staged in a hidden subfolder, and one rename of that subfolder commits them. Then
//! the earlier files, which a manifest lists, are deleted and the new ones move in. If a kill cuts
//! that short, the next command to open the folder completes it.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const STAGING: &str = ".simctl-staging-";

/// A folder can hold one of each, under names that do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Run,
    Sweep,
}

impl Contents {
    /// The file that other commands read.
    pub const fn index(self) -> &'static str {
        match self {
            Self::Run => "summary.json",
            Self::Sweep => "sweep.json",
        }
    }

    /// The file that lists the others.
    pub const fn manifest(self) -> &'static str {
        match self {
            Self::Run => "simctl-run.manifest",
            Self::Sweep => "simctl-sweep.manifest",
        }
    }

    fn committed(self, folder: &Path) -> PathBuf {
        folder.join(format!(".committed-{}", self.manifest()))
    }

    /// The files that simctl wrote there, the index last.
    fn listed(self, folder: &Path) -> io::Result<Vec<String>> {
        let text = if_present(fs::read_to_string(folder.join(self.manifest())))?;
        let is_plain = |name: &&str| Path::new(name).file_name() == Some(name.as_ref());
        Ok(text.lines().filter(is_plain).map(String::from).collect())
    }

    /// Moves committed files into place. Any step can be repeated.
    fn move_in(self, folder: &Path) -> io::Result<()> {
        let (committed, manifest) = (self.committed(folder), self.manifest());
        if !committed.exists() {
            return Ok(());
        }
        if committed.join(manifest).exists() {
            for earlier in self
                .listed(folder)?
                .iter()
                .rev()
                .map(|name| folder.join(name))
            {
                if !earlier.is_dir() {
                    if_present(fs::remove_file(earlier))?;
                }
            }
            fs::rename(committed.join(manifest), folder.join(manifest))?;
        }
        for name in self.listed(folder)? {
            if_present(fs::rename(committed.join(&name), folder.join(&name)))?;
        }
        fs::remove_dir_all(committed)
    }

    pub(super) fn read_index(self, folder: &Path) -> io::Result<Vec<u8>> {
        let _turn = lock(folder);
        self.move_in(folder)?;
        fs::read(folder.join(self.index()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("cannot write results to {}: {cause}", folder.display())]
    Io { folder: PathBuf, cause: io::Error },
    #[error("simctl did not write {}, and will not replace it; move it or choose another --out", .0.display())]
    Foreign(PathBuf),
}

/// Results on their way into a folder. Dropping it leaves the folder as it was.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    contents: Contents,
    names: Vec<String>,
    staging: TempDir,
    /// Tells other processes that the staging folder is in use.
    _claim: Option<File>,
    /// Last, so that the staging folder has gone when this is dropped.
    _created: Created,
}

/// A folder that was made for the results, and goes again if none came.
#[derive(Debug)]
struct Created(Option<PathBuf>);

impl Drop for Created {
    fn drop(&mut self) {
        if let Some(folder) = &self.0 {
            fs::remove_dir(folder).ok();
        }
    }
}

impl Folder {
    /// Fails at once if the folder cannot be written, or if someone else's file has one of the
    /// `expected` names.
    pub fn open(path: &Path, contents: Contents, expected: &[&str]) -> Result<Self, FolderError> {
        let stage = || {
            let created = Created((!path.exists()).then(|| path.to_owned()));
            fs::create_dir_all(path)?;
            let _turn = lock(path);
            contents.move_in(path)?;
            remove_abandoned_staging(path)?;
            let staging = TempDir::with_prefix_in(STAGING, path)?;
            Ok(Self {
                path: path.into(),
                contents,
                names: Vec::new(),
                _claim: lock(staging.path()),
                staging,
                _created: created,
            })
        };
        let folder = stage().map_err(|cause| FolderError::Io {
            folder: path.into(),
            cause,
        })?;
        // Another run may be part way through moving its files in.
        let _turn = lock(path);
        folder.refuse_foreign(expected)?;
        Ok(folder)
    }

    /// Opens `<folder>.partial`, where interrupted work goes.
    pub fn partial(&self) -> Result<Self, FolderError> {
        let named = match self.path.file_name() {
            Some(_) => self.path.components().collect(),
            None => self
                .path
                .canonicalize()
                .map_err(|cause| self.error(cause))?,
        };
        Self::open(&named.with_added_extension("partial"), self.contents, &[])
    }

    /// A place for temporary files on the same disk, which is cleared even after a kill.
    pub fn scratch(&self) -> &Path {
        self.staging.path()
    }

    pub fn write(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), FolderError> {
        let stage = || {
            let mut file = BufWriter::new(File::create(self.staging.path().join(name))?);
            fill(&mut file)?;
            // Some file systems report a full disk only here.
            file.into_inner()?.sync_all()
        };
        stage().map_err(|cause| self.error(cause))?;
        self.names.push(name.into());
        Ok(())
    }

    /// Replaces the earlier results with the files written since opening.
    pub fn commit(mut self) -> Result<PathBuf, FolderError> {
        let contents = self.contents;
        let mut names = std::mem::take(&mut self.names);
        names.sort_by_key(|name| name == contents.index());
        self.write(contents.manifest(), |out| {
            writeln!(out, "{}", names.join("\n"))
        })?;
        let _turn = lock(&self.path);
        contents
            .move_in(&self.path)
            .map_err(|cause| self.error(cause))?;
        self.refuse_foreign(&names)?;
        fs::rename(self.staging.path(), contents.committed(&self.path))
            .and_then(|()| contents.move_in(&self.path))
            .map_err(|cause| self.error(cause))?;
        Ok(self.path)
    }

    fn refuse_foreign(&self, names: &[impl AsRef<str>]) -> Result<(), FolderError> {
        let ours = self
            .contents
            .listed(&self.path)
            .map_err(|cause| self.error(cause))?;
        let is_foreign = |name: &&str| {
            let found = self.path.join(name).symlink_metadata();
            found.is_ok_and(|found| found.is_dir() || !ours.iter().any(|own| own == name))
        };
        match names.iter().map(AsRef::as_ref).find(is_foreign) {
            Some(name) => Err(FolderError::Foreign(self.path.join(name))),
            None => Ok(()),
        }
    }

    fn error(&self, cause: io::Error) -> FolderError {
        FolderError::Io {
            folder: self.path.clone(),
            cause,
        }
    }
}

/// Waits for other simctl processes. `None` where the file system cannot lock a folder.
fn lock(folder: &Path) -> Option<File> {
    File::open(folder)
        .ok()
        .filter(|handle| handle.lock().is_ok())
}

fn remove_abandoned_staging(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(STAGING)
            && File::open(entry.path()).is_ok_and(|handle| handle.try_lock().is_ok())
        {
            if_present(fs::remove_dir_all(entry.path()))?;
        }
    }
    Ok(())
}

fn if_present<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

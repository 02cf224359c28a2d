//! Replaces the results in a folder all together, or not at all.
//!
//! New files are staged in a hidden subfolder, and one rename of that subfolder commits them. Then
//! the earlier files, which a manifest lists, are deleted and the new ones move in. If a kill cuts
//! that short, the next command to open the folder completes it.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::lock::Lock;

const STAGING: &str = ".simctl-staging-";
/// The new files are apart from the lock and the scratch files, since Windows cannot rename a folder
/// that holds an open file.
const NEW_FILES: &str = "new";

/// A kind of results. A folder can hold one of each, because their file names differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Run,
    Sweep,
    /// A share of a scenario's runs.
    Shard,
}

impl Contents {
    /// The file that other commands read.
    pub(crate) const fn index(self) -> &'static str {
        match self {
            Self::Run => "summary.json",
            Self::Sweep => "sweep.json",
            Self::Shard => "shard.json",
        }
    }

    /// The file that lists the others.
    pub(crate) const fn manifest(self) -> &'static str {
        match self {
            Self::Run => "simctl-run.manifest",
            Self::Sweep => "simctl-sweep.manifest",
            Self::Shard => "simctl-shard.manifest",
        }
    }

    fn committed(self, folder: &Path) -> PathBuf {
        folder.join(format!(".committed-{}", self.manifest()))
    }

    /// The files that simctl wrote there, the index last.
    fn listed(self, folder: &Path) -> io::Result<Vec<String>> {
        let text = ignore_missing(fs::read_to_string(folder.join(self.manifest())))?;
        let is_plain = |name: &&str| Path::new(name).file_name() == Some(name.as_ref());
        Ok(text.lines().filter(is_plain).map(String::from).collect())
    }

    /// Moves committed files into place. Any step can be repeated.
    fn finish_commit(self, folder: &Path) -> io::Result<()> {
        let committed = self.committed(folder);
        let manifest = self.manifest();
        if !committed.exists() {
            return Ok(());
        }
        if committed.join(manifest).exists() {
            for name in self.listed(folder)?.iter().rev() {
                let earlier = folder.join(name);
                if !earlier.is_dir() {
                    ignore_missing(fs::remove_file(earlier))?;
                }
            }
            fs::rename(committed.join(manifest), folder.join(manifest))?;
        }
        for name in self.listed(folder)? {
            ignore_missing(fs::rename(committed.join(&name), folder.join(&name)))?;
        }
        fs::remove_dir_all(committed)
    }

    pub(super) fn read_index(self, folder: &Path) -> io::Result<Vec<u8>> {
        let _lock = Lock::on(folder);
        self.finish_commit(folder)?;
        fs::read(folder.join(self.index()))
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FolderError {
    #[error("cannot write results to {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("simctl did not write {0}, and will not replace it; move it or choose another --out")]
    Foreign(PathBuf),
}

/// A folder that new results are being written to. Dropping it leaves the folder as it was.
#[derive(Debug)]
pub(crate) struct Folder {
    path: PathBuf,
    contents: Contents,
    names: Vec<String>,
    /// Tells other processes that the staging folder is in use.
    _staging_lock: Option<Lock>,
    staging: TempDir,
    /// This field is last, so that the staging folder is deleted before it is dropped.
    _created: CreatedFolder,
}

/// A folder that was created for the results. Dropping this deletes it if it is still empty.
#[derive(Debug)]
struct CreatedFolder(Option<PathBuf>);

impl Drop for CreatedFolder {
    fn drop(&mut self) {
        if let Some(folder) = &self.0 {
            fs::remove_dir(folder).ok();
        }
    }
}

impl Folder {
    /// Fails at once if the folder cannot be written, or if someone else's file has one of the
    /// `expected` names.
    pub(crate) fn open(
        path: &Path,
        contents: Contents,
        expected: &[&str],
    ) -> Result<Self, FolderError> {
        let stage = || {
            let created = CreatedFolder((!path.exists()).then(|| path.to_owned()));
            fs::create_dir_all(path)?;
            let _lock = Lock::on(path);
            contents.finish_commit(path)?;
            remove_abandoned_staging(path)?;
            let staging = TempDir::with_prefix_in(STAGING, path)?;
            fs::create_dir(staging.path().join(NEW_FILES))?;
            Ok(Self {
                path: path.into(),
                contents,
                names: Vec::new(),
                _staging_lock: Lock::on(staging.path()),
                staging,
                _created: created,
            })
        };
        let folder = stage().map_err(io_error(path))?;
        // Another run may be part way through moving its files in.
        let _lock = Lock::on(path);
        folder.refuse_foreign(expected)?;
        Ok(folder)
    }

    /// Whether another process is writing results to the same folder.
    pub(crate) fn is_shared(&self) -> bool {
        let _lock = Lock::on(&self.path);
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter(is_staging).count() > 1
    }

    /// Opens `<folder>.partial`, where interrupted work goes.
    pub(crate) fn partial(&self) -> Result<Self, FolderError> {
        let named = match self.path.file_name() {
            Some(_) => self.path.components().collect(),
            None => self.path.canonicalize().map_err(io_error(&self.path))?,
        };
        Self::open(&named.with_added_extension("partial"), self.contents, &[])
    }

    /// A place for temporary files on the same disk, which is cleared even after a kill.
    pub(crate) fn scratch(&self) -> &Path {
        self.staging.path()
    }

    fn new_files(&self) -> PathBuf {
        self.staging.path().join(NEW_FILES)
    }

    pub(crate) fn write(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Result<(), FolderError> {
        self.write_with(name, |out| out.write_all(bytes.as_ref()))
    }

    pub(crate) fn write_with(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), FolderError> {
        let stage = || {
            let mut file = BufWriter::new(File::create(self.new_files().join(name))?);
            fill(&mut file)?;
            // Some file systems report a full disk only here.
            file.into_inner()?.sync_all()
        };
        stage().map_err(io_error(&self.path))?;
        self.names.push(name.into());
        Ok(())
    }

    /// Replaces the earlier results with the files written since opening.
    pub(crate) fn commit(mut self) -> Result<PathBuf, FolderError> {
        let contents = self.contents;
        let mut names = std::mem::take(&mut self.names);
        names.sort_by_key(|name| name == contents.index());
        self.write(contents.manifest(), names.join("\n") + "\n")?;
        let path = &self.path;
        let _lock = Lock::on(path);
        // Another process may have been killed during its own commit.
        contents.finish_commit(path).map_err(io_error(path))?;
        self.refuse_foreign(&names)?;
        fs::rename(self.new_files(), contents.committed(path)).map_err(io_error(path))?;
        contents.finish_commit(path).map_err(io_error(path))?;
        // Once its lock has gone it looks abandoned, so it is deleted while no other process can look.
        drop((self._staging_lock, self.staging));
        Ok(self.path)
    }

    /// Fails if one of the names is taken by something that simctl did not write.
    fn refuse_foreign(&self, names: &[impl AsRef<str>]) -> Result<(), FolderError> {
        let path = &self.path;
        let ours = self.contents.listed(path).map_err(io_error(path))?;
        for name in names.iter().map(AsRef::as_ref) {
            if let Ok(found) = path.join(name).symlink_metadata()
                && (found.is_dir() || !ours.iter().any(|own| own == name))
            {
                return Err(FolderError::Foreign(path.join(name)));
            }
        }
        Ok(())
    }
}

fn io_error(folder: &Path) -> impl FnOnce(io::Error) -> FolderError {
    |cause| FolderError::Io(folder.into(), cause)
}

fn is_staging(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(STAGING)
}

fn remove_abandoned_staging(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if is_staging(&entry) && Lock::is_free(&entry.path()) {
            ignore_missing(fs::remove_dir_all(entry.path()))?;
        }
    }
    Ok(())
}

fn ignore_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

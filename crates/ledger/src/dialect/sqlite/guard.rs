//! Notices a ledger file that is lost or damaged. SQLite goes on committing to a file that has been
//! deleted, and starts an empty database in place of a missing one.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::Connection;

use crate::{Error, Result};

const MARKER: &str = "This folder has held a ledger. While this file is here, grabd does not start \
    an empty ledger in place of a missing one.\n";

pub(super) struct Guard {
    path: PathBuf,
    /// Keeps the write-ahead log in being, and can still read a file that was deleted.
    anchor: Connection,
    /// Open for as long as the anchor: closing any handle on the file would drop SQLite's locks.
    file: File,
    /// The file and its write-ahead log, each with its inode.
    files: [(PathBuf, u64); 2],
    length: u64,
    /// Once set, it stays: nothing written after a loss could be trusted.
    fault: Option<String>,
}

fn marker(path: &Path) -> PathBuf {
    path.with_extension("marker")
}

/// Windows does not let an open file be deleted or replaced, so being there is enough.
fn inode(path: &Path) -> io::Result<u64> {
    #[cfg(unix)]
    return fs::metadata(path).map(|it| std::os::unix::fs::MetadataExt::ino(&it));
    #[cfg(not(unix))]
    return fs::metadata(path).map(|_| 0);
}

impl Guard {
    /// `open` gives a connection that has read the file, and so has made its log.
    pub fn new(path: &Path, open: impl FnOnce() -> Result<Connection>) -> Result<Self> {
        let marker = marker(path);
        if marker.exists() && !fs::metadata(path).is_ok_and(|it| it.len() > 0) {
            return Err(Error::Setup(format!(
                "the ledger file is missing or empty, and {} says that there was one: restore it from a backup, or delete that marker to start with nothing",
                marker.display()
            )));
        }
        let anchor = open()?;
        let watch = || -> io::Result<Self> {
            // SQLite puts the log beside the file that a link points to.
            let mut log = fs::canonicalize(path)?.into_os_string();
            log.push("-wal");
            let files =
                [(path.to_owned(), inode(path)?), (log.clone().into(), inode(log.as_ref())?)];
            if !marker.exists() {
                fs::write(&marker, MARKER)?;
                fs::set_permissions(&marker, fs::metadata(path)?.permissions())?;
            }
            Ok(Self {
                path: path.into(),
                anchor,
                file: File::open(path)?,
                files,
                length: 0,
                fault: None,
            })
        };
        watch().map_err(|why| Error::Unavailable(why.to_string()))
    }

    /// Fails if what has been committed would not be there at the next start.
    pub fn check(&mut self) -> Result<()> {
        if self.fault.is_none() {
            let gone = self.files.iter().find(|(path, first)| match inode(path) {
                Ok(now) => now != *first,
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            });
            if let Some((path, _)) = gone {
                let what = format!("{} was deleted or replaced", path.display());
                self.fault = Some(format!("{what}: {}", self.rescue()));
            } else if !self
                .is_whole()
                .unwrap_or_else(|it| it.kind() != io::ErrorKind::UnexpectedEof)
            {
                self.damaged("it was cut short or overwritten");
            }
        }
        self.fault.clone().map_or(Ok(()), |fault| Err(Error::Unavailable(fault)))
    }

    pub fn damaged(&mut self, how: &str) {
        let path = self.path.display();
        self.fault.get_or_insert(format!("{path} is damaged ({how}): restore it from a backup"));
    }

    /// Whether the file has its header, and has not shrunk below the size that this gives.
    fn is_whole(&mut self) -> io::Result<bool> {
        let mut header = [0; 32];
        self.file.rewind()?;
        self.file.read_exact(&mut header)?;
        let page_bytes = u64::from(u16::from_be_bytes([header[16], header[17]]));
        let pages = u64::from(u32::from_be_bytes([header[28], header[29], header[30], header[31]]));
        let length = self.file.metadata()?.len();
        let shrank = length < std::mem::replace(&mut self.length, length);
        Ok(header.starts_with(b"SQLite format 3\0") && !(shrank && length < pages * page_bytes))
    }

    /// Copies what the open files still hold, and says what to do.
    fn rescue(&self) -> String {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let copy = self.path.with_file_name(format!("rescued-{now}.db"));
        match super::copy(&self.anchor, &copy) {
            Ok(()) => format!("its data is saved as {}: restore that as a backup", copy.display()),
            Err(why) => format!("its data could not be saved ({why}): restore a backup"),
        }
    }
}

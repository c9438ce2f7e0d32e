//! `grabd backup`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use grabd_engine::back_up;

use crate::settings::{DataDir, Storage};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must not exist. To restore it, make it grabd.db in an empty data folder
    #[arg(value_name = "FILE")]
    to: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

pub async fn run(Args { to, storage }: Args) -> Result<()> {
    ensure!(
        storage.database.is_none(),
        "backup copies only SQLite: use pg_dump or mysqldump for a shared database"
    );
    let ledger = DataDir::ledger_in(&storage.data);
    ensure!(ledger.is_file(), "there is no ledger at {}: give --data", ledger.display());
    ensure!(!to.exists(), "{} exists already", to.display());

    // Written under another name, and for its owner alone, so that a copy that exists is whole.
    let unwritable = || format!("cannot write {}", to.display());
    let folder = std::path::absolute(&to)?.parent().with_context(unwritable)?.to_owned();
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let copy = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
    back_up(&ledger, copy.path()).with_context(|| format!("cannot copy {}", ledger.display()))?;
    copy.as_file().sync_all().with_context(unwritable)?;
    copy.persist_noclobber(&to).with_context(unwritable)?;
    println!(
        "Copied the ledger to {}. The secrets in {} are not part of it.",
        to.display(),
        storage.data.display()
    );
    Ok(())
}

//! Brings the schema up to this build's version. Nodes may do so at the same time.

use std::time::Duration;

use crate::op::{Op, Query, Rows};
use crate::schema::VERSIONS;
use crate::{Error, Ledger, Result, row};

pub const SCHEMA_VERSION: usize = 1;

const TIMEOUT: Duration = Duration::from_secs(3600);

fn latest() -> Op {
    Query::new(&VERSIONS).last(1, &["version"])
}

fn version(rows: &Rows) -> Result<usize> {
    match rows.first().map_or(Ok(0), |row| row[0].count())? {
        found if found > SCHEMA_VERSION => Err(Error::Setup(format!(
            "its schema is version {found}, and this grabd knows only {SCHEMA_VERSION}: upgrade grabd"
        ))),
        found => Ok(found),
    }
}

impl Ledger {
    /// Refuses a schema of any other version, and changes nothing.
    pub async fn check_schema(&self) -> Result<()> {
        match version(&self.upkeep.run_one(latest()).await?)? {
            SCHEMA_VERSION => Ok(()),
            old => Err(Error::Setup(format!("its schema is version {old}: run `grabd migrate`"))),
        }
    }

    /// Gives the version that it found.
    pub async fn migrate(&self) -> Result<usize> {
        let mut lease = self.upkeep.lease().await?;
        lease.run(vec![Op::Now]).await?;
        // An up-to-date schema takes no lock, and no right to create tables.
        if let Ok(rows) = lease.run(vec![latest()]).await
            && version(&rows[0])? == SCHEMA_VERSION
        {
            return Ok(SCHEMA_VERSION);
        }
        drop(lease);

        let plan = self.connector.migrations();
        let mut lease = self.upkeep.lease().await?;
        lease.timeout = TIMEOUT;
        let create = "CREATE TABLE IF NOT EXISTS grabd_schema (version BIGINT PRIMARY KEY)";
        lease.run(vec![Op::Begin, Op::Script(format!("{}{create}", plan.lock))]).await?;
        let found = version(&lease.run(vec![latest()]).await?[0])?;
        for (done, step) in plan.steps.iter().enumerate().skip(found) {
            let record = Op::Insert { table: &VERSIONS, rows: vec![row![done as u64 + 1]] };
            lease.run(vec![Op::Script((*step).into()), record]).await?;
        }
        let unlock = plan.unlock.map(|sql| Op::Script(sql.into()));
        lease.run([Op::Commit].into_iter().chain(unlock).collect()).await?;
        Ok(found)
    }
}

//! What can be wrong with a database that still answers.

use grabd_core::{PoolId, Time};
use grabd_ledger::op::Row;
use grabd_ledger::{Error, Result};
use tokio::time::Instant;

use super::MemoryDatabase;
use crate::wire::ms;

/// Each lasts until its instant.
#[derive(Default)]
pub(super) struct Faults {
    read_only: Option<Instant>,
    /// By how many milliseconds the clock is ahead.
    jump: Option<(i64, Instant)>,
    /// A pool whose rows cannot be written.
    refused: Option<(PoolId, Instant)>,
}

impl Faults {
    pub fn skew(&self, time: Time) -> Time {
        Time(time.0 + self.jump.filter(|it| Instant::now() < it.1).map_or(0, |it| it.0))
    }

    pub fn check_write(&self, rows: &[Row]) -> Result<()> {
        let now = Instant::now();
        let refused = self.refused.as_ref().filter(|it| now < it.1).map(|it| &it.0);
        if self.read_only.is_some_and(|until| now < until) {
            Err(Error::Unavailable("the database is read-only".into()))
        } else if refused.is_some_and(|pool| rows.iter().any(|row| row[0] == pool.into())) {
            Err(Error::Unavailable("a trigger refuses that pool's rows".into()))
        } else {
            Ok(())
        }
    }
}

/// A time of 0 ends each of these.
impl MemoryDatabase {
    pub fn refuse_writes(&self, for_ms: u64) {
        self.state.lock().faults.read_only = Some(Instant::now() + ms(for_ms));
    }

    pub fn refuse_writes_of(&self, pool: &PoolId, for_ms: u64) {
        self.state.lock().faults.refused = Some((pool.clone(), Instant::now() + ms(for_ms)));
    }

    pub fn jump_clock(&self, ahead_ms: i64, for_ms: u64) {
        self.state.lock().faults.jump = Some((ahead_ms, Instant::now() + ms(for_ms)));
    }
}

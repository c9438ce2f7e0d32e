//! One suite for every database, and for the stand-in that the simulation trusts.

mod commands;
mod constraints;
mod guards;
mod locks;
mod migrations;
mod reads;
mod values;

use grabd_lab::{Dialect, Stack};
use std::ops::Deref;
use std::sync::Arc;

use grabd_core::rules::Context;
use grabd_core::{Command, PoolId, Request, Time, Verdict};
use grabd_ledger::dialect::{self, Connector, Role};
use grabd_ledger::op::{Query, Rows};
use grabd_ledger::{
    Batch, Committed, Connections, Database, DueQuery, Ledger, Result, Shard, Timer, schema,
};
use grabd_sim::clock::Clock;
use grabd_sim::database::MemoryDatabase;
use grabd_sim::say;
use tempfile::TempDir;

/// An empty database.
pub enum Store {
    Memory(MemoryDatabase),
    Sqlite(TempDir),
    Server(String),
}

/// What one node has of a store. All the tests' pools go to one shard: that of pool `p`.
pub struct Node {
    whole: Ledger,
    shard: Arc<Shard>,
    /// Connections to that shard that bypass the ledger's operations.
    raw: Connections,
}

impl Deref for Node {
    type Target = Shard;

    fn deref(&self) -> &Shard {
        &self.shard
    }
}

impl Node {
    async fn over(connector: Arc<dyn Connector>) -> Self {
        let whole = Ledger::over(connector.clone(), 4, 4);
        connector.lay_out().await.unwrap();
        whole.find_shards().await.unwrap();
        let shard = whole.of(&say::id("p"));
        let part = connector.shards().await.unwrap().into_iter().find(|it| it.0 == shard.name);
        Self { whole, shard, raw: Connections::new(part.map_or(connector, |it| it.1), 4) }
    }

    async fn due_by(&self, now: Time) -> Vec<Timer> {
        let query =
            DueQuery { from: None, now, pools: vec![], inside: false, holds: true, limit: 9 };
        self.due(&query).await.unwrap().timers.into_iter().map(|it| it.2).collect()
    }

    async fn now(&self) -> Time {
        self.poll(&[]).await.unwrap().0
    }
}

impl Store {
    fn connector(&self) -> Arc<dyn Connector> {
        let database = match self {
            Self::Memory(database) => return Arc::new(database.clone()),
            Self::Sqlite(folder) => Database::Sqlite(folder.path().join("ledger.db")),
            Self::Server(url) => Database::Url(url.clone()),
        };
        dialect::connector(&database, Role::Primary).unwrap()
    }

    fn is_mysql_57(&self) -> bool {
        matches!(self, Self::Server(url) if url.starts_with("mysql"))
            && Stack::of(Dialect::Mysql) == Stack::Mysql57
    }

    async fn open(&self) -> Node {
        Node::over(self.connector()).await
    }

    async fn migrated(&self) -> Node {
        let ledger = self.open().await;
        ledger.whole.migrate().await.unwrap();
        ledger
    }
}

async fn execute(ledger: &Node, pools: &[(&str, &[Command])]) -> Result<Committed> {
    let requests = |commands: &[Command]| commands.iter().cloned().map(Request::from).collect();
    let pools: Vec<(PoolId, Vec<Request>)> =
        pools.iter().map(|(pool, commands)| (say::id(pool), requests(commands))).collect();
    let batches: Vec<Batch> =
        pools.iter().map(|(pool, requests)| Batch::new(pool, requests.iter().collect())).collect();
    ledger.execute(&batches, context(), |_, _| true).await
}

fn context() -> Context {
    Context {
        now: Time(0),
        mark: fastrand::i64(..),
        entropy: [7; 32],
        grace: false,
        bounds: Default::default(),
    }
}

async fn run(ledger: &Node, pool: &str, commands: &[Command]) -> Vec<Verdict> {
    execute(ledger, &[(pool, commands)]).await.unwrap().pools.remove(0).unwrap().verdicts
}

/// The verdicts in pool `p`, a word each.
async fn words(ledger: &Node, commands: &[Command]) -> String {
    run(ledger, "p", commands).await.iter().map(say::word).collect::<Vec<_>>().join(" ")
}

/// Every row of every table.
async fn dump(ledger: &Node) -> Vec<Rows> {
    let scans = schema::TABLES.iter().map(|table| {
        let by: &[&str] = std::slice::from_ref(&table.columns[0].0);
        Query::new(table).first(1_000_000, by)
    });
    let mut tables = ledger.raw.run(scans.collect()).await.unwrap();
    tables.iter_mut().for_each(|rows| rows.sort());
    tables
}

macro_rules! on {
    ($store:ident($paused:literal) = $make:expr; $($module:ident::$test:ident)*) => {
        mod $store {
            use super::*;
            $(
                #[tokio::test(start_paused = $paused)]
                async fn $test() {
                    $module::$test($make).await;
                }
            )*
        }
    };
}

macro_rules! suite {
    (everywhere: { $($all:tt)* } shared: { $($shared:tt)* } servers: { $($servers:tt)* }) => {
        on!(memory(true) = Store::Memory(MemoryDatabase::new(Clock::start())); $($all)* $($shared)*);
        on!(sqlite(false) = Store::Sqlite(TempDir::new().unwrap()); $($all)*);
        on!(postgres(false) = Store::Server(grabd_lab::fresh_postgres()); $($all)* $($shared)* $($servers)*);
        on!(mysql(false) = Store::Server(grabd_lab::fresh_mysql()); $($all)* $($shared)* $($servers)*);
    };
}

suite! {
    everywhere: {
        commands::slots_and_seats_change_hands_within_one_transaction
        commands::pools_share_a_transaction_and_nothing_else
        commands::a_writer_gets_the_commits_that_it_missed
        commands::a_large_sale_is_cancelled_in_batches
        commands::a_refusal_writes_nothing
        commands::a_pool_that_cannot_be_read_fails_alone
        commands::a_waiter_who_was_passed_over_is_found_again
        constraints::a_second_holder_or_seat_is_refused_when_the_rules_are_bypassed
        constraints::an_update_cannot_take_a_held_slot
        constraints::the_log_cannot_fork_and_an_order_cannot_overfill
        constraints::an_error_in_the_middle_of_a_round_commits_nothing
        constraints::an_abandoned_transaction_commits_nothing
        constraints::a_newer_schema_is_refused
        guards::recalled_rows_count_only_while_the_pool_has_not_moved
        guards::one_pool_that_has_moved_fails_the_whole_transaction
        guards::a_write_with_no_event_moves_the_pool_too
        guards::a_decision_from_another_time_is_not_committed
        guards::a_command_cannot_follow_the_fence_that_gave_up_on_it
        guards::racing_nodes_fill_each_slot_once
        locks::racing_nodes_fill_each_slot_once_and_leave_no_gap
        locks::a_snapshot_sees_one_moment
        locks::nodes_can_migrate_together
        reads::lists_filter_sort_and_page
        reads::timers_and_cells_are_found_by_their_indexes
        reads::dead_letters_blocks_and_tokens_are_kept
        values::ids_are_compared_and_sorted_byte_for_byte
        values::data_comes_back_with_the_same_values
        values::the_largest_publishes_fit
        values::extreme_integers_and_nulls_survive
        values::an_amended_row_keeps_its_last_column
    }
    shared: {
        guards::a_guard_does_not_wait_for_a_lock
        locks::a_locked_pool_is_skipped_among_others_and_awaited_alone
        locks::a_frozen_node_loses_its_lock_and_its_writes
        locks::nodes_can_create_one_pool_together
    }
    servers: {
        migrations::writers_go_on_while_a_migration_waits_for_a_long_reader
        migrations::a_migration_that_was_cut_short_is_finished
        migrations::lists_leave_a_replica_that_has_stopped_following
    }
}

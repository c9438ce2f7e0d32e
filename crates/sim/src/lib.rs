//! Stand-ins for the ledger's database and the gate's Redis, and a seeded simulation of the real
//! engine over them. Not shipped. This crate's tests hold each stand-in and each real server to
//! the same conformance suite.

pub mod clock;
pub mod database;
pub mod gate;
pub mod judge;
pub mod scenario;
pub mod wire;
pub mod world;

pub use grabd_desk::{desk, replay, require, say, workload};

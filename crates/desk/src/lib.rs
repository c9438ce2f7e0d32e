//! What the rules' tests and the simulation share. Not shipped.

pub mod desk;
pub mod replay;
pub mod say;
pub mod workload;

/// When every simulation begins.
pub const START: grabd_core::Time = grabd_core::Time(1_800_000_000_000);

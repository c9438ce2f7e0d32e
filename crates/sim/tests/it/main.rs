//! The rules, the conformance suites, known hazards and the simulation.

mod gate;
mod hazards;
mod ledger;
mod simulation;

//! The rules, as tables of commands and clock ticks, and as properties.

mod claims;
mod dispatch;
mod draws;
mod grabs;
mod orders;
mod properties;
mod table;
mod waitlists;

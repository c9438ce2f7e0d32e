//! The servers' time. It follows tokio's, so a paused runtime can skip over every wait.

use grabd_core::Time;
pub use grabd_desk::START;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(self) -> Time {
        self.at(Instant::now())
    }

    pub fn at(self, instant: Instant) -> Time {
        START.plus_ms((instant - self.0).as_millis() as u64)
    }
}

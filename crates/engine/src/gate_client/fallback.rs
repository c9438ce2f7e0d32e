//! Limits the rate of grabs that take the direct path because Redis is out of use.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// How long a grab may queue for the direct path, and how much unused allowance is kept.
const FALLBACK_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Fallback {
    /// The time between grabs on the direct path; `None` if none may take it.
    interval: Option<Duration>,
    next_turn: Mutex<Instant>,
}

impl Fallback {
    pub fn new(per_s: u32) -> Self {
        let interval = Duration::from_secs(1).checked_div(per_s);
        Self { interval, next_turn: Mutex::new(Instant::now()) }
    }

    /// Waits for a turn. False if the queue for one is full.
    pub async fn pace(&self) -> bool {
        let (Some(interval), now) = (self.interval, Instant::now()) else { return false };
        let turn = {
            let mut next = self.next_turn.lock();
            let turn = (*next).max(now.checked_sub(FALLBACK_WAIT).unwrap_or(now));
            if turn > now + FALLBACK_WAIT {
                return false;
            }
            *next = turn + interval;
            turn
        };
        if turn > now {
            sleep_until(turn).await;
        }
        true
    }
}

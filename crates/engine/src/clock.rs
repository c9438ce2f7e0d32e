//! The ledger's time, as near as a node can tell without asking. It runs on the node's monotonic
//! clock, so it can see the database's clock jump, and believes a jump only once that has lasted.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use grabd_core::Time;
use grabd_core::limits::CLOCK_SLACK_MS;
use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a jump must last to be believed. Nothing is written meanwhile.
pub(crate) const PROBATION: Duration = Duration::from_secs(5);

pub(crate) struct Clock {
    start: Instant,
    /// The ledger's time at `start`.
    offset_ms: AtomicI64,
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
enum State {
    Unset,
    Agreed,
    /// Since then, the database has been this far from this clock.
    Doubting {
        since: Instant,
        jump_ms: i64,
    },
}

/// What the clock made of a reading of the database's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Agrees,
    Doubted,
    /// It had jumped, and is believed from now on.
    Adopted,
}

impl Clock {
    pub fn new() -> Self {
        Self { start: Instant::now(), offset_ms: 0.into(), state: State::Unset.into() }
    }

    pub fn now(&self) -> Time {
        Time(self.offset_ms.load(Relaxed) + self.ms_at(Instant::now()))
    }

    /// Takes in that the database read `time` at some moment between `asked` and now. The clock
    /// moves no more than it takes to agree with that, so a slow answer doesn't set it back.
    pub fn observe(&self, time: Time, asked: Instant) -> Reading {
        let (mut state, now, offset) =
            (self.state.lock(), Instant::now(), self.offset_ms.load(Relaxed));
        let agreeing = offset.clamp(time.0 - self.ms_at(now) - 1, time.0 - self.ms_at(asked));
        let jump_ms = agreeing - offset;
        let reading = match *state {
            State::Unset => Reading::Agrees,
            State::Agreed if jump_ms.unsigned_abs() <= CLOCK_SLACK_MS => Reading::Agrees,
            State::Doubting { .. } if jump_ms.unsigned_abs() <= CLOCK_SLACK_MS => {
                tracing::info!("the database's clock is back where it was, and writes go on");
                Reading::Agrees
            }
            State::Doubting { since, jump_ms: first }
                if first.abs_diff(jump_ms) <= CLOCK_SLACK_MS =>
            {
                if asked.saturating_duration_since(since) < PROBATION {
                    return Reading::Doubted;
                }
                tracing::warn!(
                    jump_ms,
                    "the database's clock has kept its jump, and is now believed"
                );
                Reading::Adopted
            }
            State::Agreed | State::Doubting { .. } => {
                tracing::warn!(
                    jump_ms,
                    "the database's clock has jumped: writes wait until it comes back, or for {PROBATION:?}"
                );
                *state = State::Doubting { since: now, jump_ms };
                return Reading::Doubted;
            }
        };
        *state = State::Agreed;
        self.offset_ms.store(agreeing, Relaxed);
        reading
    }

    pub fn is_in_doubt(&self) -> bool {
        matches!(*self.state.lock(), State::Doubting { .. })
    }

    fn ms_at(&self, instant: Instant) -> i64 {
        (instant - self.start).as_millis() as i64
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::Reading::{Adopted, Agrees, Doubted};
    use super::*;

    const NOON: i64 = 1_800_000_000_000;
    const HOUR: i64 = 3_600_000;

    /// After so many milliseconds, the database answers at once with this time.
    async fn hear(clock: &Clock, after_ms: u64, time: i64) -> (Reading, i64) {
        advance(Duration::from_millis(after_ms)).await;
        let reading = clock.observe(Time(NOON + time), Instant::now());
        // It allows a millisecond for rounding.
        (reading, (clock.now().0 - NOON + 1) / 2 * 2)
    }

    #[tokio::test(start_paused = true)]
    async fn it_follows_drift_and_a_slow_answer_does_not_set_it_back() {
        let clock = Clock::new();
        assert_eq!(hear(&clock, 0, 0).await, (Agrees, 0));
        assert_eq!(hear(&clock, 1000, 1200).await, (Agrees, 1200));
        assert_eq!(hear(&clock, 1000, 2000).await, (Agrees, 2000));
        let asked = Instant::now();
        advance(Duration::from_secs(60)).await;
        assert_eq!(clock.observe(Time(NOON + 2000), asked), Agrees);
        assert_eq!(clock.now(), Time(NOON + 62_000));
    }

    #[tokio::test(start_paused = true)]
    async fn a_short_jump_is_never_believed() {
        for jump in [HOUR, -HOUR] {
            let clock = Clock::new();
            hear(&clock, 0, 0).await;
            assert_eq!(hear(&clock, 100, jump + 100).await, (Doubted, 100));
            assert_eq!(hear(&clock, 4000, jump + 4100).await, (Doubted, 4100));
            assert!(clock.is_in_doubt());
            assert_eq!(hear(&clock, 100, 4200).await, (Agrees, 4200));
            // The next one starts its probation afresh.
            assert_eq!(hear(&clock, 2000, jump + 6200).await, (Doubted, 6200));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_jump_is_believed_once_the_same_one_has_lasted() {
        let clock = Clock::new();
        hear(&clock, 0, 0).await;
        assert_eq!(hear(&clock, 0, HOUR).await.0, Doubted);
        assert_eq!(hear(&clock, 6000, 2 * HOUR).await, (Doubted, 6000));
        assert_eq!(hear(&clock, 5000, 2 * HOUR + 5000).await, (Adopted, 2 * HOUR + 5000));
        assert!(!clock.is_in_doubt());
    }
}

//! Waiting on a condition. The deadline only ends a test that has already failed, so it is long.

use std::time::{Duration, Instant};

pub const TIMEOUT: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(20);

/// What one look at a condition gives: `true` or `Some` ends the wait.
pub trait Outcome {
    type Value;
    fn reached(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn reached(self) -> Option<T> {
        self
    }
}

/// Looks until the condition holds: `eventually("the hold lapses", async || …).await`.
pub async fn eventually<O: Outcome>(what: &str, mut look: impl AsyncFnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        if let Some(value) = look().await.reached() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep(PAUSE).await;
    }
}

/// The blocking form of [`eventually`].
pub fn wait_until<O: Outcome>(what: &str, mut look: impl FnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        if let Some(value) = look().reached() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(PAUSE);
    }
}

//! Rate limits by the generic cell rate algorithm: one number for each key, in a cache of fixed size.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;

/// Keys that one limit remembers. The cache keeps those that repeat, so a flood of new keys does not
/// buy a busy one a fresh burst.
const KEYS: usize = 200_000;
/// Nanoseconds between two passes that drop the keys which are back at the steady rate.
const CLEAR_EVERY: u64 = 60_000_000_000;

/// One limit, applied to each key apart.
pub struct Rate {
    /// Nanoseconds between requests at the steady rate; 0 is no limit.
    interval: u64,
    /// How far ahead of the steady rate a key may be, in nanoseconds.
    burst: u64,
    epoch: Instant,
    /// A secret seed, so that nobody can choose an id that shares another's allowance.
    hasher: std::hash::RandomState,
    /// When each key will be back at the steady rate.
    due: Cache<u64, Arc<AtomicU64>>,
    next_clearing: AtomicU64,
}

impl Rate {
    /// Allows bursts of twice `count`.
    pub fn per_second(count: u32) -> Self {
        Self::new(count, Duration::from_secs(1), 2 * u64::from(count))
    }

    pub fn per_minute(count: u32) -> Self {
        Self::new(count, Duration::from_secs(60), count.into())
    }

    fn new(count: u32, period: Duration, burst: u64) -> Self {
        let interval = (period.as_nanos() as u64).checked_div(count.into()).unwrap_or(0);
        let (epoch, hasher) = (Instant::now(), std::hash::RandomState::new());
        Self {
            interval,
            burst: interval * burst,
            epoch,
            hasher,
            due: Cache::new(if count == 0 { 1 } else { KEYS }),
            next_clearing: CLEAR_EVERY.into(),
        }
    }

    /// Takes a turn and says how long to wait for it; or, if that is over `max_wait`, takes none and
    /// says when to come back.
    pub fn take(
        &self,
        key: impl Hash,
        now: Instant,
        max_wait: Duration,
    ) -> Result<Duration, Duration> {
        if self.interval == 0 {
            return Ok(Duration::ZERO);
        }
        let now = now.saturating_duration_since(self.epoch).as_nanos() as u64;
        self.clear_out(now);
        let fresh = || Ok::<_, std::convert::Infallible>(Arc::default());
        let Ok(due) = self.due.get_or_insert_with(&self.hasher.hash_one(key), fresh);
        let next = |due: u64| due.max(now) + self.interval;
        let wait = |due: u64| Duration::from_nanos((next(due) - now).saturating_sub(self.burst));
        due.fetch_update(Relaxed, Relaxed, |due| (wait(due) <= max_wait).then(|| next(due)))
            .map(wait)
            .map_err(wait)
    }

    /// A key that is back at the steady rate is as good as a new one, so forgetting it changes nothing.
    fn clear_out(&self, now: u64) {
        let postpone = |at| (at <= now).then_some(now + CLEAR_EVERY);
        if self.next_clearing.fetch_update(Relaxed, Relaxed, postpone).is_ok() {
            self.due.retain(|_, due| due.load(Relaxed) > now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT_ONCE: Duration = Duration::ZERO;

    #[test]
    fn quiet_keys_are_forgotten_and_a_limited_one_is_not() {
        let (rate, start) = (Rate::per_minute(1), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        (0..100).for_each(|key| assert!(rate.take(key, start, AT_ONCE).is_ok()));
        assert!(rate.take("busy", at(59), AT_ONCE).is_ok());
        assert!(rate.take("busy", at(61), AT_ONCE).is_err());
        assert_eq!(rate.due.len(), 1);
    }

    #[test]
    fn admits_the_burst_and_then_the_rate_exactly() {
        let rate = Rate::per_second(5000);
        let every_50_us = (0..=200_000).map(|step| rate.epoch + Duration::from_micros(50 * step));
        let admitted = every_50_us.filter(|&now| rate.take("w", now, AT_ONCE).is_ok()).count();
        assert_eq!(admitted, 10_000 + 10 * 5000);
        assert!(rate.take("other", rate.epoch, AT_ONCE).is_ok());
    }

    #[test]
    fn paces_through_a_queue_as_long_as_the_most_wait() {
        let rate = Rate::per_second(100);
        let ms = Duration::from_millis;
        let turns: Vec<_> = (0..204).map(|_| rate.take("w", rate.epoch, ms(20))).collect();
        assert_eq!(turns[199..], [Ok(ms(0)), Ok(ms(10)), Ok(ms(20)), Err(ms(30)), Err(ms(30))]);
    }

    #[test]
    fn a_flood_of_keys_neither_grows_it_nor_frees_a_busy_key() {
        let rate = Rate::per_second(1);
        let mut admitted = 0;
        for key in 0..3 * KEYS {
            assert!(rate.take(key, rate.epoch, AT_ONCE).is_ok());
            admitted +=
                usize::from(key % 1000 == 0 && rate.take("busy", rate.epoch, AT_ONCE).is_ok());
        }
        assert_eq!(admitted, 2);
        assert!(rate.due.len() <= rate.due.capacity() as usize && rate.due.len() < KEYS + 1000);
    }
}

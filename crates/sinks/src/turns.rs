//! A bound on how many pools do something at once, in which slow pools cannot crowd out the rest.

use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) struct Turns {
    all: Semaphore,
    /// The part of them that slow pools may have.
    for_slow: Semaphore,
}

/// A turn, which ends when it is dropped.
pub(crate) struct Turn<'a> {
    _permits: [Option<SemaphorePermit<'a>>; 2],
}

impl Turns {
    /// A quarter of the turns, rounded up, are kept from slow pools.
    pub fn new(count: usize) -> Self {
        Self { all: Semaphore::new(count), for_slow: Semaphore::new(count - count.div_ceil(4)) }
    }

    /// Waits for a turn. They are given in the order of asking.
    pub async fn take(&self, is_slow: bool) -> Turn<'_> {
        let slow = if is_slow { self.for_slow.acquire().await.ok() } else { None };
        Turn { _permits: [slow, self.all.acquire().await.ok()] }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn slow_pools_leave_turns_for_the_others() {
        let turns = Turns::new(8);
        let all =
            |is_slow| Vec::from_iter(std::iter::from_fn(|| turns.take(is_slow).now_or_never()));
        let slow = all(true);
        let mut waiting = Box::pin(turns.take(true));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert_eq!((slow.len(), all(false).len()), (6, 2));
        drop(slow);
        assert!(waiting.now_or_never().is_some());
    }
}

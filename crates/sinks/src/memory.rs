//! The bound on the bytes of events that a sink holds.
//!
//! Every delivery has a small allowance of its own, and borrows the rest from its sink's budget.
//! Nothing ever waits for the budget: when stuck pools have borrowed it all, the others go on with
//! smaller batches.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What a delivery may hold without borrowing: about fifty ordinary events.
const OWN_BYTES: usize = 64 << 10;
/// The most that one delivery borrows.
const LOAN_BYTES: usize = 4 << 20;
/// The most that all of a sink's deliveries borrow.
const BUDGET_BYTES: usize = 16 << 20;

/// The bytes that one sink lends to its deliveries.
pub(crate) struct Budget(Arc<Semaphore>);

/// What one message has borrowed. It is given back when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct Charge {
    _loan: Option<Arc<OwnedSemaphorePermit>>,
}

/// The room that is left in one delivery.
pub(crate) struct Room<'a> {
    budget: &'a Budget,
    own: usize,
    loan: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self(Semaphore::new(BUDGET_BYTES).into())
    }

    pub fn room(&self) -> Room<'_> {
        Room { budget: self, own: OWN_BYTES, loan: LOAN_BYTES }
    }
}

impl Room<'_> {
    /// About how many more bytes fit.
    pub fn left(&self) -> usize {
        self.own + self.loan.min(self.budget.0.available_permits())
    }

    /// Makes room for a message, or gives `None` if the delivery is full. The first message always
    /// fits, so that no event is too large to go.
    pub fn charge(&mut self, bytes: usize) -> Option<Charge> {
        if bytes <= self.own || self.own == OWN_BYTES {
            self.own = self.own.saturating_sub(bytes);
            return Some(Charge::default());
        }
        self.loan = self.loan.checked_sub(bytes)?;
        let loan = self.budget.0.clone().try_acquire_many_owned(bytes.try_into().ok()?).ok()?;
        Some(Charge { _loan: Some(loan.into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deliveries_share_the_budget_and_each_keeps_its_own_allowance() {
        let budget = Budget::new();
        let fill = |bytes| {
            let mut room = budget.room();
            Vec::from_iter(std::iter::from_fn(|| room.charge(bytes)))
        };
        let mut stuck: Vec<_> = (0..6).map(|_| fill(1024)).collect();
        let kib: Vec<_> = stuck.iter().map(Vec::len).collect();
        assert_eq!(kib, [4160, 4160, 4160, 4160, 64, 64]);
        assert_eq!(fill(usize::MAX).len(), 1);
        stuck.remove(0);
        assert_eq!(fill(1024).len(), 4160);
    }
}

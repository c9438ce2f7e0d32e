//! The messages that wait for one reader. A hub never waits on it: a full outbox closes.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::message::{Item, Reason};
use crate::admission::memory::Share;

/// Room that an empty outbox keeps, so that one burst does not cost every reader memory for good.
const RESTING: usize = 16;

pub struct Outbox {
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    items: VecDeque<Item>,
    /// The sum of the items' weights.
    weight: usize,
    /// Pays for room past [`RESTING`]. The messages are shared, and pay for themselves.
    share: Share,
    closed: Option<Reason>,
}

impl State {
    fn make_room(&mut self, room: usize) -> Result<(), Reason> {
        let bytes = (room - RESTING) * size_of::<Item>();
        self.share.resize(bytes).map_err(|_| Reason::Overloaded)?;
        self.items.reserve_exact(room - self.items.len());
        self.items.shrink_to(room);
        Ok(())
    }

    fn push(&mut self, item: Item, most: usize) -> Result<(), Reason> {
        self.weight += item.message.weight();
        if self.weight > most {
            return Err(Reason::Slow);
        }
        if self.items.len() == self.items.capacity() {
            self.make_room(RESTING.max(2 * self.items.len()))?;
        }
        self.items.push_back(item);
        Ok(())
    }

    fn clear(&mut self) {
        self.items.clear();
        self.weight = 0;
        if self.items.capacity() > RESTING {
            self.make_room(RESTING).expect("shrinking never fails");
        }
    }
}

impl Outbox {
    pub fn new(share: Share) -> Self {
        let state = State { items: VecDeque::new(), weight: 0, share, closed: None };
        Self { state: state.into(), changed: Notify::new() }
    }

    /// Adds a message, or closes if that would make the waiting ones weigh more than `most`.
    pub fn push(&self, item: Item, most: usize) {
        let mut state = self.state.lock();
        if state.closed.is_some() {
            return;
        }
        if let Err(reason) = state.push(item, most) {
            state.clear();
            state.closed = Some(reason);
        }
        drop(state);
        self.changed.notify_one();
    }

    /// Takes no more messages. Those that are waiting are still delivered, and the first reason stands.
    pub fn close(&self, reason: Reason) {
        self.state.lock().closed.get_or_insert(reason);
        self.changed.notify_one();
    }

    /// Closes for a reader that has left, and frees what was waiting for it.
    pub fn abandon(&self) {
        let mut state = self.state.lock();
        state.clear();
        state.closed.get_or_insert(Reason::Shutdown);
    }

    pub fn is_closed(&self) -> bool {
        self.state.lock().closed.is_some()
    }

    pub fn pop(&self) -> Result<Option<Item>, Reason> {
        let mut state = self.state.lock();
        let Some(item) = state.items.pop_front() else {
            state.clear();
            return state.closed.map_or(Ok(None), Err);
        };
        state.weight -= item.message.weight();
        Ok(Some(item))
    }

    /// Waits for a message or a close. It returns at once if there was one since it last returned.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}

#[cfg(test)]
mod tests {
    use super::super::message::{FeedMessage, LEAST_WEIGHT};
    use super::*;
    use crate::admission::memory::{Budget, Priority};

    fn outbox(budget: Budget) -> Outbox {
        Outbox::new(budget.share(Priority::Feed))
    }

    fn fill(outbox: &Outbox, count: usize, most: usize) {
        for _ in 0..count {
            outbox.push(FeedMessage::Heartbeat.render().into(), most * LEAST_WEIGHT);
        }
    }

    fn drain(outbox: &Outbox) -> (usize, Option<Reason>) {
        (std::iter::from_fn(|| outbox.pop().ok()?).count(), outbox.pop().err())
    }

    #[test]
    fn a_reader_gets_every_message_or_is_told_that_it_was_slow() {
        let outbox = outbox(Budget::new(1 << 20));
        fill(&outbox, 3, 3);
        assert_eq!(drain(&outbox), (3, None));
        fill(&outbox, 5, 3);
        outbox.close(Reason::Shutdown);
        assert_eq!(drain(&outbox), (0, Some(Reason::Slow)));
    }

    #[test]
    fn a_long_message_counts_as_several() {
        let outbox = outbox(Budget::new(1 << 20));
        let long = FeedMessage::Withdraw { order: &"x".repeat(2 * LEAST_WEIGHT) }.render();
        (0..2).for_each(|_| outbox.push(long.clone().into(), 3 * LEAST_WEIGHT));
        assert_eq!(drain(&outbox), (0, Some(Reason::Slow)));
    }

    #[test]
    fn closing_delivers_what_was_waiting_and_nothing_later() {
        let outbox = outbox(Budget::new(1 << 20));
        fill(&outbox, 1, 3);
        outbox.close(Reason::Shutdown);
        fill(&outbox, 1, 3);
        assert_eq!(drain(&outbox), (1, Some(Reason::Shutdown)));
    }

    #[test]
    fn a_backlog_is_paid_for_until_it_is_read_and_closes_the_feed_if_it_cannot_be() {
        let budget = Budget::new(4096);
        let outbox = outbox(budget);
        fill(&outbox, 128, 1000);
        assert_eq!(budget.used(), (128 - RESTING) * size_of::<Item>());
        assert_eq!((drain(&outbox), budget.used()), ((128, None), 0));
        fill(&outbox, 1000, 1000);
        assert_eq!((drain(&outbox), budget.used()), ((0, Some(Reason::Overloaded)), 0));
    }
}

//! The draft's skips and reviews.

use std::collections::BTreeMap;

use super::{Draft, Step, loaded};
use crate::{Need, Review, Skip, WorkerId};

impl Draft<'_> {
    /// A page of one worker's skips, or of the pool's, as they are now. Where there may be more, it
    /// gives the `since` that the next page starts after.
    pub fn skips(
        &mut self,
        worker: Option<&WorkerId>,
        after: u64,
    ) -> Step<(Vec<Skip>, Option<u64>)> {
        let (book, count) = (self.book, self.context.bounds.skips);
        let mut page = |worker, after| {
            let need = Need::Skips { worker, after, count };
            loaded(&book.skips, &need, &mut self.needs, || need.clone())
        };
        // Nearly always the pool's first page is all that it has, and serves every worker.
        let mut stored = page(None, 0)?;
        if stored.len() == count {
            stored = page(worker.cloned(), after)?;
        }
        let more = stored.get(count - 1).map(|last| last.since);
        let mut skips: BTreeMap<_, _> = stored.into_iter().map(|it| (it.since, Some(it))).collect();
        skips.extend(self.skips.range(..=more.unwrap_or(u64::MAX)).map(|it| (*it.0, it.1.clone())));
        let wanted = |skip: &Skip| skip.since > after && worker.is_none_or(|it| *it == skip.worker);
        Ok((skips.into_values().flatten().filter(wanted).collect(), more))
    }

    pub fn put_skip(&mut self, since: u64, skip: Option<Skip>) {
        self.skips.insert(since, skip);
    }

    pub fn has_review(&mut self, review: &Review) -> Step<bool> {
        match self.reviews.get(review) {
            Some(set) => Ok(*set),
            None => {
                loaded(&self.book.reviews, review, &mut self.needs, || Need::Review(review.clone()))
            }
        }
    }

    pub fn put_review(&mut self, review: Review, set: bool) {
        self.reviews.insert(review, set);
    }
}

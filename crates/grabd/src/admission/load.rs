//! Overload: a bound on the work under way, with grabs served first.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::settings::Limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Grab,
    Change,
    Read,
    /// Long polls and opening feeds, which mostly wait. The cap on connections is their bound.
    Wait,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Grab, Self::Change, Self::Read, Self::Wait];

    pub fn name(self) -> &'static str {
        ["grab", "change", "read", "wait"][self as usize]
    }
}

pub struct Load {
    under_way: [AtomicUsize; 4],
    grabs: usize,
    requests: usize,
}

/// Counts one request in its lane, until it is dropped.
pub struct Permit<'a>(&'a AtomicUsize);

impl Load {
    pub fn new(limits: &Limits) -> Self {
        Self { under_way: Default::default(), grabs: limits.grabs, requests: limits.requests }
    }

    pub fn enter(&self, lane: Lane) -> Option<Permit<'_>> {
        let bound = match lane {
            Lane::Grab => self.grabs,
            Lane::Read | Lane::Wait if self.under_way(Lane::Grab) > self.grabs / 2 => 0,
            Lane::Read | Lane::Change => self.requests,
            Lane::Wait => usize::MAX,
        };
        let count = &self.under_way[lane as usize];
        count
            .fetch_update(Relaxed, Relaxed, |count| (count < bound).then_some(count + 1))
            .ok()
            .map(|_| Permit(count))
    }

    pub fn under_way(&self, lane: Lane) -> usize {
        self.under_way[lane as usize].load(Relaxed)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_of_grabs_sheds_reads_first_and_reads_never_shed_grabs() {
        let load = Load { under_way: Default::default(), grabs: 4, requests: 2 };
        let fill = |lane| std::iter::from_fn(|| load.enter(lane)).collect::<Vec<_>>();
        let reads = fill(Lane::Read);
        let mut grabs = fill(Lane::Grab);
        assert_eq!((reads.len(), grabs.len()), (2, 4));
        drop(reads);
        grabs.pop();
        assert_eq!([Lane::Read, Lane::Change, Lane::Grab].map(|lane| fill(lane).len()), [0, 2, 1]);
        grabs.pop();
        assert_eq!(fill(Lane::Read).len(), 2);
    }
}

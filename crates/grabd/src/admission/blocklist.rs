//! This node's copy of the blocked IP ranges.

use std::net::IpAddr;
use std::time::Duration;

use grabd_core::Time;
use grabd_engine::{BlockedIp, Engine, Error, Paging};
use ipnet::IpNet;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

/// Every node reads the whole list this often, so the list is for an operator's ranges, not a threat feed.
const REFRESH: Duration = Duration::from_millis(500);
pub const MOST: usize = 10_000;
/// With room for ranges that several nodes added at once.
pub const ALL: Paging = Paging { limit: 2 * MOST, cursor: None };

pub fn in_force(block: &BlockedIp, now: Time) -> bool {
    block.until.is_none_or(|until| now < until)
}

#[derive(Default)]
pub struct Blocklist {
    /// Sorted and disjoint, so a look-up is a binary search.
    ranges: RwLock<Vec<IpNet>>,
    /// Held while new ranges are being read.
    refreshing: tokio::sync::Mutex<()>,
    /// Held while a range is being added, since each addition reads the whole list.
    pub editing: tokio::sync::Mutex<()>,
}

impl Blocklist {
    /// Loads the ranges in force.
    pub async fn refresh(&self, engine: &Engine) -> Result<(), Error> {
        // One at a time, or a slow read could put back what a later one removed.
        let _turn = self.refreshing.lock().await;
        let (blocks, now) = (engine.blocked_ips(&ALL).await?.items, engine.now());
        let ranges = blocks
            .iter()
            .filter(|block| in_force(block, now))
            .filter_map(|block| block.cidr.parse().ok());
        self.replace(ranges.collect());
        Ok(())
    }

    pub async fn follow(&self, engine: &Engine, stopping: &CancellationToken) {
        while stopping.run_until_cancelled(tokio::time::sleep(REFRESH)).await.is_some() {
            // The engine reports an outage. Until it ends, the last list stays in force.
            let _ = self.refresh(engine).await;
        }
    }

    fn replace(&self, ranges: Vec<IpNet>) {
        let mut ranges = IpNet::aggregate(&ranges);
        ranges.sort_unstable_by_key(IpNet::network);
        *self.ranges.write() = ranges;
    }

    pub fn contains(&self, ip: IpAddr) -> bool {
        let ranges = self.ranges.read();
        ranges[..ranges.partition_point(|range| range.network() <= ip)]
            .last()
            .is_some_and(|range| range.contains(&ip))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_ranges_and_both_families_are_found() {
        let list = Blocklist::default();
        list.replace(
            ["2001:db8::/32", "10.1.0.0/16", "10.0.0.0/8", "192.0.2.7/32"]
                .map(|range| range.parse().unwrap())
                .into(),
        );
        let blocked = |ip: &str| list.contains(ip.parse().unwrap());
        assert!(
            ["10.0.0.0", "10.200.0.1", "192.0.2.7", "2001:db8:ffff::1"].into_iter().all(blocked)
        );
        assert!(
            !["9.255.255.255", "11.0.0.0", "192.0.2.8", "2001:db9::", "::1"]
                .into_iter()
                .any(blocked)
        );
    }
}

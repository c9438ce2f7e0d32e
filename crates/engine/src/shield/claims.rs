//! The cache's claims: live ones that events have named lately, which a release or a renewal needs.

use grabd_core::{Claim, ClaimId};
use quick_cache::unsync::Cache;

use super::cache::Epoch;
use super::used::Used;

pub(super) struct Claims(Cache<(Epoch, ClaimId), (Claim, Used)>);

impl Claims {
    pub fn new(capacity: usize) -> Self {
        Self(Cache::new(capacity))
    }

    pub fn get(&self, epoch: Epoch, id: ClaimId) -> Option<&Claim> {
        self.0.get(&(epoch, id)).inspect(|it| it.1.note()).map(|it| &it.0)
    }

    /// Drops those that were not used since the last call.
    pub fn drop_unused(&mut self) {
        self.0.retain(|_, it| it.1.take());
    }

    pub fn put(&mut self, epoch: Epoch, claim: &Claim) {
        if claim.status.is_live() {
            self.0.insert((epoch, claim.id), (claim.clone(), Used::default()));
        } else {
            self.0.remove(&(epoch, claim.id));
        }
    }
}

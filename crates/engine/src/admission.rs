//! What admission shares between nodes: blocked addresses, and captchas that were used.

use grabd_core::{Text, Time};
use grabd_ledger::{BlockedIp, Ledger};

use crate::{Engine, Error, Page, Paging, Result};

impl Engine {
    fn writable(&self) -> Result<&Ledger> {
        if self.node.health.ledger_is_up() {
            Ok(&self.node.ledger)
        } else {
            Err(Error::Unavailable)
        }
    }

    /// Blocks in the order of their text, those past their time included. Admission polls it, so it
    /// is never shed.
    pub async fn blocked_ips(&self, paging: &Paging) -> Result<Page<BlockedIp>> {
        let after: Option<Text> = paging.id_cursor()?;
        let blocks = self.answering()?.blocked_ips(after.as_deref(), paging.limit + 1).await?;
        Ok(Page::of(blocks, paging.limit, |block| hex::encode(block.cidr.as_str())))
    }

    pub async fn block_ip(&self, block: &BlockedIp) -> Result<()> {
        Ok(self.writable()?.block_ip(block).await?)
    }

    pub async fn unblock_ip(&self, cidr: &str) -> Result<()> {
        Ok(self.writable()?.unblock_ip(cidr).await?)
    }

    /// Whether a token of at most 128 bytes may be used: for the first time on any node, or again
    /// for the same purpose until that is closed.
    pub async fn spend_token(&self, token: &str, purpose: &str, expires_at: Time) -> Result<bool> {
        Ok(self.writable()?.spend_token(token, purpose, expires_at).await?)
    }

    /// Ends a token's use, once its purpose has had a final answer.
    pub async fn close_token(&self, token: &str, purpose: &str) -> Result<()> {
        Ok(self.writable()?.close_token(token, purpose).await?)
    }
}

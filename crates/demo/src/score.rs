//! The terminal's running account of who wins on the campus.

use serde_json::Value;

use super::campus::{FASTEST, YOU};

const ROUND: usize = 15;

#[derive(Default)]
pub struct Score {
    rule: String,
    winners: Vec<Value>,
}

impl Score {
    pub fn count(&mut self, event: &Value) {
        if event["type"] != "claim.confirmed" {
            return;
        }
        let rule = event["draw"]["by"].as_str().unwrap_or("first come");
        if rule != self.rule {
            *self = Self { rule: rule.into(), winners: Vec::new() };
        }
        self.winners.push(event["claim"]["worker"].clone());
        if self.winners.len() == ROUND {
            let [fastest, you] =
                [FASTEST, YOU].map(|id| self.winners.iter().filter(|&winner| winner == id).count());
            let others = ROUND - fastest - you;
            super::say(&format!(
                "{rule:>10}, last {ROUND} orders:  {FASTEST} {fastest:>2}   all other bots {others:>2}   {YOU} {you:>2}"
            ));
            self.winners.clear();
        }
    }
}

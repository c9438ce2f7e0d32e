//! Nothing released has gone. Each part lists what a binary offers as one-line facts, in the same way
//! for the release and for today's, and every fact of the release must still be there.
//! `scripts/test.d/released-clients` does the same for the clients.

pub mod api;
mod commands;
mod metrics;
mod settings;

use std::collections::BTreeSet;

use super::Release;

type Facts = BTreeSet<String>;

fn gone<'a>(released: &'a Facts, today: &'a Facts) -> Vec<&'a str> {
    released.difference(today).map(String::as_str).collect()
}

#[track_caller]
fn assert_none_gone(release: &Release, released: &Facts, today: &Facts) {
    let gone = gone(released, today);
    assert!(
        gone.is_empty(),
        "{} had these, and they have gone:\n{}",
        release.commit,
        gone.join("\n")
    );
}

/// Shows that a check can fail: with `word` renamed in what it reads, it must miss `fact`.
#[track_caller]
fn assert_renaming_is_caught(text: &str, facts: impl Fn(&str) -> Facts, cases: &[(&str, &str)]) {
    let whole = facts(text);
    for (word, fact) in cases {
        let last_letter = word.rfind(char::is_alphanumeric).unwrap() + 1;
        let renamed = format!("{}x{}", &word[..last_letter], &word[last_letter..]);
        let left = facts(&text.replace(word, &renamed));
        let gone = gone(&whole, &left);
        assert!(gone.contains(fact), "renaming {word} did not lose {fact:?}, but {gone:#?}");
    }
}

/// The pieces of a text that are between backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

impl Release {
    fn manual(&self, page: &str) -> String {
        std::fs::read_to_string(self.source.join("docs").join(page)).unwrap()
    }
}

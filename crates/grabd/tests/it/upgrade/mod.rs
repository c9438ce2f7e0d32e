//! Today's binary against each release in `scripts/releases.txt`, built from git's history.

mod data;
mod load;
mod queue;
mod rolling;
mod story;
mod surface;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use grabd_lab::process::output_of;
use grabd_lab::{Node, Pool, Value, eventually, json};

use crate::sinks::receiver::Receiver;

struct Release {
    commit: String,
    binary: PathBuf,
    source: PathBuf,
}

fn released(what: &str) -> Result<String, String> {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/released"));
    // Cargo sets these for a test. Some build scripts watch them, and would be run again.
    for (name, _) in std::env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            script.env_remove(name);
        }
    }
    output_of(script.arg(what))
}

/// The first call in a fresh clone builds them, unless `scripts/test` has done so already.
fn releases() -> &'static [Release] {
    static RELEASES: LazyLock<Result<Vec<Release>, String>> = LazyLock::new(|| {
        let [sources, binaries] = ["sources", "binaries"].map(released);
        let release = |(source, binary): (&str, &str)| {
            let [(commit, source), (_, binary)] =
                [source, binary].map(|line| line.split_once(' ').unwrap());
            Release { commit: commit.into(), binary: binary.into(), source: source.into() }
        };
        Ok(sources?.lines().zip(binaries?.lines()).map(release).collect())
    });
    let releases = RELEASES.as_ref().unwrap_or_else(|complaint| panic!("{complaint}"));
    assert!(!releases.is_empty(), "scripts/releases.txt lists no release");
    releases
}

/// Makes a module of tests from `async fn $test(&Release, Setup)`, one for each setup given.
macro_rules! for_each_release {
    ($test:ident: $($name:ident = $setup:expr),+ $(,)?) => {
        mod $test {
            use super::*;
            // Starting a node blocks the test's thread, and the load and the receiver must go on.
            $(#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
            async fn $name() {
                for release in $crate::upgrade::releases() {
                    eprintln!("From the release {}", release.commit);
                    $test(release, $setup).await;
                }
            })+
        }
    };
}
use for_each_release;

async fn assert_audit_is_clean(pool: &Pool) {
    assert_eq!(pool.audit().await, [] as [Value; 0]);
}

/// Waits until the sink of that name has no event left to deliver.
async fn caught_up(node: &Node, sink: &str) {
    eventually("the sink has caught up", async || {
        let sinks = node.platform().list("/v1/sinks").await;
        sinks.iter().any(|it| it["name"] == sink && it["lag"] == json!(0))
    })
    .await;
}

/// The numbers of a pool's events that the receiver has acknowledged, repeats too.
fn delivered(receiver: &Receiver, pool: &str) -> Vec<u64> {
    let events = receiver.events().into_iter().filter(|event| event["pool"] == pool);
    events.map(|event| event["seq"].as_u64().unwrap()).collect()
}

fn without_repeats(mut numbers: Vec<u64>) -> Vec<u64> {
    let mut seen = HashSet::new();
    numbers.retain(|number| seen.insert(*number));
    numbers
}

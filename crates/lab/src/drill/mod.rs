//! The drill: real nodes and servers under a mixed load, one fault after another, then the checker.
//!
//! The seed fixes the faults and the clients' choices. It cannot fix the timing of real processes.

mod caller;
mod faults;
mod feed;
mod judge;
mod pools;
mod report;
mod rides;
mod shop;
mod sink;
mod story;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::ScopedJoinHandle;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::StreamExt;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::json;

use self::caller::{Caller, Nodes};
pub use self::faults::Fault;
use self::feed::Reader;
pub use self::pools::PoolKind;
pub use self::report::Report;
pub use self::sink::Sink;
use crate::checker::{History, Loss, now_ms};
use crate::node::Node;
use crate::setup::Deployment;
use crate::wait::wait_until;
use crate::wire::Wire;

pub struct Drill {
    pub pools: &'static [PoolKind],
    /// How many run at once. Each has up to a hundred grabs in flight.
    pub stories: usize,
    /// At least this many: the load goes on until the last fault is over.
    pub grabs: u64,
    /// In this order, spread over the grabs.
    pub faults: Vec<Fault>,
    pub seed: u64,
    /// The deployment's webhook, if it has one.
    pub sink: Option<Sink>,
}

impl Drill {
    /// `count` faults, of which each of these kinds comes about equally often.
    pub fn mixed(kinds: &[Fault], grabs: u64, count: usize, seed: u64) -> Self {
        let (mut rng, mut faults) = (Rng::with_seed(seed), Vec::new());
        while faults.len() < count && !kinds.is_empty() {
            let mut round = kinds.to_vec();
            rng.shuffle(&mut round);
            faults.extend(round);
        }
        faults.truncate(count);
        Self { pools: PoolKind::MIXED, stories: 24, grabs, faults, seed, sink: None }
    }

    /// Blocks until the verdict. The deployment must be proxied, with a database server of its own.
    pub fn run(&self, grabd: &mut Deployment) -> Report {
        let start = Instant::now();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("start a runtime");
        let wires = grabd.nodes.iter().map(|node| Wire::new(node.address())).collect();
        let nodes = Arc::new(Nodes {
            wires,
            grabs: AtomicU64::new(0),
            wins: AtomicU64::new(0),
            longest_probe_ms: AtomicU64::new(0),
        });
        let caller = |kind: &PoolKind| {
            let history = Mutex::new(History { terms: kind.terms(), ..History::default() });
            let (pool, shelf) = (kind.name(), Mutex::default());
            (*kind, Arc::new(Caller { pool, history, shelf, nodes: nodes.clone() }))
        };
        let callers: Vec<_> = self.pools.iter().map(caller).collect();
        runtime.block_on(join_all(callers.iter().map(|(kind, caller)| prepare(*kind, caller))));

        let readers: HashMap<_, _> = (self.pools.iter().filter(|kind| **kind != PoolKind::Plain))
            .map(|kind| {
                let nodes = grabd.nodes.iter().map(Node::anonymous).collect();
                (kind.name(), Arc::new(Reader::new(kind.name(), nodes)))
            })
            .collect();
        for reader in readers.values() {
            let reader = reader.clone();
            runtime.spawn(async move { reader.follow().await });
        }

        let (over, mut report) = (AtomicBool::new(false), Report::default());
        let losses = std::thread::scope(|scope| {
            let load = scope.spawn(|| runtime.block_on(self.load(&callers, &over)));
            // Also when a fault panics, or the scope would wait for the load for ever.
            let _end = SetOnDrop(&over);
            self.inflict_faults(grabd, &nodes, &load, &mut report.memory_mib)
        });

        for fault in &self.faults {
            *report.faults.entry(*fault).or_default() += 1;
        }
        for (kind, caller) in &callers {
            caller.history.lock().losses.clone_from(&losses);
            let (pool, reader) = (grabd.pool(0, caller.pool), readers.get(caller.pool));
            let witnesses = (self.sink.as_ref(), reader.map(Arc::as_ref));
            runtime.block_on(judge::pool((*kind, caller), &pool, witnesses, &mut report));
        }
        report.longest_probe = Duration::from_millis(nodes.longest_probe_ms.load(Relaxed));
        report.elapsed = start.elapsed();
        report
    }

    async fn load(&self, callers: &[(PoolKind, Arc<Caller>)], over: &AtomicBool) {
        let mut rng = Rng::with_seed(self.seed);
        let stories = (0..).take_while(|_| !over.load(Relaxed)).map(|number| {
            let (kind, caller) = &callers[rng.usize(..callers.len())];
            story::tell(caller, *kind, number, rng.fork())
        });
        futures_util::stream::iter(stories).for_each_concurrent(self.stories, |story| story).await;
    }

    fn inflict_faults(
        &self,
        grabd: &mut Deployment,
        nodes: &Nodes,
        load: &ScopedJoinHandle<()>,
        memory_mib: &mut Vec<f64>,
    ) -> Vec<Loss> {
        // Each fault must meet a service that is granting again, or it would test nothing.
        let wait_for_grabs = |count| {
            loop {
                let wins = nodes.wins.load(Relaxed);
                wait_until("grabs win again", || {
                    assert!(!load.is_finished(), "the load has failed");
                    nodes.wins.load(Relaxed) >= wins + 20
                });
                if nodes.grabs.load(Relaxed) >= count {
                    break;
                }
            }
        };
        let (mut rng, mut losses) = (Rng::with_seed(!self.seed), Vec::new());
        for (index, fault) in self.faults.iter().enumerate() {
            wait_for_grabs(self.grabs * index as u64 / self.faults.len() as u64);
            memory_mib.extend(
                grabd.nodes.get(faults::mortals(grabd)).map(|it| it.process().memory_mib()),
            );
            let (node, start_ms) = (fault.victim(grabd, &mut rng), now_ms());
            eprintln!(
                "{start_ms} fault {}/{}: {fault:?}, after {} grabs",
                index + 1,
                self.faults.len(),
                nodes.grabs.load(Relaxed)
            );
            fault.inflict(grabd, node, &mut rng);
            if *fault == Fault::KillNodeAndFlushRedis {
                // A claim from just before may still have been on its way to the ledger.
                losses.push(Loss { node, from_ms: start_ms - 10_000, until_ms: now_ms() });
            }
            for node in &mut grabd.nodes {
                assert!(node.is_running(), "a node ended by itself");
            }
        }
        wait_for_grabs(self.grabs);
        losses
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

async fn prepare(kind: PoolKind, caller: &Caller) {
    let mut puts = vec![(String::new(), kind.settings())];
    if kind != PoolKind::Plain {
        puts.push((format!("/workers/{}", pools::BLOCKED), json!({"blocked": true})));
    }
    puts.extend(
        kind.terms()
            .own_max_active
            .iter()
            .map(|(id, cap)| (format!("/workers/{id}"), json!({"max_active": cap}))),
    );
    for (route, body) in puts {
        caller.request::<IgnoredAny>("PUT", &route, &body.to_string()).await;
    }
}

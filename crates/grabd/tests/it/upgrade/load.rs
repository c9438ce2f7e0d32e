//! Clients that keep racing while nodes come and go. Each repeats a request on the next node until it
//! knows the outcome, and every attempt is recorded for the checker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use grabd_lab::checker::{Answer, Call, Command, History, Terms, now_ms};
use grabd_lab::client::Method;
use grabd_lab::wait::TIMEOUT;
use grabd_lab::{Client, Node, Value, eventually, json};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// Each publishes its own orders, one after another, for the same workers.
const PUBLISHERS: usize = 2;
const WORKERS: usize = 5;
const SLOTS: usize = 2;
pub const MAX_ACTIVE: usize = 1;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub struct Load {
    shared: Arc<Shared>,
    publishers: Vec<AbortOnDropHandle<()>>,
}

struct Shared {
    pool: &'static str,
    /// Every node that there has been, stopped ones too: these clients have no health checks.
    nodes: Mutex<Vec<Client>>,
    /// How many of those, from the first, run the release.
    released: usize,
    calls: Mutex<Vec<Call>>,
    turns: AtomicUsize,
    races: AtomicUsize,
    longest_gap: Mutex<Duration>,
    stopping: AtomicBool,
}

impl Load {
    pub fn start(pool: &'static str, nodes: &[Node]) -> Self {
        let shared = Arc::new(Shared {
            pool,
            nodes: Mutex::new(nodes.iter().map(Node::platform).collect()),
            released: nodes.len(),
            calls: Mutex::default(),
            turns: AtomicUsize::default(),
            races: AtomicUsize::default(),
            longest_gap: Mutex::default(),
            stopping: AtomicBool::default(),
        });
        let spawn = |number| AbortOnDropHandle::new(tokio::spawn(shared.clone().publish(number)));
        Self { publishers: (0..PUBLISHERS).map(spawn).collect(), shared }
    }

    pub fn add(&self, node: &Node) {
        self.shared.nodes.lock().push(node.platform());
    }

    /// Waits until some more orders have been published, raced for and won.
    pub async fn goes_on(&self, when: &str) {
        let enough = self.shared.races.load(Relaxed) + 3 * PUBLISHERS;
        eventually(&format!("orders are won {when}"), async || {
            assert!(!self.publishers.iter().any(|it| it.is_finished()), "a client failed {when}");
            self.shared.races.load(Relaxed) >= enough
        })
        .await;
    }

    /// What the clients were told, and the longest that one waited to know an outcome.
    pub async fn stop(self) -> (History, Duration) {
        self.shared.stopping.store(true, Relaxed);
        for publisher in self.publishers {
            publisher.await.unwrap();
        }
        let terms = Terms { max_active: Some(MAX_ACTIVE), ..Terms::default() };
        let calls = std::mem::take(&mut *self.shared.calls.lock());
        (History { terms, calls, ..History::default() }, *self.shared.longest_gap.lock())
    }
}

impl Shared {
    async fn publish(self: Arc<Self>, publisher: usize) {
        for number in (0..).take_while(|_| !self.stopping.load(Relaxed)) {
            let order = format!("o{publisher}-{number}");
            let (route, body) = (format!("/orders/{order}"), json!({"slots": SLOTS}));
            self.insist(&order, Command::Publish, &route, body, false).await;
            let won = join_all((0..WORKERS).map(|worker| self.work(&order, worker))).await;
            self.races.fetch_add(won.contains(&true).into(), Relaxed);
        }
    }

    /// Grabs, and completes the claim if it wins. Every second worker takes `pending` for an answer.
    async fn work(&self, order: &str, number: usize) -> bool {
        let (route, worker) = (format!("/orders/{order}/grab"), format!("w{number}"));
        let body = json!({"worker": worker});
        let grab = Command::Grab { worker, barred: false, keyed: false };
        let mut answer =
            self.insist(order, grab.clone(), &route, body.clone(), number % 2 == 1).await;
        if matches!(&answer, Answer::Claim(claim) if claim.status == "pending") {
            answer = self.insist(order, grab, &route, body, false).await;
        }
        let Answer::Claim(claim) = answer else { return false };
        let route = format!("/claims/{}/complete", claim.id);
        let complete = Command::OnClaim { claim: claim.id, action: "complete" };
        self.insist(order, complete, &route, json!({}), false).await;
        true
    }

    async fn insist(
        &self,
        order: &str,
        command: Command,
        route: &str,
        body: Value,
        early: bool,
    ) -> Answer {
        let is_publish = matches!(command, Command::Publish);
        let method = if is_publish { Method::PUT } else { Method::POST };
        let (start, mut turn) = (Instant::now(), self.turns.fetch_add(1, Relaxed));
        loop {
            let (node, pool) = {
                let nodes = self.nodes.lock();
                (turn % nodes.len(), nodes[turn % nodes.len()].pool(self.pool))
            };
            let pool = if early { pool.respond_async() } else { pool };
            let sent_ms = now_ms();
            let answer = match pool.client.try_send(method.clone(), &pool.path(route), &body).await
            {
                Err(_) => Answer::Unknown,
                Ok(reply) => match reply.status {
                    503 => Answer::Unknown,
                    // It has met a pool that it cannot read.
                    500 if node < self.released => Answer::Unknown,
                    409 => Answer::No(reply.code().into()),
                    ..300 if is_publish => {
                        Answer::Order(serde_json::from_value(reply.body).unwrap())
                    }
                    ..300 => Answer::Claim(serde_json::from_value(reply.body).unwrap()),
                    _ => panic!("node {node} answered {route} with {}", reply.text),
                },
            };
            self.calls.lock().push(Call {
                node,
                sent_ms,
                answered_ms: now_ms(),
                order: order.into(),
                command: command.clone(),
                answer: answer.clone(),
            });
            if !matches!(answer, Answer::Unknown) {
                let mut longest = self.longest_gap.lock();
                *longest = start.elapsed().max(*longest);
                return answer;
            }
            assert!(start.elapsed() < TIMEOUT, "no node answered {route}");
            turn += 1;
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

//! Sends one pool's commands to the nodes, and records each in the pool's history.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::checker::{Answer, Call, Claim, Command, History, now_ms};
use crate::node::API_KEY;
use crate::wait::TIMEOUT;
use crate::wire::Wire;

/// A number below this, taken at random, names each of up to five nodes equally often.
pub const ANY_NODE: usize = 60;
pub const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// What the callers of all pools share.
pub struct Nodes {
    pub wires: Vec<Wire>,
    pub grabs: AtomicU64,
    pub wins: AtomicU64,
    pub longest_probe_ms: AtomicU64,
}

pub struct Caller {
    pub pool: &'static str,
    pub history: Mutex<History>,
    /// The latest orders, oldest first.
    pub shelf: Mutex<VecDeque<String>>,
    pub nodes: Arc<Nodes>,
}

impl Caller {
    /// Any node, by a number that may be too large.
    async fn send(
        &self,
        node: usize,
        method: &str,
        route: &str,
        headers: &str,
        body: &str,
    ) -> Option<(u16, Vec<u8>)> {
        let wire = &self.nodes.wires[node % self.nodes.wires.len()];
        wire.send(API_KEY, &format!("{method} /v1/pools/{}{route}", self.pool), headers, body).await
    }

    pub async fn call(
        &self,
        node: usize,
        order: &str,
        command: Command,
        headers: &str,
        body: &str,
    ) -> Answer {
        let (method, route) = match &command {
            Command::Grab { .. } => ("POST", format!("/orders/{order}/grab")),
            Command::Assign { .. } => ("POST", format!("/orders/{order}/assign")),
            Command::OnClaim { claim, action } => ("POST", format!("/claims/{claim}/{action}")),
            Command::Reduce { claim, action } => ("POST", format!("/claims/{claim}/{action}")),
            Command::Buy(purchase) if purchase.items.len() > 1 => ("POST", "/grab".into()),
            Command::Buy(_) => ("POST", format!("/orders/{order}/grab")),
            Command::Decline { .. } => ("POST", format!("/orders/{order}/decline")),
            Command::Publish => ("PUT", format!("/orders/{order}")),
            Command::Patch => ("PATCH", format!("/orders/{order}")),
            Command::Cancel => ("POST", format!("/orders/{order}/cancel")),
        };
        let sent_ms = now_ms();
        let reply = self.send(node, method, &route, headers, body).await;
        let answered_ms = now_ms();
        #[derive(Deserialize)]
        struct Problem {
            code: String,
        }
        #[derive(Deserialize)]
        struct Cart {
            claims: Vec<Claim>,
        }
        let answer = match (reply, &command) {
            (None | Some((500.., _)), _) => Answer::Unknown,
            (Some((400 | 401 | 405 | 413 | 422, reply)), _) => {
                panic!(
                    "the drill sent a bad request, {route} {body}: {}",
                    String::from_utf8_lossy(&reply)
                )
            }
            (Some((300.., reply)), _) => Answer::No(parse::<Problem>(&reply).code),
            (Some(_), Command::Decline { .. }) => Answer::Declined,
            (Some((_, reply)), Command::Publish | Command::Patch | Command::Cancel) => {
                Answer::Order(parse(&reply))
            }
            (Some((_, reply)), Command::Buy(purchase)) if purchase.items.len() > 1 => {
                Answer::Cart(parse::<Cart>(&reply).claims)
            }
            (Some((_, reply)), _) => Answer::Claim(parse(&reply)),
        };
        if let Command::Grab { .. } | Command::Buy(_) = command {
            self.nodes.grabs.fetch_add(1, Relaxed);
            self.nodes.wins.fetch_add(
                matches!(&answer, Answer::Claim(claim) if claim.status == "confirmed").into(),
                Relaxed,
            );
        }
        let node = node % self.nodes.wires.len();
        self.history.lock().calls.push(Call {
            node,
            sent_ms,
            answered_ms,
            order: order.into(),
            command,
            answer: answer.clone(),
        });
        answer
    }

    /// Repeats a command, through each node in turn, until its outcome is known.
    pub async fn insist(&self, node: usize, order: &str, command: Command, body: &str) -> Answer {
        let start = Instant::now();
        for node in node.. {
            match self.call(node, order, command.clone(), "", body).await {
                Answer::Unknown if start.elapsed() < TIMEOUT => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                Answer::Unknown => break,
                answer => return answer,
            }
        }
        panic!("no node answered {command:?} on {order} for {TIMEOUT:?}")
    }

    pub async fn holders(&self, order: &str) -> Vec<Claim> {
        #[derive(Deserialize)]
        struct Claims {
            items: Vec<Claim>,
        }
        let route = format!("/claims?order={order}&status=confirmed");
        self.request::<Claims>("GET", &route, "").await.items
    }

    /// Repeats a request that the history has no use for, until it succeeds.
    pub async fn request<T: DeserializeOwned>(&self, method: &str, route: &str, body: &str) -> T {
        let start = Instant::now();
        let mut node = fastrand::usize(..self.nodes.wires.len());
        loop {
            match self.send(node, method, route, "", body).await {
                Some((..300, reply)) => return parse(&reply),
                None | Some((429 | 500.., _)) if start.elapsed() < TIMEOUT => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                reply => panic!(
                    "{method} {route}: {:?}",
                    reply.map(|(status, body)| (status, String::from_utf8(body)))
                ),
            }
            node += 1;
        }
    }
}

fn parse<T: DeserializeOwned>(reply: &[u8]) -> T {
    serde_json::from_slice(reply)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(reply)))
}

//! How soon a new order reaches every feed reader of one node. The readers share the machine with
//! the node, so their own work is part of the figure.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use grabd_lab::client::Method;
use grabd_lab::wait::TIMEOUT;
use grabd_lab::{Node, Value, json, token};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::meter::memory_mib;
use super::probes::{call, millis, p99};

/// Open before the readers connect, so that each has a snapshot to take.
const OPEN_ORDERS: u32 = 100;
/// Each is published once every reader has the one before.
const NEW_ORDERS: u32 = 20;
/// Readers that are connecting at any moment.
const ARRIVING: usize = 32;
/// Marks the last of the orders that a reader is offered on connecting.
const LAST: &str = "last-open-order";

#[derive(Clone, Copy)]
pub enum Transport {
    Events,
    Socket,
}

/// The p99 in milliseconds from sending a publish to a reader's having its offer, and the node's
/// greatest memory in MiB.
pub async fn offers(node: &Node, transport: Transport, readers: u32) -> Result<(f64, f64)> {
    let pool = node.platform().pool("city");
    call(&pool, Method::PUT, "", json!({})).await?;
    // Of orders at one distance, the newest comes last.
    for number in 1..=OPEN_ORDERS {
        let content = order(if number == OPEN_ORDERS { LAST } else { "" });
        call(&pool, Method::PUT, &format!("/orders/open-{number}"), content).await?;
    }
    let arrivals = (0..readers).map(|worker| connect(node.address(), transport, worker));
    let mut readers: Vec<_> =
        stream::iter(arrivals).buffer_unordered(ARRIVING).try_collect().await?;

    let (mut delays, mut peak) = (Vec::new(), memory_mib(node.process()));
    for number in 0..NEW_ORDERS {
        let (mark, mut reading) = (format!("end-of-{number}."), JoinSet::new());
        for mut reader in readers.drain(..) {
            let mark = mark.clone();
            reading
                .spawn(async move { read_until(&mut reader, &mark).await.map(|at| (reader, at)) });
        }
        // The readers must be waiting before the clock starts.
        tokio::time::sleep(Duration::from_millis(200)).await;
        let (content, sent) = (order(&mark), Instant::now());
        call(&pool, Method::PUT, &format!("/orders/{number}"), content).await?;
        for read in reading.join_all().await {
            let (reader, at) = read?;
            delays.push(millis(at - sent));
            readers.push(reader);
        }
        peak = peak.max(memory_mib(node.process()));
    }
    Ok((p99(delays), peak))
}

/// `data` ends an offer but for its distance, so a reader that has seen the mark has the order.
fn order(mark: &str) -> Value {
    let data = json!({"job": "Parcel from the east gate to Dorm 7", "fee": 5, "mark": mark});
    json!({"location": {"lat": 31.23, "lng": 121.47}, "data": data})
}

/// A bare socket, so that a reader costs the machine as little as it can. A server's frames are not masked.
async fn connect(node: SocketAddr, transport: Transport, worker: u32) -> Result<TcpStream> {
    let token = token(json!({"sub": format!("w{worker}"), "pools": ["city"]}));
    let lat = 31.22 + f64::from(worker % 200) / 10_000.0;
    let upgrade = match transport {
        Transport::Events => "",
        Transport::Socket => {
            "connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n\
             sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
        }
    };
    let request = format!(
        "GET /v1/pools/city/feed?near={lat},121.47&radius_m=3000 HTTP/1.1\r\nhost: {node}\r\n\
         authorization: Bearer {token}\r\n{upgrade}\r\n"
    );
    let mut socket = TcpStream::connect(node).await.context("cannot connect (see ulimit -n)")?;
    socket.write_all(request.as_bytes()).await?;
    read_until(&mut socket, LAST).await?;
    Ok(socket)
}

async fn read_until(socket: &mut TcpStream, mark: &str) -> Result<Instant> {
    let mut bytes = Vec::with_capacity(1024);
    let read = async {
        // What is awaited is the last thing sent.
        while !bytes.windows(mark.len()).rev().take(1024).any(|it| it == mark.as_bytes()) {
            ensure!(socket.read_buf(&mut bytes).await? > 0, "the feed ended");
        }
        Ok(Instant::now())
    };
    let outcome = timeout(TIMEOUT, read).await.unwrap_or_else(|late| Err(late.into()));
    outcome.with_context(|| format!("no {mark} in: {}", String::from_utf8_lossy(&bytes)))
}

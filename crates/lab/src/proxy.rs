//! A TCP proxy on loopback that breaks a link in the ways that networks do, and counts its traffic.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use crate::process::Port;

/// Proxies have a thread of their own, so they keep running while a test blocks.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("start a runtime")
});

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Open,
    Slow(Duration),
    BlackHole,
    Cut,
}

/// What clients have sent through a proxy.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// Reads from clients: one for each round trip, more or less.
    pub requests: u64,
    pub bytes: u64,
    /// Requests that contain a word given to [`Proxy::look_for`].
    pub mentions: u64,
    pub dropped_replies: u64,
}

struct Shared {
    link: watch::Sender<Link>,
    /// Where new connections go.
    target: Mutex<SocketAddr>,
    /// The bytes that mark a request whose reply is to be dropped, and how many more times.
    doomed: Mutex<(String, u32)>,
    sought: Mutex<Vec<String>>,
    mentions: AtomicU64,
    requests: AtomicU64,
    bytes: AtomicU64,
    dropped_replies: AtomicU64,
}

pub struct Proxy {
    shared: Arc<Shared>,
    task: JoinHandle<()>,
    port: Port,
}

impl Proxy {
    pub fn start(target: SocketAddr) -> Self {
        let port = Port::free();
        let listener = std::net::TcpListener::bind(port.address()).expect("bind the proxy");
        listener.set_nonblocking(true).expect("unblock the proxy");
        let shared = Arc::new(Shared {
            link: watch::Sender::new(Link::Open),
            target: target.into(),
            doomed: Mutex::default(),
            sought: Mutex::default(),
            mentions: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            dropped_replies: AtomicU64::new(0),
        });
        let task = RUNTIME.spawn(accept(listener, shared.clone()));
        Self { shared, task, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The target's URL, changed to go through this proxy.
    pub fn reroute(&self, url: &str) -> String {
        url.replace(&self.shared.target.lock().to_string(), &self.address().to_string())
    }

    /// Sends new connections elsewhere, and leaves the open ones as they are.
    pub fn retarget(&self, target: SocketAddr) {
        *self.shared.target.lock() = target;
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.shared.link.send_replace(Link::Cut);
    }

    /// Passes nothing and closes nothing. After [`heal`](Self::heal), what was sent arrives late.
    pub fn black_hole(&self) {
        self.shared.link.send_replace(Link::BlackHole);
    }

    /// Holds everything for `delay`, in each direction.
    pub fn delay(&self, delay: Duration) {
        self.shared.link.send_replace(Link::Slow(delay));
    }

    /// The next `times` requests that contain `marker` reach the server. When it answers, the
    /// client's connection is closed instead. An empty marker matches any request. A node's
    /// heartbeats are spared, or they would now and then take the place of the request that is meant.
    pub fn drop_replies_to(&self, marker: &str, times: u32) {
        *self.shared.doomed.lock() = (marker.into(), times);
    }

    pub fn heal(&self) {
        self.drop_replies_to("", 0);
        self.shared.link.send_replace(Link::Open);
    }

    pub fn look_for(&self, word: &str) {
        self.shared.sought.lock().push(word.into());
    }

    pub fn traffic(&self) -> Traffic {
        let Shared { requests, bytes, mentions, dropped_replies, .. } = &*self.shared;
        Traffic {
            requests: requests.load(SeqCst),
            bytes: bytes.load(SeqCst),
            mentions: mentions.load(SeqCst),
            dropped_replies: dropped_replies.load(SeqCst),
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: std::net::TcpListener, shared: Arc<Shared>) {
    let listener = TcpListener::from_std(listener).expect("adopt the listener");
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("accept a connection");
        while connections.try_join_next().is_some() {}
        let target = *shared.target.lock();
        connections.spawn(carry(client, target, shared.clone()));
    }
}

async fn carry(mut client: TcpStream, target: SocketAddr, shared: Arc<Shared>) -> io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let doomed = AtomicBool::new(false);
    let mut link = shared.link.subscribe();
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link == Link::Cut) => Ok(()),
        end = shared.requests(from_client, to_server, &doomed) => end,
        end = shared.replies(from_server, to_client, &doomed) => end,
    }
}

impl Shared {
    async fn requests(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        doomed: &AtomicBool,
    ) -> io::Result<()> {
        let (mut buffer, mut spared) = (vec![0; 64 << 10], false);
        loop {
            let length = from.read(&mut buffer).await?;
            self.travel().await;
            if length == 0 {
                return Ok(());
            }
            self.requests.fetch_add(1, SeqCst);
            self.bytes.fetch_add(length as u64, SeqCst);
            let mentioned = self.sought.lock().iter().any(|word| contains(&buffer[..length], word));
            self.mentions.fetch_add(mentioned.into(), SeqCst);
            spared |= contains(&buffer[..length], "INTO grabd_nodes");
            if !spared && !doomed.load(SeqCst) && self.dooms(&buffer[..length]) {
                doomed.store(true, SeqCst);
            }
            to.write_all(&buffer[..length]).await?;
        }
    }

    async fn replies(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        doomed: &AtomicBool,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = from.read(&mut buffer).await?;
            if doomed.load(SeqCst) {
                // This may answer an earlier part of a pipeline: let the server finish the rest.
                tokio::time::sleep(Duration::from_millis(100)).await;
                self.dropped_replies.fetch_add(1, SeqCst);
                return Ok(());
            }
            self.travel().await;
            if length == 0 {
                return Ok(());
            }
            to.write_all(&buffer[..length]).await?;
        }
    }

    fn dooms(&self, request: &[u8]) -> bool {
        let (marker, times) = &mut *self.doomed.lock();
        let hit = *times > 0 && contains(request, marker);
        *times -= u32::from(hit);
        hit
    }

    async fn travel(&self) {
        let passable = |link: &Link| matches!(link, Link::Open | Link::Slow(_));
        let link = self.link.subscribe().wait_for(passable).await.map(|link| *link);
        if let Ok(Link::Slow(delay)) = link {
            tokio::time::sleep(delay).await;
        }
    }
}

fn contains(request: &[u8], word: &str) -> bool {
    String::from_utf8_lossy(request).contains(word)
}

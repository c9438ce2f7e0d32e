//! A platform's webhook endpoint, which answers as the test tells it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode, Uri};
use grabd_lab::{Value, eventually};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub const SECRET: &str = "whsec_dGhlIHNlY3JldCBvZiB0aGUgdGVzdHMnIHNpbmtz";

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    pub text: String,
    pub event: Value,
    pub status: Option<u16>,
    pub at: Instant,
}

/// How long an answer to a pool named `stuck…` takes: longer than a pool's turn.
const SLOWLY: Duration = Duration::from_millis(1100);

/// A status, or `None` to leave the caller waiting for good.
type Answer = Box<dyn FnMut(&Value) -> Option<u16> + Send>;

pub struct Receiver {
    pub address: SocketAddr,
    state: Arc<Mutex<(Answer, Vec<Call>)>>,
    /// The `Retry-After` of a 429.
    retry_after: Arc<Mutex<&'static str>>,
    _server: AbortOnDropHandle<()>,
}

impl Receiver {
    pub async fn start() -> Self {
        Self::start_on(([127, 0, 0, 1], 0).into()).await
    }

    pub async fn start_on(address: SocketAddr) -> Self {
        let answer: Answer = Box::new(|_| Some(204));
        let state = Arc::new(Mutex::new((answer, Vec::new())));
        let retry_after = Arc::new(Mutex::new("2"));
        let (shared, wait) = (state.clone(), retry_after.clone());
        let handle = async move |uri: Uri, headers: HeaderMap, text: String| {
            let (event, at) = (serde_json::from_str(&text).unwrap_or_default(), Instant::now());
            let is_slow = text.contains(r#""pool":"stuck"#);
            let status = {
                let (answer, calls) = &mut *shared.lock();
                let status = answer(&event);
                calls.push(Call { path: uri.path().into(), headers, text, event, status, at });
                status
            };
            let Some(status) = status else { return std::future::pending().await };
            if is_slow {
                tokio::time::sleep(SLOWLY).await;
            }
            let header =
                if status == 429 { ("retry-after", *wait.lock()) } else { ("location", "/moved") };
            (StatusCode::from_u16(status).unwrap(), [header])
        };
        let listener = TcpListener::bind(address).await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = axum::serve(listener, axum::Router::new().fallback(handle));
        let server = tokio::spawn(async { server.await.unwrap() });
        Self { address, state, retry_after, _server: AbortOnDropHandle::new(server) }
    }

    /// The config of a sink that calls it.
    pub fn sink(&self, name: &str, more: &str) -> String {
        sink(name, self.address, more)
    }

    pub fn answer(&self, answer: impl FnMut(&Value) -> Option<u16> + Send + 'static) {
        self.state.lock().0 = Box::new(answer);
    }

    pub fn ask_to_wait(&self, retry_after: &'static str) {
        *self.retry_after.lock() = retry_after;
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().1.clone()
    }

    pub async fn called(&self, times: usize) -> Vec<Call> {
        eventually("the receiver is called", async || self.state.lock().1.len() >= times).await;
        self.calls()
    }

    /// The events that it has acknowledged, repeats too.
    pub fn events(&self) -> Vec<Value> {
        let calls = self.calls().into_iter();
        calls.filter(|call| call.status == Some(204)).map(|call| call.event).collect()
    }
}

pub fn sink(name: &str, address: SocketAddr, more: &str) -> String {
    format!(
        "[[sinks]]\nname = '{name}'\ntype = 'webhook'\nurl = 'http://{address}/grabd'\n\
         secret = '{SECRET}'\n{more}\n"
    )
}

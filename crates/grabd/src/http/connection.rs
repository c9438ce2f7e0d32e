//! A client's socket.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::task::task_tracker::TaskTrackerToken;

/// A closing connection discards input until it has been quiet for the first of these, or for the second in all.
const LINGER: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));

/// A socket that counts as open until it closes, even as a WebSocket, and gives up on a client that
/// stops reading.
pub struct Connection {
    stream: TcpStream,
    time_limit: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
    closing: Option<(Pin<Box<Sleep>>, Instant)>,
    gauge: Gauge,
    _open: TaskTrackerToken,
}

impl Connection {
    pub fn new(
        stream: TcpStream,
        time_limit: Duration,
        gauge: Gauge,
        open: TaskTrackerToken,
    ) -> Self {
        // Fails only on a connection that is already gone.
        let _ = stream.set_nodelay(true);
        gauge.inc();
        Self { stream, time_limit, stalled: None, closing: None, gauge, _open: open }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gauge.dec();
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(cx, buf) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        let time_limit = self.time_limit;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(time_limit))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// Closing with input unread resets the connection. A client that sends its whole body before it
    /// reads would then see a broken pipe in place of our refusal.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, closing, .. } = self.get_mut();
        if closing.is_none() {
            ready!(Pin::new(&mut *stream).poll_shutdown(cx))?;
        }
        let (quiet, deadline) =
            closing.get_or_insert_with(|| (Box::pin(sleep(LINGER.0)), Instant::now() + LINGER.1));
        let mut scrap = [0; 8192];
        loop {
            let mut unread = ReadBuf::new(&mut scrap);
            match Pin::new(&mut *stream).poll_read(cx, &mut unread) {
                Poll::Pending => return quiet.as_mut().poll(cx).map(Ok),
                Poll::Ready(Ok(()))
                    if !unread.filled().is_empty() && Instant::now() < *deadline =>
                {
                    quiet.as_mut().reset(Instant::now() + LINGER.0);
                }
                Poll::Ready(_) => return Poll::Ready(Ok(())),
            }
        }
    }
}

//! What a panic does: it stops the process, unless it harms only one client or one delivery.
//!
//! A task that died in silence could leave the writer or a feed stuck for good, while a node that
//! stops is restarted and loses nothing. But a client must not be able to stop a node, so the code
//! that serves one client runs [`contained`].

use std::backtrace::{Backtrace, BacktraceStatus};
use std::cell::Cell;
use std::future::poll_fn;
use std::io::{Write, stderr};
use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind};
use std::pin::Pin;
use std::task::Poll;

/// `EX_SOFTWARE`: an internal error.
const EXIT_STATUS: i32 = 70;

thread_local! {
    /// Whether this thread is running contained code.
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Sets the hook for all of the process's threads and tasks.
pub fn install() {
    std::panic::set_hook(Box::new(|panic| {
        if CONTAINED.get() {
            return report("a request failed with a panic", panic);
        }
        if panic.location().is_some_and(grabd_sinks::is_in_broker_client) {
            return report("a delivery to a broker failed with a panic", panic);
        }
        report("stopping after a panic", panic);
        std::process::exit(EXIT_STATUS);
    }));
}

/// Runs work for one client. A panic in it is logged, and gives `None`.
///
/// The work is pinned by the caller, because a future that is passed by value is stored twice.
pub fn contained<F: Future>(mut work: Pin<&mut F>) -> impl Future<Output = Option<F::Output>> {
    poll_fn(move |cx| {
        let outer = CONTAINED.replace(true);
        let polled = catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)));
        CONTAINED.set(outer);
        polled.map_or(Poll::Ready(None), |polled| polled.map(Some))
    })
}

/// Runs the part of contained work that changes what all clients share. A panic there may leave
/// that half changed, so it stops the process after all.
pub fn uncontained<F: Future>(mut work: Pin<&mut F>) -> impl Future<Output = F::Output> {
    poll_fn(move |cx| {
        let outer = CONTAINED.replace(false);
        let polled = work.as_mut().poll(cx);
        CONTAINED.set(outer);
        polled
    })
}

fn report(outcome: &str, info: &PanicHookInfo) {
    let panic = info.payload_as_str().unwrap_or("no message");
    let at = info.location().map(ToString::to_string).unwrap_or_default();
    let backtrace = Some(Backtrace::capture())
        .filter(|backtrace| backtrace.status() == BacktraceStatus::Captured)
        .map(|backtrace| backtrace.to_string());
    if tracing::enabled!(tracing::Level::ERROR) {
        let thread = std::thread::current();
        tracing::error!(panic, at, thread = thread.name(), backtrace, "{outcome}");
    } else {
        // The log is off, or this command has none.
        let _ = writeln!(stderr(), "{outcome} at {at}: {panic}\n{}", backtrace.unwrap_or_default());
    }
}

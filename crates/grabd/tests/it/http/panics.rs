//! The panic hook. Nothing can make the binary panic, so each test runs itself again as a child
//! process, which has the same hook and a real node, and a fault of the test's own.

use std::pin::pin;
use std::process::Command;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use clap::{Args, FromArgMatches};
use grabd::cli::serve::Node;
use grabd::http::front::Front;
use grabd::http::router::router;
use grabd::http::server;
use grabd::panics::uncontained;
use grabd::settings::Settings;
use grabd_lab::client::Method;
use grabd_lab::wait::TIMEOUT;
use grabd_lab::{Client, Scratch, Value};

const ROLE: &str = "PANIC_TEST_CASE";

/// Runs the current test as a child for one case, and gives its exit code and its log.
fn child(case: &str) -> (Option<i32>, String) {
    let (folder, test) = (Scratch::new("panics"), std::thread::current());
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test.name().unwrap(), "--nocapture"]).current_dir(folder.path());
    let output = command.env_clear().env(ROLE, case).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn logged(log: &str, message: &str) -> Vec<Value> {
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["message"] == message).collect()
}

async fn fault<T>() -> T {
    panic!("the test's fault")
}

/// Starts a node as `main` does, with routes that panic.
async fn faulty_node(log: &str) -> Client {
    grabd::panics::install();
    let arguments = ["grabd", "--listen", "127.0.0.1:0", "--log-format", "json", "--log", log];
    let matches = Settings::augment_args(clap::Command::new("grabd")).get_matches_from(arguments);
    let settings = Settings::from_arg_matches(&matches).unwrap();
    grabd::telemetry::logs::start(&settings.telemetry);
    let node = Node::start(settings).await.unwrap();
    let faults = Router::new()
        .route("/v1/handler", get(fault::<()>))
        .route(
            "/v1/stream",
            get(async || {
                Body::from_stream(futures_util::stream::once(fault::<std::io::Result<String>>()))
            }),
        )
        .route("/v1/shared", get(async || uncontained(pin!(fault::<()>())).await));
    let listener = server::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        server::run(listener, Front::new(node.app.clone(), router().merge(faults))).await;
        drop(node);
    });
    client
}

#[tokio::test]
async fn a_panic_in_any_task_or_thread_stops_the_process_with_its_message() {
    let Ok(case) = std::env::var(ROLE) else {
        for case in ["task", "blocking", "thread", "shared"] {
            let (code, log) = child(case);
            let lines = logged(&log, "stopping after a panic");
            assert_eq!((code, lines.len()), (Some(70), 1), "{case}: {log}");
            assert_eq!(lines[0]["panic"], "the test's fault");
            assert!(lines[0]["at"].as_str().unwrap().contains("panics.rs"));
        }
        let (code, log) = child("no log");
        assert!(code == Some(70) && log.contains("the test's fault"), "{log}");
        return;
    };
    let client = faulty_node(if case == "no log" { "off" } else { "info" }).await;
    // The thread has served a request, even one that panicked, and is no longer contained.
    client.get("/v1/handler").await.refused(500, "internal");
    let blocking = || panic!("the test's fault");
    match case.as_str() {
        "blocking" => drop(tokio::task::spawn_blocking(blocking)),
        "thread" => drop(std::thread::spawn(blocking)),
        "shared" => drop(client.get("/v1/shared").await),
        _ => drop(tokio::spawn(fault::<()>())),
    }
    tokio::time::sleep(TIMEOUT).await;
}

#[tokio::test]
async fn a_panic_in_one_request_is_logged_and_the_node_goes_on() {
    if std::env::var(ROLE).is_err() {
        let (code, log) = child("request");
        let lines = logged(&log, "a request failed with a panic");
        assert_eq!((code, lines.len()), (Some(0), 2), "{log}");
        assert!(lines.iter().all(|line| line["panic"] == "the test's fault"));
        return;
    }
    let client = faulty_node("info").await;
    let reply = client.get("/v1/handler").await;
    assert!(reply.header("x-request-id").is_some() && !reply.text.contains("the test's fault"));
    reply.refused(500, "internal");
    let streaming = async { client.request(Method::GET, "/v1/stream").send().await?.text().await };
    assert!(streaming.await.is_err(), "its connection is closed");
    client.get("/readyz").await.expect(200);
}

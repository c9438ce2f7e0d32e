//! A real `grabd serve` process.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use crate::client::Client;
use crate::process::{Port, Process, Scratch};
use crate::wait::wait_until;

pub const API_KEY: &str = "lab-api-key-0123456789abcdefghijklmnopqrstuv";
pub const JWT_SECRET: &str = "lab-jwt-secret-0123456789abcdefghijklmnopqrs";

/// A worker's JWT with these claims, signed with [`JWT_SECRET`]. `exp` is in an hour unless given.
pub fn token(mut claims: Value) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a time after 1970").as_secs();
    claims.as_object_mut().expect("an object").entry("exp").or_insert((now + 3600).into());
    let signed = [r#"{"alg":"HS256","typ":"JWT"}"#, &claims.to_string()]
        .map(|part| URL_SAFE_NO_PAD.encode(part))
        .join(".");
    let mac = Hmac::<sha2::Sha256>::new_from_slice(JWT_SECRET.as_bytes())
        .expect("any key fits")
        .chain_update(&signed);
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()))
}

/// How to start a node. By default it has SQLite in a new folder, [`API_KEY`] and [`JWT_SECRET`].
#[derive(Clone)]
pub struct Launch {
    binary: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(String, Option<String>)>,
    config: String,
}

impl Launch {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let launch = Self {
            binary: binary.into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            config: String::new(),
        };
        launch.env("GRABD_API_KEY", API_KEY).env("GRABD_JWT_SECRET", JWT_SECRET)
    }

    pub fn binary(self, binary: impl Into<PathBuf>) -> Self {
        Self { binary: binary.into(), ..self }
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(|argument| argument.to_string()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), Some(value.into())));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.variables.push((name.into(), None));
        self
    }

    /// Adds lines to the file given as `--config`.
    pub fn config(mut self, toml: &str) -> Self {
        self.config = format!("{}{toml}\n", self.config);
        self
    }

    fn spawn(&self) -> Node {
        let (folder, port) = (Scratch::new("node"), Port::free());
        let mut command = Command::new(std::path::absolute(&self.binary).expect("a path"));
        // The default data folder is relative, so it lands in this one.
        command.current_dir(folder.path()).args(["serve", "--listen", &port.address().to_string()]);
        if !self.config.is_empty() {
            command.args(["--config", &folder.write("grabd.toml", &self.config)]);
        }
        command.args(&self.arguments);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GRABD_"))
        {
            command.env_remove(name);
        }
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let anonymous = Client::new(&format!("http://{}", port.address()));
        Node { process: Process::spawn(command, folder.file("log")), anonymous, port, folder }
    }

    pub fn start(&self) -> Node {
        let mut node = self.spawn();
        node.wait_until_listening();
        node
    }

    /// For a node that must refuse to start: gives what it printed.
    pub fn start_failing(&self) -> String {
        let mut node = self.spawn();
        wait_until("the node gives up", || {
            assert!(!node.log().contains(LISTENING), "the node started");
            !node.is_running()
        });
        node.log()
    }
}

const LISTENING: &str = "listening on http://";

/// A running node. It keeps its address and data through a restart.
pub struct Node {
    process: Process,
    anonymous: Client,
    port: Port,
    folder: Scratch,
}

impl Node {
    fn wait_until_listening(&mut self) {
        self.process.wait_for("the node listens", |process| process.log().contains(LISTENING));
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// Its working folder, which holds `grabd-data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A caller with no credentials.
    pub fn anonymous(&self) -> Client {
        self.anonymous.clone()
    }

    /// A caller with the API key.
    pub fn platform(&self) -> Client {
        self.anonymous.bearer(API_KEY)
    }

    /// A caller with a worker's JWT: `node.worker(json!({"sub": "w1", "pools": ["city"]}))`.
    pub fn worker(&self, claims: Value) -> Client {
        self.anonymous.bearer(&token(claims))
    }

    /// The value of one series, or 0 if it has not appeared.
    pub async fn metric(&self, series: &str) -> f64 {
        let text = self.platform().get("/metrics").await.text;
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0.0)
    }

    /// What it has printed, to either stream, since it was last started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn is_running(&mut self) -> bool {
        self.process.is_running()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn terminate(&mut self) -> ExitStatus {
        self.process.terminate()
    }

    pub fn freeze(&self) {
        self.process.freeze();
    }

    pub fn thaw(&self) {
        self.process.thaw();
    }

    /// Kills it if it runs, and starts it again. Callers made before this hold dead connections.
    pub fn restart(&mut self) {
        self.process.restart();
        self.anonymous = Client::new(&self.url());
        self.wait_until_listening();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the end of the log of {}\n{}",
                self.url(),
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}

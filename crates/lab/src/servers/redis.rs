use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use redis::{AsyncConnectionConfig, FromRedisValue, RedisResult};
use tokio::runtime::Builder;

use super::Certificates;
use crate::process::{Port, Process, Scratch, find_program};
use crate::wait::wait_until;

/// One Redis or Valkey server. It saves nothing by itself, so a restart empties it.
pub struct Redis {
    process: Process,
    port: Port,
    tls_port: Option<Port>,
    _folder: Scratch,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With more lines of `redis.conf`.
    pub fn start_with(settings: &str) -> Self {
        let defaults = "save \"\"\nrepl-diskless-sync-delay 0\nrepl-diskless-load swapdb";
        Self::launch(&format!("{defaults}\n{settings}"), &[])
    }

    /// A server whose [`url`](Self::url) is `rediss://`.
    pub fn start_tls(certificates: &Certificates) -> Self {
        let port = Port::free();
        let (number, certificate, key) =
            (port.number(), certificates.certificate(), certificates.key());
        let settings = format!(
            "tls-port {number}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no"
        );
        Self { tls_port: Some(port), ..Self::start_with(&settings) }
    }

    pub(super) fn launch(settings: &str, arguments: &[&str]) -> Self {
        let (folder, port) = (Scratch::new("redis"), Port::free());
        let file = folder
            .write("redis.conf", format!("bind 127.0.0.1\nport {}\n{settings}\n", port.number()));
        let mut command = Command::new(find_program(&["valkey-server", "redis-server"]));
        command.current_dir(folder.path()).arg(file).args(arguments);
        let process = Process::spawn(command, folder.file("log"));
        let mut server = Self { process, port, tls_port: None, _folder: folder };
        server.wait_until_ready();
        server
    }

    fn wait_until_ready(&mut self) {
        wait_until("Redis answers", || {
            assert!(self.process.is_running(), "Redis ended:\n{}", self.process.log());
            // A server that asks for a password is ready too.
            self.try_query::<String>(&["PING"])
                .map_or_else(|error| error.code() == Some("NOAUTH"), |_| true)
        });
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        match &self.tls_port {
            Some(port) => format!("rediss://{}", port.address()),
            None => format!("redis://{}", self.address()),
        }
    }

    /// Sends one command, for its effect.
    pub fn command(&self, words: &[&str]) {
        self.query(words)
    }

    pub fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_query(words).unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    pub fn try_query<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let time_limit = Some(Duration::from_secs(20));
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(time_limit)
            .set_response_timeout(time_limit);
        let client = redis::Client::open(format!("redis://{}", self.address()))?;
        // A blocking read with a timeout fails when another thread's child ends, so this one is
        // asynchronous. It has a thread of its own because the caller may be inside a runtime.
        let query = async {
            let mut connection =
                client.get_multiplexed_async_connection_with_config(&config).await?;
            redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await
        };
        let runtime = || Builder::new_current_thread().enable_all().build();
        let reply = std::thread::scope(|scope| scope.spawn(|| runtime()?.block_on(query)).join());
        Ok(T::from_redis_value(reply.expect("run a query")?)?)
    }

    /// The name of one of a pool's keys, once the only deployment on this server has written any.
    pub fn key(&self, pool: &str, name: &str) -> String {
        let tag = format!(":{{{pool}}}:");
        wait_until("the pool is in Redis", || {
            let keys: Vec<String> = self.query(&["KEYS", &format!("grabd:?*{tag}*")]);
            Some(format!("{}{tag}{name}", keys.first()?.split_once(&tag)?.0))
        })
    }

    /// One field of `INFO`, if the server answers and has it.
    pub fn info(&self, field: &str) -> Option<String> {
        let info: String = self.try_query(&["INFO", "everything"]).ok()?;
        info.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }

    pub fn is_primary(&self) -> bool {
        self.info("role").as_deref() == Some("master")
    }

    /// Makes this a replica of `primary`, and waits until it has caught up.
    pub fn follow(&self, primary: &Self) {
        self.command(&["REPLICAOF", "127.0.0.1", &primary.address().port().to_string()]);
        self.wait_until_following();
    }

    pub(super) fn wait_until_following(&self) {
        wait_until("the replica is in step", || {
            self.info("master_link_status").as_deref() == Some("up")
        });
    }

    /// Freezes this replica and cuts its link, so that it misses what `primary` does from now on.
    pub fn fall_behind(&self, primary: &Self) {
        self.freeze();
        primary.command(&["CLIENT", "KILL", "TYPE", "replica"]);
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn freeze(&self) {
        self.process.freeze();
    }

    pub fn thaw(&self) {
        self.process.thaw();
    }

    /// Kills it if it runs, and starts it on the same port.
    pub fn restart(&mut self) {
        self.process.restart();
        self.wait_until_ready();
    }
}

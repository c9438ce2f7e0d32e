//! Reads a Redis URL. No error quotes it, since it may hold a password.

use percent_encoding::percent_decode_str;
use redis::io::tcp::TcpSettings;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};
use url::Url;

use crate::{Error, Result, Scope};

pub(crate) type Address = (String, u16);

pub(crate) fn show((host, port): &Address) -> String {
    format!("{host}:{port}")
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    Single,
    Sentinel { name: String, password: Option<String> },
    Cluster,
}

pub(crate) struct Target {
    pub topology: Topology,
    /// The server, the sentinels, or some of the cluster's nodes.
    pub seeds: Vec<Address>,
    pub tls: bool,
    pub login: RedisConnectionInfo,
}

fn bad(why: impl std::fmt::Display) -> Error {
    Error::new(Scope::All, format!("the Redis URL is not usable: {why}"))
}

impl Target {
    pub fn parse(text: &str) -> Result<Self> {
        let schemes =
            || bad("it must begin with redis://, rediss://, redis+sentinel:// or redis+cluster://");
        let (scheme, rest) = text.trim().split_once("://").ok_or_else(schemes)?;
        let (protocol, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        // A URL may name one host, so the list is taken out before the rest is parsed.
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (hosts, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let url = Url::parse(&format!("redis://host{tail}")).map_err(bad)?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut path = url.path().split('/').filter(|part| !part.is_empty());

        let (topology, port) = match (protocol, kind) {
            ("redis" | "rediss", "") if hosts.contains(',') => {
                return Err(bad("several hosts need redis+sentinel:// or redis+cluster://"));
            }
            ("redis" | "rediss", "") => (Topology::Single, 6379),
            ("redis" | "rediss", "cluster") => (Topology::Cluster, 6379),
            ("redis" | "rediss", "sentinel") => {
                let name =
                    decode(path.next().ok_or_else(|| bad("it must end with the master's name"))?);
                let password = url.query_pairs().find(|pair| pair.0 == "sentinel_password");
                (
                    Topology::Sentinel { name, password: password.map(|pair| pair.1.into_owned()) },
                    26379,
                )
            }
            _ => return Err(schemes()),
        };
        let seed = |host: &str| {
            let url = Url::parse(&format!("redis://{}", host.trim())).map_err(bad)?;
            let host = url.host_str().ok_or_else(|| bad("it names no host"))?;
            Ok((host.trim_matches(['[', ']']).to_owned(), url.port().unwrap_or(port)))
        };
        let db = path
            .next()
            .map_or(Ok(0), str::parse)
            .map_err(|_| bad("its database is not a number"))?;
        let mut settings = RedisConnectionInfo::default().set_db(db).set_skip_set_lib_name();
        // A lone word before the @ is the password, as redis-cli takes it.
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        if !user.is_empty() {
            settings = settings.set_username(decode(user));
        }
        if !password.is_empty() {
            settings = settings.set_password(decode(password));
        }
        let seeds = hosts.split(',').map(seed).collect::<Result<_>>()?;
        Ok(Self { topology, seeds, tls: protocol == "rediss", login: settings })
    }

    pub fn server(&self, address: &Address) -> redis::RedisResult<ConnectionInfo> {
        self.connection(address, self.login.clone())
    }

    pub fn connection(
        &self,
        address: &Address,
        login: RedisConnectionInfo,
    ) -> redis::RedisResult<ConnectionInfo> {
        let (host, port) = address.clone();
        let address = if self.tls {
            ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
        } else {
            ConnectionAddr::Tcp(host, port)
        };
        let tcp = TcpSettings::default().set_nodelay(true);
        Ok(address.into_connection_info()?.set_redis_settings(login).set_tcp_settings(tcp))
    }

    pub fn describe(&self) -> String {
        let seeds: Vec<_> = self.seeds.iter().map(show).collect();
        let kind = match self.topology {
            Topology::Single => "Redis",
            Topology::Sentinel { .. } => "Redis Sentinel",
            Topology::Cluster => "Redis Cluster",
        };
        format!("{kind} at {}", seeds.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_its_servers_and_login() {
        let single = Target::parse("rediss://app:p%40ss/#@[::1]/2\n").unwrap();
        assert_eq!((single.tls, &single.seeds[..]), (true, &[("::1".to_owned(), 6379)][..]));
        let login = &single.login;
        assert_eq!(
            (login.username(), login.password(), login.db()),
            (Some("app"), Some("p@ss/#"), 2)
        );

        let sentinel =
            Target::parse("redis+sentinel://pw@a,b:7/main/3?sentinel_password=s").unwrap();
        assert_eq!(
            sentinel.topology,
            Topology::Sentinel { name: "main".into(), password: Some("s".into()) }
        );
        assert_eq!((sentinel.login.password(), sentinel.login.db()), (Some("pw"), 3));
        assert_eq!(sentinel.describe(), "Redis Sentinel at a:26379,b:7");
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for url in [
            "h:6379",
            "http://:secret@h",
            "redis://:secret@a,b",
            "redis+sentinel://:secret@a",
            "redis://:secret@h:x",
        ] {
            let message = Target::parse(url).err().unwrap().message;
            assert!(message.contains("not usable") && !message.contains("secret"), "{message}");
        }
    }
}

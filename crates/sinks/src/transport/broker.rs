//! What the brokers' transports have in common: addresses, credentials and keys.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;

use crate::message::Message;

/// What is kept in order by being sent to one partition or queue.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Key {
    #[default]
    Order,
    Pool,
}

impl Key {
    pub(super) fn of(self, message: &Message) -> String {
        match (self, &message.order) {
            (Self::Order, Some(order)) => format!("{}/{}", message.pool, order.id),
            _ => message.pool.to_string(),
        }
    }

    /// The messages of each partition that gets any, still in order.
    pub(super) fn spread(
        self,
        messages: &[Message],
        partitions: NonZeroUsize,
    ) -> BTreeMap<usize, Vec<&Message>> {
        let mut spread = BTreeMap::<_, Vec<_>>::new();
        for message in messages {
            let hash = murmur2(self.of(message).as_bytes()) & 0x7fff_ffff;
            spread.entry(hash as usize % partitions).or_default().push(message);
        }
        spread
    }
}

/// The hash by which Kafka's Java producer picks a partition, so that topics can be joined by key.
fn murmur2(bytes: &[u8]) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, rest) = bytes.as_chunks();
    let mut hash = 0x9747_b28c_u32 ^ bytes.len() as u32;
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash = hash.wrapping_mul(M) ^ (word ^ (word >> 24)).wrapping_mul(M);
    }
    if !rest.is_empty() {
        let tail = rest.iter().rev().fold(0, |tail, &byte| (tail << 8) | u32::from(byte));
        hash = (hash ^ tail).wrapping_mul(M);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(M);
    hash ^ (hash >> 15)
}

/// Splits messages into requests that fit under the brokers' default limits: Kafka's is 1 MiB.
pub(super) fn requests<'a>(messages: &'a [&'a Message]) -> Vec<&'a [&'a Message]> {
    const MOST_BYTES: usize = 900_000;
    const KEY_AND_HEADERS: usize = 800;
    let (mut requests, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (index, message) in messages.iter().enumerate() {
        let size = message.body.len() + KEY_AND_HEADERS;
        if bytes + size > MOST_BYTES && index > start {
            requests.push(&messages[start..index]);
            (start, bytes) = (index, 0);
        }
        bytes += size;
    }
    requests.extend(Some(&messages[start..]).filter(|rest| !rest.is_empty()));
    requests
}

/// The `host:port` pairs of `url`. The scheme may be left out, as each broker's own clients do.
pub(super) fn servers(url: &str, scheme: &str, default_port: u16) -> Result<Vec<String>, String> {
    let scheme = format!("{scheme}://");
    let list = url.trim().trim_start_matches(&scheme).trim_end_matches('/');
    let server = |text: &str| {
        let url = url::Url::parse(&format!("tcp://{text}")).ok()?;
        let is_bare = !text.contains(['/', '@', '?', '#']);
        is_bare.then_some(format!("{}:{}", url.host()?, url.port().unwrap_or(default_port)))
    };
    let texts = list.split([',', ';']).map(str::trim).filter(|text| !text.is_empty());
    texts.map(server).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).ok_or_else(|| {
        format!(
            "`url` must be like {scheme}host:{default_port},host:{default_port}; \
             `tls`, `username` and `password` are keys of their own"
        )
    })
}

/// A user and its password, if both are given.
pub(super) fn credentials(
    username: Option<String>,
    password: Option<String>,
) -> Result<Option<(String, String)>, String> {
    match (username, password) {
        (Some(username), Some(password)) => Ok(Some((username, password))),
        (None, None) => Ok(None),
        _ => Err("`username` and `password` go together".into()),
    }
}

/// Checks a topic's name. Beside ASCII letters and digits, it may have the `others`.
pub(super) fn topic(topic: String, others: &str, most_bytes: usize) -> Result<String, String> {
    let fits = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
    if topic.is_empty() || topic.len() > most_bytes || !topic.chars().all(fits) {
        return Err(format!(
            "`topic` must be 1 to {most_bytes} ASCII letters, digits and {others}"
        ));
    }
    Ok(topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_read_as_each_brokers_users_write_them() {
        let read = |url: &str| servers(url, "kafka", 9092).ok().map(|all| all.join(" "));
        for good in ["kafka://a:9092,b:1/", "a, b:1", "a:9092;b:1;"] {
            assert_eq!(read(good).unwrap(), "a:9092 b:1");
        }
        assert_eq!(read("[::1]:2").unwrap(), "[::1]:2");
        for bad in ["", "kafka://", "SASL_SSL://a:1", "me:secret@a:1", "a:1/topic", "a:70000"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}

//! RocketMQ: asks a name server for the topic's queues, and sends each its messages as a batch.

mod idle;
mod remoting;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::BufMut;
use serde::Deserialize;
use tokio::time::timeout;

use self::idle::Idle;
use self::remoting::{Access, Connection};
use super::broker::{self, Key};
use super::{Failure, Transport, tls};
use crate::config::Entry;
use crate::message::Message;

const GET_ROUTE: u16 = 105;
const SEND_BATCH: u16 = 320;
const SUCCESS: i32 = 0;
const MESSAGE_ILLEGAL: i32 = 13;
const NO_TOPIC: i32 = 17;
const WRITABLE: u32 = 2;
const MASTER: &str = "0";
const MOST_QUEUES: u32 = 4096;
/// As often as Apache's clients ask for the route again.
const LIFETIME: Duration = Duration::from_secs(30);
/// A silent name server must leave time for the next.
const NAME_SERVER_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct RocketMq {
    name_servers: Vec<String>,
    access: Access,
    topic: String,
    key: Key,
    idle: Idle<Link>,
}

struct Link {
    /// In the same order on every node, so that a key always finds the same one.
    queues: Vec<Queue>,
    /// By address.
    brokers: BTreeMap<String, Connection>,
}

#[derive(Debug, PartialEq)]
struct Queue {
    broker: String,
    /// `None` while the broker has no master. Its keys then wait, and keep their order.
    address: Option<String>,
    id: u32,
}

impl RocketMq {
    pub fn new(entry: &mut Entry) -> Result<Self, String> {
        Ok(Self {
            name_servers: broker::servers(entry, 9876)?,
            access: Access { tls: tls::if_asked(entry)?, keys: broker::credentials(entry)? },
            topic: broker::topic(entry, "_-%|", 127)?,
            key: entry.key.take().unwrap_or_default(),
            idle: Idle::new(LIFETIME),
        })
    }

    async fn find_queues(&self) -> Result<Link, Failure> {
        let mut failure = Failure::down("no name server answered");
        for address in &self.name_servers {
            match timeout(NAME_SERVER_TIMEOUT, self.ask_route(address)).await {
                Ok(Ok(queues)) => return Ok(Link { queues, brokers: BTreeMap::new() }),
                Ok(Err(why)) => failure = why,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    async fn ask_route(&self, address: &str) -> Result<Vec<Queue>, Failure> {
        let mut server = Connection::open(address, &self.access).await?;
        let reply = server.call(GET_ROUTE, [("topic", self.topic.as_str())], &[]).await?;
        match reply.code {
            SUCCESS => queues(&reply.body),
            NO_TOPIC => Err(Failure::down(format!("no broker has topic {}", self.topic))),
            _ => Err(Failure::down(reply.complaint())),
        }
    }

    async fn produce(&self, link: &mut Link, messages: &[Message]) -> Result<(), Failure> {
        for (queue, messages) in
            link.queues.iter().zip(self.key.spread(messages, link.queues.len()))
        {
            for request in broker::requests(&messages) {
                let no_master = || Failure::down(format!("broker {} has no master", queue.broker));
                let address = queue.address.as_ref().ok_or_else(no_master)?;
                let broker = match link.brokers.entry(address.clone()) {
                    Slot::Occupied(slot) => slot.into_mut(),
                    Slot::Vacant(slot) => {
                        slot.insert(Connection::open(address, &self.access).await?)
                    }
                };
                self.send_batch(broker, queue, request).await?;
            }
        }
        Ok(())
    }

    async fn send_batch(
        &self,
        broker: &mut Connection,
        queue: &Queue,
        messages: &[&Message],
    ) -> Result<(), Failure> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string();
        let queue_id = queue.id.to_string();
        // The letters are those of SendMessageRequestHeaderV2.
        let fields: [(&str, &str); _] = [
            ("a", "grabd"), // the producer's group
            ("b", &self.topic),
            ("c", "TBW102"), // the template of a new topic
            ("d", "4"),      // and its queues
            ("e", &queue_id),
            ("f", "0"), // system flags
            ("g", &now),
            ("h", "0"),            // the user's flags
            ("i", "WAIT\x01true"), // answer once it is stored as the broker is set to
            ("m", "true"),         // a batch
            ("n", &queue.broker),
        ];
        let mut body = Vec::new();
        for message in messages {
            let properties = self.properties(message);
            body.put_u32((22 + message.body.len() + properties.len()) as u32);
            // A magic number, a checksum and flags, which the broker fills in.
            body.put_bytes(0, 12);
            body.put_u32(message.body.len() as u32);
            body.put_slice(&message.body);
            body.put_u16(properties.len() as u16);
            body.put_slice(properties.as_bytes());
        }
        let reply = broker.call(SEND_BATCH, fields, &body).await?;
        match reply.code {
            SUCCESS => Ok(()),
            MESSAGE_ILLEGAL => Err(Failure::refused(reply.complaint())),
            // Among them "stored, but not flushed or replicated in time", which is not enough.
            _ => Err(Failure::down(reply.complaint())),
        }
    }

    /// The separators are control characters, which no id or trace has.
    fn properties(&self, message: &Message) -> String {
        // A space separates keys, so an order's id that has one is not a key.
        let keys = match &message.order {
            Some(order) if !order.id.as_str().contains(' ') => {
                format!("{} {}", message.id, order.id)
            }
            _ => message.id.clone(),
        };
        // Consumers know it as the message's id, and expect 32 hex digits.
        let unique = format!("{:0>32}", message.id.trim_start_matches("evt_").to_uppercase());
        let key = self.key.of(message);
        let own = [
            ("KEYS", keys.as_str()),
            ("TAGS", message.kind.as_str()),
            ("UNIQ_KEY", &unique),
            ("__SHARDINGKEY", &key),
        ];
        let all = own.into_iter().chain(message.headers());
        all.flat_map(|(name, value)| [name, "\x01", value, "\x02"]).collect()
    }
}

#[async_trait]
impl Transport for RocketMq {
    async fn send(&self, messages: &[Message]) -> Result<(), Failure> {
        let mut link = self.idle.take_or(self.find_queues()).await?;
        let outcome = self.produce(&mut link.0, messages).await;
        self.idle.settle(link, outcome)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Route {
    broker_datas: Vec<BrokerData>,
    queue_datas: Vec<QueueData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerData {
    broker_name: String,
    broker_addrs: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueData {
    broker_name: String,
    perm: u32,
    write_queue_nums: u32,
}

fn queues(route: &[u8]) -> Result<Vec<Queue>, Failure> {
    let mut route: Route = serde_json::from_str(&quote_keys(&String::from_utf8_lossy(route)))
        .map_err(|why| Failure::caused_by("the topic's route is unreadable", &why))?;
    route.queue_datas.sort_by(|a, b| a.broker_name.cmp(&b.broker_name));
    let mut queues = Vec::new();
    for data in route.queue_datas.iter().filter(|data| data.perm & WRITABLE != 0) {
        let broker = route.broker_datas.iter().find(|it| it.broker_name == data.broker_name);
        let address = broker.and_then(|broker| broker.broker_addrs.get(MASTER));
        let queue = |id| Queue { broker: data.broker_name.clone(), address: address.cloned(), id };
        queues.extend((0..data.write_queue_nums.min(MOST_QUEUES)).map(queue));
    }
    if queues.is_empty() {
        return Err(Failure::down("the topic has no queue that can be written"));
    }
    Ok(queues)
}

/// Name servers write a broker's addresses as `{0:"host:port"}`, which is not JSON.
fn quote_keys(route: &str) -> String {
    let quote = |piece: &str| match piece.split_once(':') {
        Some((key, rest)) if key.parse::<u64>().is_ok() => format!("\"{key}\":{rest}"),
        _ => piece.into(),
    };
    route.split_inclusive(['{', ',']).map(quote).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_gives_the_writable_queues_by_broker_name() {
        let route = br#"{"brokerDatas":[
            {"brokerAddrs":{0:"b:1",1:"b:2"},"brokerName":"b"},
            {"brokerAddrs":{"1":"a:2"},"brokerName":"a"},
            {"brokerAddrs":{0:"c:1"},"brokerName":"c"}],"queueDatas":[
            {"brokerName":"c","perm":4,"writeQueueNums":8},
            {"brokerName":"b","perm":6,"writeQueueNums":2},
            {"brokerName":"a","perm":6,"writeQueueNums":1}]}"#;
        let queue = |broker: &str, address: Option<&str>, id| Queue {
            broker: broker.into(),
            address: address.map(Into::into),
            id,
        };
        let expected =
            [queue("a", None, 0), queue("b", Some("b:1"), 0), queue("b", Some("b:1"), 1)];
        assert_eq!(queues(route).unwrap(), expected);
    }
}

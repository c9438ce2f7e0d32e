//! A topic's route: a name server's answer to which queues the topic has, and on which brokers.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use crate::failure::Failure;

const WRITABLE: u32 = 2;
const MASTER: &str = "0";
/// The queues of one broker that are used.
const QUEUES_PER_BROKER: u32 = 4096;
/// The queues of all brokers, past which a route is refused, since each takes memory.
const MOST_QUEUES: usize = 16_384;

#[derive(Debug, PartialEq)]
pub(super) struct Queue {
    pub broker: Arc<str>,
    /// The address of the broker's master. While it has none, its keys wait, and keep their order.
    pub address: Option<Arc<str>>,
    pub id: u32,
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
    broker_name: Arc<str>,
    broker_addrs: BTreeMap<String, Arc<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueData {
    broker_name: Arc<str>,
    perm: u32,
    write_queue_nums: u32,
}

/// The queues that can be written, in the same order on every node, so that a key always finds the
/// same one.
pub(super) fn queues(route: &[u8]) -> Result<Vec<Queue>, Failure> {
    let mut route: Route = serde_json::from_str(&quote_keys(&String::from_utf8_lossy(route)))
        .map_err(|why| Failure::caused_by("the topic's route is unreadable", &why))?;
    route.queue_datas.sort_by(|a, b| a.broker_name.cmp(&b.broker_name));
    let mut queues = Vec::new();
    for data in route.queue_datas.iter().filter(|data| data.perm & WRITABLE != 0) {
        let broker = route.broker_datas.iter().find(|it| it.broker_name == data.broker_name);
        let address = broker.and_then(|broker| broker.broker_addrs.get(MASTER));
        let queue = |id| Queue { broker: data.broker_name.clone(), address: address.cloned(), id };
        queues.extend((0..data.write_queue_nums.min(QUEUES_PER_BROKER)).map(queue));
        if queues.len() > MOST_QUEUES {
            return Err(Failure::down(format!("the topic has more than {MOST_QUEUES} queues")));
        }
    }
    Ok(queues)
}

/// Makes a route JSON. Name servers write a broker's addresses as `{0:"host:port"}`.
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

    #[test]
    fn a_route_with_too_many_queues_is_refused() {
        let broker = r#"{"brokerName":"a","perm":6,"writeQueueNums":4294967295}"#;
        let count = |brokers| {
            let all = vec![broker; brokers].join(",");
            let route = format!(r#"{{"brokerDatas":[],"queueDatas":[{all}]}}"#);
            queues(route.as_bytes()).ok().map(|queues| queues.len())
        };
        assert_eq!([0, 1, 5].map(count), [Some(0), Some(4096), None]);
    }
}

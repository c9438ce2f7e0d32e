//! Bots that race for deliveries, each with its own token. They hear of orders from the event log,
//! as they would from a platform's push, so they race for an operator's orders too.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::score::Score;

pub const POOL: &str = "campus";
pub const YOU: &str = "you";
pub const FASTEST: &str = "bot-flash";
const SLOWER_BOTS: usize = 16;

/// The fastest bot ignores an order that pays less, and the others take their time over it.
const GOOD_FEE: u64 = 6;
const FASTEST_MS: Range<u64> = 20..60;
/// Slow enough for a person to beat, and quick enough for a draw of three seconds.
const KEEN_MS: Range<u64> = 1800..2900;
const RELUCTANT_MS: Range<u64> = 9000..20_000;
const DELIVERY_MS: Range<u64> = 5000..8000;
/// Past this many, a bot misses its turn. A claim that it never completes lapses.
const MOST_ERRANDS: usize = 1000;

struct Bot {
    id: String,
    token: String,
}

/// A request that a bot will make after a while.
struct Errand<'a> {
    bot: &'a Bot,
    after_ms: Range<u64>,
    path: String,
    body: Value,
}

pub async fn open(api: &Api) -> Result<()> {
    let may = ["grab", "release", "complete"];
    api.put(POOL, json!({"max_active": 3, "hold_ms": 60_000, "worker_may": may})).await
}

pub async fn race(api: &Api) -> Result<()> {
    let ids = (1..=SLOWER_BOTS).map(|number| format!("bot-{number:02}")).chain([FASTEST.into()]);
    let bots: Vec<_> =
        ids.map(|id| Ok(Bot { token: api.token(&id, POOL)?, id })).collect::<Result<_>>()?;
    let (mut errands, mut score) = (FuturesUnordered::new(), Score::default());
    let read = async |after: u64| {
        let path = format!("{POOL}/events?after={after}&wait_ms=30000");
        let page = api.call(&api.key, Method::GET, &path, Value::Null).await?;
        anyhow::Ok((after, page))
    };
    let mut reading = Box::pin(read(0));
    loop {
        tokio::select! {
            Some(()) = errands.next() => {}
            read_so_far = &mut reading => {
                let (mut after, page) = read_so_far?;
                for event in page["items"].as_array().into_iter().flatten() {
                    after = event["seq"].as_u64().unwrap_or(after);
                    score.count(event);
                    let room = MOST_ERRANDS - errands.len();
                    errands.extend(react(&bots, event).into_iter().take(room).map(|errand| errand.run(api)));
                }
                reading.set(read(after));
            }
        }
    }
}

fn react<'a>(bots: &'a [Bot], event: &Value) -> Vec<Errand<'a>> {
    let (order, claim) = (&event["order"], &event["claim"]);
    match event["type"].as_str().unwrap_or_default() {
        "order.published" | "claim.released" | "claim.revoked" | "claim.lapsed"
            if order["status"] == "open" =>
        {
            bots.iter().filter_map(|bot| grab(bot, order)).collect()
        }
        "claim.confirmed" => bots
            .iter()
            .filter(|bot| claim["worker"] == bot.id)
            .map(|bot| deliver(bot, claim))
            .collect(),
        _ => Vec::new(),
    }
}

fn grab<'a>(bot: &'a Bot, order: &Value) -> Option<Errand<'a>> {
    let pays = order["data"]["fee"].as_u64().is_none_or(|fee| fee >= GOOD_FEE);
    let after_ms = match (bot.id == FASTEST, pays) {
        (true, true) => FASTEST_MS,
        (true, false) => return None,
        (false, _) if fastrand::bool() => return None,
        (false, true) => KEEN_MS,
        (false, false) => RELUCTANT_MS,
    };
    let id = utf8_percent_encode(order["id"].as_str()?, NON_ALPHANUMERIC);
    let body = json!({"location": super::orders::somewhere()});
    Some(Errand { bot, after_ms, path: format!("{POOL}/orders/{id}/grab"), body })
}

fn deliver<'a>(bot: &'a Bot, claim: &Value) -> Errand<'a> {
    let (action, body) = match fastrand::u8(..12) {
        0 => ("release", json!({"reason": "flat tyre"})),
        _ => ("complete", Value::Null),
    };
    let path = format!("{POOL}/claims/{}/{action}", claim["id"].as_str().unwrap_or_default());
    Errand { bot, after_ms: DELIVERY_MS, path, body }
}

impl Errand<'_> {
    async fn run(self, api: &Api) {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(self.after_ms))).await;
        api.attempt(&self.bot.token, &self.path, self.body).await;
    }
}

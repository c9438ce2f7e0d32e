//! One flash sale after another, with far more buyers than stock. The platform grabs for each buyer.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::api::Api;

pub const POOL: &str = "flash-sale";
/// A crowd comes in this many ticks, each thinner than the last.
const TICKS: u32 = 60;
const TICK: Duration = Duration::from_millis(200);
/// More at once than one worker's rate allows.
const SCRIPTED_GRABS: usize = 60;

pub async fn open(api: &Api) -> Result<()> {
    api.put(POOL, json!({"hold_ms": 60_000})).await
}

pub async fn run(api: &Api) -> Result<()> {
    for number in 1_u64.. {
        let order = format!("{POOL}/orders/sale-{number}");
        let stock =
            json!({"slots": 10 * fastrand::u32(2..=5), "data": {"title": "Concert tickets"}});
        if let Err(error) = api.put(&order, stock).await {
            tracing::warn!(%error, "a sale was not published");
        }
        let (crowd, first) = (fastrand::u32(12..=30), fastrand::u32(..9000));
        let mut buyers = (first..).map(|buyer| format!("buyer-{buyer}"));
        for tick in 0..TICKS {
            let arrivals = buyers.by_ref().take((crowd * 10 / (10 + tick)) as usize);
            let scripted = if tick == 10 { SCRIPTED_GRABS } else { 0 };
            let arrivals = arrivals.chain(std::iter::repeat_n("scalper".into(), scripted));
            let buying = join_all(arrivals.map(|buyer| buy(api, &order, buyer)));
            tokio::join!(buying, tokio::time::sleep(TICK));
        }
    }
    Ok(())
}

async fn buy(api: &Api, order: &str, buyer: String) -> Option<Value> {
    let claim = api.attempt(&api.key, &format!("{order}/grab"), json!({"worker": buyer})).await?;
    let paid = format!("{POOL}/claims/{}/complete", claim["id"].as_str()?);
    api.attempt(&api.key, &paid, Value::Null).await
}

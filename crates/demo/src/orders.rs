//! The campus's stream of deliveries.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde_json::{Value, json};

use super::api::Api;
use super::campus::POOL;

pub const CENTRE: (f64, f64) = (31.2304, 121.4737);
const EVERY: Duration = Duration::from_millis(1500);
const LIFE: Duration = Duration::from_secs(45);

const GOODS: [[&str; 2]; 8] = [
    ["Two bubble teas", "两杯奶茶"],
    ["Beef noodles", "一碗牛肉面"],
    ["Parcel pickup", "代取快递"],
    ["Thesis printout", "打印论文"],
    ["Iced coffee", "一杯冰咖啡"],
    ["Birthday cake", "生日蛋糕"],
    ["Library returns", "代还图书"],
    ["Dumplings for three", "三份饺子"],
];
const PLACES: [[&str; 2]; 6] = [
    ["To the library", "送到图书馆"],
    ["To dorm 7", "送到 7 号宿舍楼"],
    ["To the physics lab", "送到物理实验楼"],
    ["To the north gate", "送到北门"],
    ["To the gym", "送到体育馆"],
    ["To lecture hall 2", "送到第二教学楼"],
];

pub async fn publish(api: &Api) -> Result<()> {
    for id in 1001_u64.. {
        // An operator may have taken the id. The next will do as well.
        if let Err(error) = api.put(&format!("{POOL}/orders/{id}"), delivery()?).await {
            tracing::warn!(%error, "an order was not published");
        }
        tokio::time::sleep(EVERY).await;
    }
    Ok(())
}

fn delivery() -> Result<Value> {
    let pick = |phrases: &[[&str; 2]]| {
        let [en, zh] = phrases[fastrand::usize(..phrases.len())];
        json!({"en": en, "zh": zh})
    };
    let expires_at = (SystemTime::now() + LIFE).duration_since(UNIX_EPOCH)?.as_millis() as u64;
    Ok(json!({
        "data": {"fee": fastrand::u32(2..=12), "title": pick(&GOODS), "note": pick(&PLACES)},
        "private": {"pickup_code": fastrand::u32(1000..=9999).to_string()},
        "location": somewhere(),
        "expires_at": expires_at,
    }))
}

/// Within about a kilometre of the centre.
pub fn somewhere() -> Value {
    let around =
        |degrees: f64| ((degrees * 1e4).round() + f64::from(fastrand::i32(-90..=90))) / 1e4;
    json!({"lat": around(CENTRE.0), "lng": around(CENTRE.1)})
}

//! Points, as requests give them.

use grabd_core as model;
use grabd_core::declare::Api;

/// A point in a body: `{"lat": 31.23, "lng": 121.47}`.
pub type Location = Api<model::Location>;

/// A point as a query or a flag gives it: `31.23,121.47`.
pub fn point(text: &str) -> Result<model::Location, String> {
    let number = |part: &str| part.trim().parse().ok();
    let point = text
        .split_once(',')
        .and_then(|(lat, lng)| Some(model::Location { lat: number(lat)?, lng: number(lng)? }));
    let point = point.ok_or("must be latitude,longitude, such as 31.23,121.47")?;
    point.validate("").map_err(|invalid| invalid.to_string().trim_start_matches('.').to_owned())?;
    Ok(point)
}

//! Distances, and the Z-order cells that let a plain B-tree serve as a spatial index.

use std::ops::Range;

use crate::Invalid;
use crate::declare::{Declared, declare};

const EARTH_RADIUS_M: f64 = 6_371_008.8;
/// Bits of a cell on each axis: under a metre.
const BITS: u32 = 26;

declare! {
    /// A point in degrees. Use one coordinate system throughout a pool.
    #[derive(Copy)]
    pub struct Location {
        #[api(required, range(-90..=90))]
        pub lat: f64,
        #[api(required, range(-180..=180))]
        pub lng: f64,
    }
}

impl Location {
    pub fn validate(&self, field: &str) -> Result<(), Invalid> {
        self.check_fields(|_| true).map_err(|invalid| invalid.under(".").under(field))
    }

    /// Along a great circle.
    pub fn distance_m(&self, other: &Self) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let parallels = self.lat.to_radians().cos() * other.lat.to_radians().cos();
        let h = haversine(other.lat - self.lat) + parallels * haversine(other.lng - self.lng);
        2.0 * EARTH_RADIUS_M * h.sqrt().min(1.0).asin()
    }

    pub fn cell(&self) -> i64 {
        interleave(column(self.lng), row(self.lat))
    }

    /// At most 25 disjoint ranges of cells that together hold every point within the radius.
    pub fn cover(&self, radius_m: f64) -> Vec<Range<i64>> {
        let angle = radius_m / EARTH_RADIUS_M;
        let (south, north) = (self.lat - angle.to_degrees(), self.lat + angle.to_degrees());
        let reach = if south <= -90.0 || north >= 90.0 {
            180.0
        } else {
            (angle.sin() / self.lat.to_radians().cos()).min(1.0).asin().to_degrees()
        };
        let (west, east) = (column(self.lng - reach), column(self.lng + reach));
        let (bottom, top) = (row(south), row(north));
        let shift = ((east - west).max(top - bottom) / 4).checked_ilog2().map_or(0, |log| log + 1);
        let mut starts: Vec<i64> = (west >> shift..=east >> shift)
            .flat_map(|x| (bottom >> shift..=top >> shift).map(move |y| (x, y)))
            .map(|(x, y)| interleave(x << shift, y << shift))
            .collect();
        starts.sort_unstable();
        starts.dedup();
        let size = 1 << (2 * shift);
        starts
            .chunk_by(|a, b| a + size == *b)
            .map(|run| run[0]..run[run.len() - 1] + size)
            .collect()
    }
}

/// Runs past either end at the date line; `interleave` wraps it by dropping the high bits.
fn column(lng: f64) -> i64 {
    ((lng + 180.0) / 360.0 * f64::from(1 << BITS)).floor() as i64
}

fn row(lat: f64) -> i64 {
    (((lat + 90.0) / 180.0 * f64::from(1 << BITS)) as i64).clamp(0, (1 << BITS) - 1)
}

fn interleave(x: i64, y: i64) -> i64 {
    (0..BITS).map(|bit| (x >> bit & 1) << (2 * bit) | (y >> bit & 1) << (2 * bit + 1)).sum()
}

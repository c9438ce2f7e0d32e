//! A pool and its settings.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::limits::{self, DURATION_MS};
use crate::{Invalid, PoolId, Position, Time, is_default, patch};

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub id: PoolId,
    /// Its latest event.
    pub position: Position,
    /// The time of that event. Time never decreases within a pool.
    pub at: Time,
    /// The event that gave it these settings.
    pub rev: u64,
    pub settings: Arc<Settings>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(skip_serializing_if = "is_default")]
    pub max_active: Option<u32>,
    /// Read it through [`Settings::worker_may`], which knows the default.
    #[serde(skip_serializing_if = "is_default")]
    pub worker_may: Option<Vec<Action>>,
    #[serde(skip_serializing_if = "is_default")]
    pub hold_ms: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub regrab: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub waitlist: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub draw: Option<Draw>,
    #[serde(skip_serializing_if = "is_default")]
    pub waves: Vec<Wave>,
    #[serde(skip_serializing_if = "is_default")]
    pub challenge: Challenge,
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
}

impl Settings {
    pub fn worker_may(&self) -> &[Action] {
        self.worker_may.as_deref().unwrap_or(&[Action::Grab, Action::Release])
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        limits::within("max_active", self.max_active, 0..=limits::MAX_ACTIVE)?;
        limits::within("waitlist", self.waitlist, 0..=limits::WAITLIST)?;
        limits::at_most("worker_may", self.worker_may().len(), 16, "items")?;
        validate_dispatch(self.hold_ms, self.draw, &self.waves)
    }
}

/// The settings that an order may have in place of its pool's.
pub(crate) fn validate_dispatch(
    hold_ms: Option<u64>,
    draw: Option<Draw>,
    waves: &[Wave],
) -> Result<(), Invalid> {
    limits::within("hold_ms", hold_ms, 1..=DURATION_MS)?;
    limits::within("draw.window_ms", draw.map(|draw| draw.window_ms), 1..=DURATION_MS)?;
    limits::at_most("waves", waves.len(), limits::WAVES, "items")?;
    waves.iter().enumerate().try_for_each(|(index, wave)| {
        limits::within(&format!("waves[{index}].after_ms"), wave.after_ms, 0..=DURATION_MS)?;
        limits::within(&format!("waves[{index}].radius_m"), wave.radius_m, 1.0..=limits::RADIUS_M)
    })
}

/// The outer `None` leaves a setting alone. To clear one, name its default.
#[derive(Clone, Debug, Default)]
pub struct SettingsPatch {
    pub max_active: Option<Option<u32>>,
    pub worker_may: Option<Option<Vec<Action>>>,
    pub hold_ms: Option<Option<u64>>,
    pub regrab: Option<bool>,
    pub waitlist: Option<u32>,
    pub draw: Option<Option<Draw>>,
    pub waves: Option<Vec<Wave>>,
    pub challenge: Option<Challenge>,
    pub paused: Option<bool>,
}

impl SettingsPatch {
    pub(crate) fn apply(&self, mut to: Settings) -> Settings {
        patch(&mut to.max_active, &self.max_active);
        patch(&mut to.worker_may, &self.worker_may);
        patch(&mut to.hold_ms, &self.hold_ms);
        patch(&mut to.regrab, &self.regrab);
        patch(&mut to.waitlist, &self.waitlist);
        patch(&mut to.draw, &self.draw);
        patch(&mut to.waves, &self.waves);
        patch(&mut to.challenge, &self.challenge);
        patch(&mut to.paused, &self.paused);
        to
    }
}

/// What a worker's own token can be allowed to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Grab,
    Release,
    Renew,
    Start,
    Complete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Challenge {
    #[default]
    Never,
    Suspicious,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draw {
    pub window_ms: u64,
    pub by: DrawBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DrawBy {
    Lottery,
    Nearest,
    Score,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wave {
    pub after_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub radius_m: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub min_tier: Option<i64>,
}

//! Claims, and the requests that make and end them.

pub use grabd_core::ClaimStatus;
use grabd_core::{self as model, ClaimId, Line, PoolId, Text, WorkerId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::input::{IdInput, Real, Tags, Whole};
use super::location::Location;
use super::order::Order;
use super::{Stamp, none, page};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GrabInput {
    /// Required with the API key. A token's `sub` is the worker.
    #[schema(value_type = Option<IdInput>)]
    pub worker: Option<WorkerId>,
    /// Counts only with the API key.
    #[schema(value_type = Option<Vec<IdInput>>, max_items = 64)]
    pub tags: Option<Tags>,
    /// Counts only with the API key. Higher is better.
    #[schema(value_type = Option<i64>)]
    pub tier: Option<Whole<i64>>,
    /// Counts only with the API key. Higher wins a draw by score.
    #[schema(value_type = Option<f64>)]
    pub score: Option<Real>,
    pub location: Option<Location>,
    /// Join the waitlist if no slot is free, or the draw is lost.
    pub wait: Option<bool>,
    /// A solved captcha: ALTCHA's payload, in base64.
    pub challenge: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AssignInput {
    #[schema(value_type = IdInput)]
    pub worker: WorkerId,
    /// A confirmed claim on the order, to revoke in the same step.
    #[schema(value_type = Option<String>, format = "uuid")]
    pub replace: Option<ClaimId>,
    /// Refuse with `changed` unless this is the order's `seq`.
    #[schema(value_type = Option<u64>)]
    pub if_seq: Option<Whole<u64>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ActionInput {
    /// Kept on the claim, if this ends it.
    #[schema(value_type = Option<String>, max_length = 256)]
    pub reason: Option<Text>,
    /// With the API key: act as this worker, so only on its own claim and as `worker_may` allows.
    #[schema(value_type = Option<IdInput>)]
    pub worker: Option<WorkerId>,
}

/// Defines a claim whose `order` has the given type.
macro_rules! claim {
    ($(#[$meta:meta])* $name:ident, $($order:tt)*) => {
        $(#[$meta])*
        #[derive(Serialize, ToSchema)]
        pub struct $name<'a> {
            #[schema(value_type = String, format = "uuid")]
            id: ClaimId,
            pool: &'a str,
            order: $($order)*,
            worker: &'a str,
            status: ClaimStatus,
            /// The number of its latest event, or 0 while it is pending. A fencing token.
            seq: u64,
            created_at: Stamp,
            #[serde(skip_serializing_if = "none")]
            waiting_in: Option<Line>,
            #[serde(skip_serializing_if = "none")]
            confirmed_at: Option<Stamp>,
            #[serde(skip_serializing_if = "none")]
            hold_until: Option<Stamp>,
            #[serde(skip_serializing_if = "none")]
            started_at: Option<Stamp>,
            #[serde(skip_serializing_if = "none")]
            ended_at: Option<Stamp>,
            /// Why it ended: a code if it was rejected, `replaced` after an assignment, or else the caller's own words.
            #[serde(skip_serializing_if = "none")]
            reason: Option<&'a str>,
            /// The worker's other claim, if this one was rejected as `duplicate`.
            #[serde(skip_serializing_if = "none")]
            #[schema(value_type = Option<String>, format = "uuid")]
            duplicate_of: Option<ClaimId>,
            /// True if the platform assigned it, and absent otherwise.
            #[serde(skip_serializing_if = "none")]
            assigned: Option<bool>,
        }

        impl<'a> $name<'a> {
            pub fn on(order: $($order)*, pool: &'a PoolId, claim: &'a model::Claim) -> Self {
                Self {
                    id: claim.id,
                    pool: pool.as_str(),
                    order,
                    worker: claim.worker.as_str(),
                    status: claim.status,
                    seq: claim.seq,
                    created_at: Stamp(claim.created_at),
                    waiting_in: claim.line(),
                    confirmed_at: claim.confirmed_at.map(Stamp),
                    hold_until: claim.hold_until.map(Stamp),
                    started_at: claim.started_at.map(Stamp),
                    ended_at: claim.ended_at.map(Stamp),
                    reason: claim.reason.as_deref(),
                    duplicate_of: claim.duplicate_of,
                    assigned: claim.assigned.then_some(true),
                }
            }
        }
    };
}

claim! {
    /// What a grab makes: one worker's hold on, or wait for, one slot of an order.
    Claim, &'a str
}
claim! {
    /// A claim with its order in place of the order's id, as `expand=order` gives it.
    ExpandedClaim, Order<'a>
}

impl<'a> Claim<'a> {
    pub fn new(pool: &'a PoolId, claim: &'a model::Claim) -> Self {
        Self::on(claim.order.as_str(), pool, claim)
    }
}

/// A claim, expanded if `expand=order` asked for that.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum AnyClaim<'a> {
    Plain(Claim<'a>),
    Expanded(Box<ExpandedClaim<'a>>),
}

page!(ClaimList<'a>, AnyClaim<'a>);

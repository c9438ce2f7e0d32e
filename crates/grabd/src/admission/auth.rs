//! Who is calling.

use std::sync::Arc;

use axum::http::{HeaderMap, header};
use grabd_core::{Location, WorkerId};
use grabd_engine::Viewer;
use subtle::{Choice, ConstantTimeEq};

use super::Denial;
use super::jwt::{Token, Tokens};
use crate::settings::{Callers, Secret, Secrets};

#[derive(Clone)]
pub enum Caller {
    /// The API key.
    Platform,
    /// The read key.
    ReadOnly,
    Worker(Arc<Token>),
}

impl Caller {
    pub fn token(&self) -> Option<&Token> {
        match self {
            Self::Worker(token) => Some(token),
            _ => None,
        }
    }

    /// The worker whose token this is, standing at `location` unless the token says where.
    pub fn viewer(&self, location: Option<Location>) -> Option<Viewer> {
        self.token().map(|token| Viewer {
            worker: token.worker.clone(),
            profile: token.profile_at(location),
        })
    }

    /// The worker that a change is made as: a token's own, or the one that the platform names.
    pub fn acting_for(&self, named: Option<WorkerId>) -> Result<Option<WorkerId>, Denial> {
        match self {
            Self::ReadOnly => Err(Denial::Forbidden("the read key may only read")),
            _ => self.narrow(named),
        }
    }

    /// A worker may name only itself, and means itself if it names nobody.
    pub fn narrow(&self, named: Option<WorkerId>) -> Result<Option<WorkerId>, Denial> {
        match (self.token(), named) {
            (None, named) => Ok(named),
            (Some(token), Some(named)) if named != token.worker => {
                Err(Denial::Forbidden("`worker` is not the token's `sub`"))
            }
            (Some(token), _) => Ok(Some(token.worker.clone())),
        }
    }
}

pub struct Auth {
    api_keys: Vec<Secret>,
    read_keys: Vec<Secret>,
    tokens: Tokens,
}

impl Auth {
    pub fn new(secrets: &Secrets, settings: &Callers) -> anyhow::Result<Self> {
        let tokens = Tokens::new(secrets.jwt_secret.as_ref(), settings)?;
        Ok(Self {
            api_keys: secrets.api_keys.clone(),
            read_keys: secrets.read_keys.clone(),
            tokens,
        })
    }

    pub fn identify(&self, credential: Option<&str>) -> Result<Caller, Denial> {
        let missing =
            || Denial::Unauthorized("send `Authorization: Bearer` with a key or a token".into());
        let credential = credential.ok_or_else(missing)?;
        if is_among(credential, &self.api_keys) {
            Ok(Caller::Platform)
        } else if is_among(credential, &self.read_keys) {
            Ok(Caller::ReadOnly)
        } else {
            self.tokens.verify(credential).map(Caller::Worker)
        }
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credential) =
        str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| credential.trim())
}

/// Whether the credential is one of the keys, in a time that depends on their lengths alone.
fn is_among(credential: &str, keys: &[Secret]) -> bool {
    let matches = keys.iter().map(|key| key.expose().as_bytes().ct_eq(credential.as_bytes()));
    matches.fold(Choice::from(0), |any, this| any | this).into()
}

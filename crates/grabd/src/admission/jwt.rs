//! Workers' tokens. Each key is pinned to one algorithm, and a verified token is remembered.

use std::sync::Arc;

use anyhow::{Context, Result};
use grabd_core::lenient::{Object, Real, Tags, Whole, tags};
use grabd_core::{Location, PoolId, Profile, WorkerId};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, get_current_timestamp};
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Denial;
use crate::settings::{Callers, Secret};

/// Memory for verified tokens: about 100,000 of the usual size.
const CACHE_BYTES: u64 = 64 << 20;
const TOKEN_BYTES: usize = 8 << 10;
/// The platform's clock may be this far ahead of ours when it sets `nbf`.
const SKEW_S: u64 = 60;
/// The year 5138 in seconds, and 1973 in milliseconds.
const MILLISECONDS: f64 = 1e11;

/// What the platform vouches for.
pub struct Token {
    pub worker: WorkerId,
    pub pools: Vec<PoolId>,
    pub profile: Profile,
    /// Epoch seconds.
    pub exp: u64,
}

impl Token {
    pub fn require_pool(&self, pool: &PoolId) -> Result<(), Denial> {
        if !self.pools.contains(pool) {
            return Err(Denial::Forbidden("the token's `pools` does not list this pool"));
        }
        Ok(())
    }

    /// The token's profile. A worker may say where it is, unless the platform has.
    pub fn profile_at(&self, location: Option<Location>) -> Profile {
        Profile { location: self.profile.location.or(location), ..self.profile.clone() }
    }
}

#[derive(Deserialize)]
struct Claims {
    sub: WorkerId,
    exp: f64,
    pools: Vec<PoolId>,
    tags: Option<Tags>,
    tier: Option<Whole<i64>>,
    score: Option<Real>,
    location: Option<Object<Point>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Point {
    lat: Real,
    lng: Real,
}

/// Weighs a cached token by the memory that it takes.
#[derive(Clone)]
struct Weight;

impl quick_cache::Weighter<String, Arc<Token>> for Weight {
    fn weight(&self, text: &String, token: &Arc<Token>) -> u64 {
        let lists = size_of_val(&*token.pools) + size_of_val(&*token.profile.tags);
        (2 * text.len() + size_of::<Token>() + lists) as u64
    }
}

pub struct Tokens {
    keys: Vec<(DecodingKey, Validation)>,
    verified: Cache<String, Arc<Token>, Weight>,
}

impl Tokens {
    pub fn new(secret: Option<&Secret>, settings: &Callers) -> Result<Self> {
        super::jwt_crypto::install();
        let mut keys = Vec::new();
        if let Some(secret) = secret {
            keys.push((DecodingKey::from_secret(secret.expose().as_bytes())?, Algorithm::HS256));
        }
        for path in &settings.jwt_public_key {
            let name = path.display();
            let pem = std::fs::read(path)
                .with_context(|| format!("cannot read the JWT public key {name}"))?;
            let key = public_key(&pem).with_context(|| {
                format!("{name} is not a public key in PEM, of RSA with 2048 bits or more, or of the P-256 curve")
            });
            keys.push(key?);
        }
        let pin = |(key, algorithm)| {
            let mut validation = Validation::new(algorithm);
            // `exp` is checked on every use, with no leeway.
            (validation.validate_exp, validation.validate_nbf, validation.leeway) =
                (false, true, SKEW_S);
            validation.required_spec_claims.clear();
            if let Some(audience) = &settings.jwt_audience {
                validation.set_audience(&[audience]);
                validation.set_required_spec_claims(&["aud"]);
            }
            (key, validation)
        };
        Ok(Self {
            keys: keys.into_iter().map(pin).collect(),
            verified: Cache::with_weighter(100_000, CACHE_BYTES, Weight),
        })
    }

    pub fn verify(&self, text: &str) -> Result<Arc<Token>, Denial> {
        let token = match self.verified.get(text) {
            Some(token) => token,
            None => {
                let token =
                    Arc::new(self.decode(text).map_err(|why| Denial::Unauthorized(why.into()))?);
                self.verified.insert(text.into(), token.clone());
                token
            }
        };
        if token.exp <= get_current_timestamp() {
            return Err(Denial::Unauthorized("the token has expired".into()));
        }
        Ok(token)
    }

    fn decode(&self, text: &str) -> Result<Token, String> {
        if text.len() > TOKEN_BYTES {
            return Err(format!("a token may be at most {TOKEN_BYTES} bytes"));
        }
        let header = jsonwebtoken::decode_header(text)
            .map_err(|_| "this is neither a known key nor a signed JWT")?;
        let mut why = format!("no key is set for tokens signed with {:?}", header.alg);
        for (key, validation) in
            self.keys.iter().filter(|(_, validation)| validation.algorithms == [header.alg])
        {
            match jsonwebtoken::decode::<Box<RawValue>>(text, key, validation)
                .map_err(|error| error.into_kind())
            {
                Ok(signed) => return read_claims(signed.claims.get()),
                Err(ErrorKind::InvalidSignature) => why = "the token's signature is wrong".into(),
                Err(ErrorKind::ImmatureSignature) => {
                    return Err("the token's `nbf` has not come".into());
                }
                Err(ErrorKind::InvalidAudience | ErrorKind::MissingRequiredClaim(_)) => {
                    return Err("the token's `aud` does not match --jwt-audience".into());
                }
                Err(_) => return Err("the token cannot be read".into()),
            }
        }
        Err(why)
    }
}

fn read_claims(json: &str) -> Result<Token, String> {
    let Object::<Claims>(claims) =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| format!("the token's claims are not valid: {error}"))?;
    if claims.exp >= MILLISECONDS {
        return Err("the token's `exp` looks like milliseconds: a JWT counts seconds".into());
    }
    let profile = Profile {
        tags: tags(claims.tags.unwrap_or_default()),
        tier: claims.tier.map(Whole::get),
        score: claims.score.map(|score| score.0),
        location: claims.location.map(|Object(at)| Location { lat: at.lat.0, lng: at.lng.0 }),
    };
    profile.validate().map_err(|invalid| format!("the token's {invalid}"))?;
    Ok(Token { worker: claims.sub, pools: claims.pools, profile, exp: claims.exp as u64 })
}

/// Sizes are checked here because a wrong one would otherwise show only as every signature failing.
fn public_key(pem: &[u8]) -> Option<(DecodingKey, Algorithm)> {
    const RSA_2048_DER_BYTES: usize = 268;
    const P256_POINT_BYTES: usize = 65;
    let size = |key: &DecodingKey| key.try_get_as_bytes().map_or(0, <[u8]>::len);
    if String::from_utf8_lossy(pem).contains("PRIVATE KEY") {
        return None;
    }
    let rsa = DecodingKey::from_rsa_pem(pem).ok().filter(|key| size(key) >= RSA_2048_DER_BYTES);
    let curve = DecodingKey::from_ec_pem(pem).ok().filter(|key| size(key) == P256_POINT_BYTES);
    rsa.map(|key| (key, Algorithm::RS256)).or(curve.map(|key| (key, Algorithm::ES256)))
}

//! The simulation's HTTP client. It has no other way to reach the node.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::Value;

/// Makes a token from a worker's id and its pool's.
type Signer = Box<dyn Fn(&str, &str) -> Result<String>>;

pub struct Api {
    pub url: String,
    pub key: String,
    signer: Signer,
    http: reqwest::Client,
}

impl Api {
    pub fn new(address: SocketAddr, key: &str, signer: Signer) -> Result<Self> {
        // It speaks plain HTTP to itself, so it needs neither the system's proxy nor its certificates.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { url: format!("http://{address}"), key: key.into(), signer, http })
    }

    pub fn token(&self, worker: &str, pool: &str) -> Result<String> {
        (self.signer)(worker, pool)
    }

    /// `path` follows `/v1/pools/`. A refusal is an error.
    pub async fn call(
        &self,
        bearer: &str,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<Value> {
        let mut request = self.http.request(method, format!("{}/v1/pools/{path}", self.url));
        if !body.is_null() {
            request = request.json(&body);
        }
        let response = request.bearer_auth(bearer).send().await?;
        let status = response.status();
        let reply: Value = response.json().await?;
        ensure!(status.is_success(), "{path} was refused with {}", reply["code"]);
        Ok(reply)
    }

    pub async fn put(&self, path: &str, body: Value) -> Result<()> {
        self.call(&self.key, Method::PUT, path, body).await.map(drop)
    }

    /// For a grab or a change to a claim, which a simulated worker is used to being refused.
    pub async fn attempt(&self, bearer: &str, path: &str, body: Value) -> Option<Value> {
        self.call(bearer, Method::POST, path, body).await.ok()
    }
}

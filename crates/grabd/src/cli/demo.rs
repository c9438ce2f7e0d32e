//! `grabd demo`: a real node on throwaway data, for the simulated people of the crate `grabd-demo`.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args as _, FromArgMatches};
use grabd_demo::{Api, simulate};

use super::banner::reachable;
use super::serve::{Node, stop_on_signal};
use super::token;
use crate::settings::Settings;
use crate::telemetry::logs;

const TOKEN_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; port 0 picks a free one, and 0.0.0.0 lets a phone join in
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7070")]
    listen: String,
}

pub async fn run(args: Args) -> Result<()> {
    let mut settings = settings(&args.listen)?;
    let folder =
        tempfile::TempDir::with_prefix("grabd-demo-").context("cannot make a temporary folder")?;
    settings.storage.data = folder.path().into();
    logs::start(&settings.telemetry);
    let node = Node::start(settings).await?;
    let stopping = node.app.stopping.clone();
    stop_on_signal(stopping.clone())?;
    let secret = node.secrets.jwt_secret.clone().context("the node has no JWT secret")?;
    let signer = Box::new(token::signer(secret, None, TOKEN_LIFE));
    let api = Api::new(reachable(node.address), node.secrets.api_keys[0].expose(), signer)?;
    let simulation = async {
        let result = stopping.run_until_cancelled(simulate(&api)).await;
        // Its requests fail once the node stops, and that is no error.
        let result = result.filter(|_| !stopping.is_cancelled());
        stopping.cancel();
        result.unwrap_or(Ok(()))
    };
    let (served, simulated) = tokio::join!(node.serve(), simulation);
    served.and(simulated)
}

/// The defaults of `serve`, with no variable read: GRABD_DATABASE may name a real database.
fn settings(listen: &str) -> Result<Settings> {
    let command = Settings::augment_args(clap::Command::new("demo")).mut_args(|arg| arg.env(None));
    let flags = ["demo", "--listen", listen, "--retention", "30m", "--log", "warn"];
    Ok(Settings::from_arg_matches(&command.get_matches_from(flags))?)
}

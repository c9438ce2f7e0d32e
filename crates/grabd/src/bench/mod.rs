//! `grabd bench`: races workers against a running server over HTTP, and checks the winners.

mod check;
mod plan;
mod platform;
mod race;
mod report;
mod wire;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::RangedI64ValueParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jsonwebtoken::get_current_timestamp;
use tokio::time::sleep;
use url::{Host, Url};

use self::check::Check;
use self::plan::Plan;
use self::platform::Platform;
use self::race::{Race, Tally};
use self::report::Report;
use self::wire::Target;
use crate::cli::token::{Claims, sign};
use crate::settings::{self, DataDir, Secret, Secrets};

const MAX_GRABS: u32 = 100_000_000;
/// Each worker's request is rendered ahead of the race, and each order is checked after it.
const MAX_WORKERS: u32 = 1_000_000;
const MAX_ORDERS: u32 = 10_000_000;
/// How long pending wins may go without a single new verdict.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The server. Each run leaves its own pools there, named bench-…
    #[arg(long, default_value = "http://127.0.0.1:7070", value_parser = settings::http_url)]
    url: Url,
    /// How many grabs to send, rounded up to whole orders
    #[arg(long, value_name = "N", default_value = "200000", value_parser = up_to(MAX_GRABS))]
    grabs: u32,
    /// How many orders to publish, in place of --grabs
    #[arg(long, value_name = "N", conflicts_with = "grabs", value_parser = up_to(MAX_ORDERS))]
    orders: Option<u32>,
    /// How many workers race for each order
    #[arg(long, value_name = "N", default_value = "100", value_parser = up_to(MAX_WORKERS))]
    workers_per_order: u32,
    /// The slots of each order
    #[arg(long, value_name = "N", default_value = "1", value_parser = up_to(MAX_WORKERS))]
    slots: u32,
    /// How many pools to spread the orders over
    #[arg(long, value_name = "N", default_value = "1", value_parser = up_to(100_000))]
    pools: u32,
    /// How many workers take turns; too few run into the server's limit for one worker
    #[arg(long, value_name = "N", default_value = "10000", value_parser = up_to(MAX_WORKERS))]
    workers: u32,
    /// Keep-alive connections, each with one grab in flight
    #[arg(long, value_name = "N", default_value = "256", value_parser = up_to(50_000))]
    connections: u32,
    /// Grabs a second, in an open loop: latency counts from when a grab was due [default: flat out]
    #[arg(long, value_name = "N", value_parser = up_to(MAX_GRABS))]
    rate: Option<u32>,
    /// Stop racing after this long, such as 10s, even if grabs are left
    #[arg(long, value_parser = settings::duration)]
    duration: Option<Duration>,
    /// Send `Prefer: respond-async`, and wait for the verdicts after the race
    #[arg(long)]
    respond_async: bool,
    /// Grab with a token for each worker, in place of the API key
    #[arg(long)]
    jwt: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// The node's TOML file, for its api_key, jwt_secret, jwt_audience and data
    #[arg(long, env = "GRABD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// A local node's data folder, for the secrets that it generated
    #[arg(long, env = "GRABD_DATA", value_name = "DIR", default_value = "./grabd-data")]
    data: PathBuf,
    /// The platform's key; of several, the first [default: the one in --data]
    #[arg(
        long,
        env = "GRABD_API_KEY",
        value_name = "KEY",
        value_delimiter = ',',
        hide_env_values = true
    )]
    api_key: Vec<Secret>,
    /// The HS256 secret for --jwt [default: the one in --data]
    #[arg(long, env = "GRABD_JWT_SECRET", value_name = "SECRET", hide_env_values = true)]
    jwt_secret: Option<Secret>,
    /// The tokens' `aud`
    #[arg(long, env = "GRABD_JWT_AUDIENCE", value_name = "NAME")]
    jwt_audience: Option<String>,
}

fn up_to(most: u32) -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(most))
}

/// Fails if the check does, after printing the report.
pub async fn run(args: Args) -> Result<()> {
    // Every connection is a file. If the limit cannot be raised, connecting will say so.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let json = args.json;
    // One thread costs the least for each request, and leaves the other cores to the server.
    let report = tokio::task::spawn_blocking(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(bench(&args))
    })
    .await??;
    let text = if json { serde_json::to_string_pretty(&report)? } else { format!("\n{report}") };
    writeln!(std::io::stdout(), "{text}")?;
    if let Some(failure) = report.check.failure() {
        bail!("the check failed: {failure}");
    }
    ensure!(report.has_winners(), "no grab won, so nothing was measured");
    Ok(())
}

/// Names each phase on standard error as it starts: scripts meter the server between those lines.
async fn bench(args: &Args) -> Result<Report> {
    let (target, plan) = (Arc::new(Target::new(&args.url)?), Arc::new(args.plan()?));
    let api_key = args.secret(args.api_key.first(), "GRABD_API_KEY", Secrets::API_KEY_FILE)?;
    let api_key = api_key.expose();
    ensure!(
        api_key.bytes().all(|byte| byte.is_ascii_graphic()),
        "the API key must be ASCII with no spaces"
    );
    let heads = (0..plan.pools)
        .map(|pool| target.start("POST", &plan.pool_id(pool)) + "/orders/o")
        .collect();
    let tails = args.tails(&target, &plan, api_key)?;

    let mut platform = Platform::connect(&target, api_key).await?;
    eprintln!("Publishing {} orders", plan.orders);
    platform.publish(&plan, &progress(plan.orders)?).await?;

    let connections = Race::connect(&target, args.connections.min(plan.grabs())).await?;
    eprintln!(
        "Racing {} workers for each, over {} connections",
        plan.workers_per_order,
        connections.len()
    );
    // Accepting them is not part of the race.
    sleep(Duration::from_millis(100)).await;
    let (rate, duration, progress) = (args.rate, args.duration, progress(plan.grabs())?);
    let tally = Race { plan: plan.clone(), heads, tails, rate, duration, progress }
        .run(connections)
        .await?;

    eprintln!("Checking the winners against the ledger");
    // The first connection may have been idle for too long.
    let check = settle(Platform::connect(&target, api_key).await?, &plan, &tally).await?;
    Ok(Report::new(&plan, tally, check))
}

/// Reads the ledger until every pending win has its verdict, or verdicts stop coming.
async fn settle(mut platform: Platform<'_>, plan: &Plan, tally: &Tally) -> Result<Check> {
    let (mut fewest, mut since) = (usize::MAX, Instant::now());
    loop {
        let ledger = platform.ledger(plan).await?;
        let check = Check::new(plan.slots, &tally.told, &tally.said_taken, &ledger);
        if check.unsettled < fewest {
            (fewest, since) = (check.unsettled, Instant::now());
        }
        if check.unsettled == 0 || since.elapsed() > VERDICT_TIMEOUT {
            return Ok(check);
        }
        sleep(Duration::from_millis(200)).await;
    }
}

/// Drawn only on a terminal.
fn progress(length: u32) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {eta:>4}")?;
    Ok(ProgressBar::new(length.into()).with_style(style).with_finish(ProgressFinish::AndClear))
}

impl Args {
    fn plan(&self) -> Result<Plan> {
        let Self { pools, slots, workers_per_order, .. } = *self;
        let orders = self.orders.unwrap_or(self.grabs.div_ceil(workers_per_order));
        ensure!(orders <= MAX_ORDERS, "that makes {orders} orders, and the most is {MAX_ORDERS}");
        ensure!(pools <= orders, "there are more pools ({pools}) than orders ({orders})");
        ensure!(
            orders.saturating_mul(workers_per_order) <= MAX_GRABS,
            "orders times --workers-per-order must be at most {MAX_GRABS}"
        );
        ensure!(
            pools.saturating_mul(workers_per_order) <= MAX_WORKERS,
            "--pools times --workers-per-order must be at most {MAX_WORKERS}"
        );
        let grabs_per_pool = orders.div_ceil(pools) * workers_per_order;
        let workers_per_pool =
            self.workers.div_ceil(pools).clamp(workers_per_order, grabs_per_pool);
        let name = format!("bench-{:012x}", fastrand::u64(..1 << 48));
        Ok(Plan { name, pools, orders, slots, workers_per_order, workers_per_pool })
    }

    /// A local node's secrets are never sent to another machine unasked.
    fn secret(&self, given: Option<&Secret>, variable: &str, file: &str) -> Result<Secret> {
        if let Some(secret) = given {
            return Ok(secret.clone());
        }
        let is_local = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        ensure!(is_local, "set {variable} to the server's");
        DataDir::secret_in(&self.data, file)?.with_context(|| {
            format!(
                "there is no {file} in {}: set {variable}, or give the node's --data",
                self.data.display()
            )
        })
    }

    /// Each worker's grab, from the end of the order's id.
    fn tails(&self, target: &Target, plan: &Plan, api_key: &str) -> Result<Vec<String>> {
        let tail = |bearer: &str, body: &str| {
            format!("/grab{}", target.finish(bearer, self.respond_async, body))
        };
        let workers = 0..plan.pools * plan.workers_per_pool;
        if !self.jwt {
            return Ok(workers
                .map(|number| tail(api_key, &format!(r#"{{"worker":"w{number}"}}"#)))
                .collect());
        }
        let secret =
            self.secret(self.jwt_secret.as_ref(), "GRABD_JWT_SECRET", Secrets::JWT_SECRET_FILE)?;
        let exp = get_current_timestamp() + 24 * 3600;
        let signed = |number| {
            let pool = plan.pool_id(number / plan.workers_per_pool);
            let (sub, aud) = (format!("w{number}").parse()?, self.jwt_audience.clone());
            let claims =
                Claims { sub, exp, pools: vec![pool.parse()?], aud, profile: Default::default() };
            Ok(tail(&sign(&claims, &secret)?, ""))
        };
        workers.map(signed).collect()
    }
}

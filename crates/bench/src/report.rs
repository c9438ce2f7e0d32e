//! The result, for people and as JSON.

use std::{collections::BTreeMap, fmt};

use hdrhistogram::Histogram;
use indicatif::HumanCount;
use serde::Serialize;

use super::{check::Check, plan::Plan, race::Tally};

#[derive(Serialize)]
pub struct Report {
    /// The first pool. Any others end in `-1`, `-2` and so on.
    pool: String,
    grabs: u32,
    elapsed_ms: f64,
    /// Wins and `taken`: other answers are not useful work.
    grabs_per_s: f64,
    wins_per_s: f64,
    winners: Option<Latency>,
    losers: Option<Latency>,
    other_answers: BTreeMap<String, u64>,
    pub check: Check,
}

#[derive(Serialize)]
struct Latency {
    count: u64,
    p50_ms: f64,
    p99_ms: f64,
    max_ms: f64,
}

impl Latency {
    fn of(micros: &Histogram<u64>) -> Option<Self> {
        let at = |quantile| micros.value_at_quantile(quantile) as f64 / 1000.0;
        (!micros.is_empty()).then(|| Self {
            count: micros.len(),
            p50_ms: at(0.5),
            p99_ms: at(0.99),
            max_ms: at(1.0),
        })
    }
}

impl Report {
    pub fn new(plan: &Plan, tally: Tally, check: Check) -> Self {
        let seconds = tally.elapsed.as_secs_f64();
        let (wins, losses) = (tally.winners_us.len(), tally.losers_us.len());
        Self {
            pool: plan.pool_id(0),
            grabs: tally.sent,
            elapsed_ms: tally.elapsed.as_micros() as f64 / 1000.0,
            grabs_per_s: ((wins + losses) as f64 / seconds).round(),
            wins_per_s: (wins as f64 / seconds).round(),
            winners: Latency::of(&tally.winners_us),
            losers: Latency::of(&tally.losers_us),
            other_answers: tally.others,
            check,
        }
    }

    pub fn has_winners(&self) -> bool {
        self.winners.is_some()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "{} grabs in {:.2} s: {} grabs/s, {} wins/s\n",
            HumanCount(self.grabs.into()),
            self.elapsed_ms / 1000.0,
            HumanCount(self.grabs_per_s as u64),
            HumanCount(self.wins_per_s as u64),
        )?;
        writeln!(out, "{:18}{:>11}{:>10}{:>10}{:>10}", "", "count", "p50 ms", "p99 ms", "max ms")?;
        for (name, latency) in [("winners", &self.winners), ("losers", &self.losers)] {
            if let Some(Latency { count, p50_ms, p99_ms, max_ms }) = latency {
                let count = HumanCount(*count).to_string();
                writeln!(out, "{name:18}{count:>11}{p50_ms:10.2}{p99_ms:10.2}{max_ms:10.2}")?;
            }
        }
        for (answer, count) in &self.other_answers {
            writeln!(out, "{answer:18}{:>11}", HumanCount(*count).to_string())?;
        }
        write!(out, "\nLedger: {} confirmed", HumanCount(self.check.confirmed as u64))?;
        if self.check.rejected > 0 {
            write!(out, ", {} rejected after `pending`", HumanCount(self.check.rejected as u64))?;
        }
        match self.check.failure() {
            None => write!(out, ". It agrees with every answer, and nothing was granted twice."),
            Some(_) => write!(out, ". The check failed."),
        }
    }
}

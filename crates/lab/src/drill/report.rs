use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Fault;
use crate::checker::{Answer, Command, Deliveries, History, Kind, Ledger, Verdict, Violation};

/// What happened in a drill, and what was wrong.
#[derive(Debug, Default)]
pub struct Report {
    /// Grabs and carts, by what they were told.
    pub grabs: BTreeMap<String, u64>,
    pub other_commands: u64,
    /// The ledger's events, by type.
    pub events: BTreeMap<String, u64>,
    pub faults: BTreeMap<Fault, u64>,
    /// Repeats included.
    pub sink_deliveries: usize,
    pub feed_messages: usize,
    /// Before each fault, of the node that is never restarted.
    pub memory_mib: Vec<f64>,
    /// Pending claims that both Redis and their node lost.
    pub excused: usize,
    pub violations: Vec<Violation>,
    /// What grabd's own audit found.
    pub audit: Vec<String>,
    /// The longest that an eligible worker had to keep grabbing an open order, faults included.
    pub longest_probe: Duration,
    pub elapsed: Duration,
}

impl Report {
    pub(super) fn add_pool(
        &mut self,
        pool: &str,
        history: &History,
        ledger: &Ledger,
        verdict: Verdict,
    ) {
        for call in &history.calls {
            if !matches!(call.command, Command::Grab { .. } | Command::Buy(_)) {
                self.other_commands += 1;
                continue;
            }
            let told = match &call.answer {
                Answer::Claim(claim) => &claim.status,
                Answer::Cart(_) => "confirmed",
                Answer::No(code) => code,
                _ => "unknown",
            };
            *self.grabs.entry(told.into()).or_default() += 1;
        }
        for event in &ledger.events {
            *self.events.entry(event.kind.clone()).or_default() += 1;
        }
        self.add_verdict(pool, verdict);
    }

    pub(super) fn add_deliveries(&mut self, pool: &str, deliveries: &Deliveries, verdict: Verdict) {
        self.sink_deliveries += deliveries.sink.as_ref().map_or(0, Vec::len);
        self.feed_messages += deliveries.feeds.iter().map(Vec::len).sum::<usize>();
        self.add_verdict(pool, verdict);
    }

    fn add_verdict(&mut self, pool: &str, verdict: Verdict) {
        self.excused += verdict.excused;
        let in_pool = |Violation { kind, detail }| Violation {
            kind,
            detail: format!("pool {pool}: {detail}"),
        };
        self.violations.extend(verdict.violations.into_iter().map(in_pool));
    }

    pub fn is_clean(&self) -> bool {
        self.violations.is_empty() && self.audit.is_empty()
    }

    pub fn found(&self, kind: Kind) -> bool {
        self.violations.iter().any(|violation| violation.kind == kind)
    }
}

fn tally(
    f: &mut fmt::Formatter,
    title: &str,
    counts: &BTreeMap<impl fmt::Debug, u64>,
) -> fmt::Result {
    let parts: Vec<_> =
        counts.iter().map(|(name, count)| format!("{name:?} {count}").replace('"', "")).collect();
    writeln!(f, "{title:<12}{:>8}  {}", counts.values().sum::<u64>(), parts.join(", "))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: u64 = 5;
        let (mut kinds, mut examples) = (BTreeMap::new(), Vec::new());
        for violation in &self.violations {
            let count = kinds.entry(violation.kind).or_default();
            *count += 1;
            examples.extend((*count <= SHOWN).then(|| violation.to_string()));
        }
        examples.extend(self.audit.iter().take(SHOWN as usize).cloned());
        tally(f, "grabs", &self.grabs)?;
        writeln!(f, "{:<12}{:>8}  besides grabs", "commands", self.other_commands)?;
        tally(f, "events", &self.events)?;
        tally(f, "faults", &self.faults)?;
        writeln!(f, "{:<12}{:>8}  deliveries", "sink", self.sink_deliveries)?;
        writeln!(f, "{:<12}{:>8}  messages", "feeds", self.feed_messages)?;
        if self.memory_mib.len() >= 10 {
            let tenths = self.memory_mib.chunks(self.memory_mib.len().div_ceil(10));
            let means = tenths.map(|it| format!("{:.0}", it.iter().sum::<f64>() / it.len() as f64));
            let means = means.collect::<Vec<_>>().join(", ");
            writeln!(
                f,
                "{:<22}{means} MiB in each tenth, on the node that never restarts",
                "memory"
            )?;
        }
        writeln!(
            f,
            "{:<12}{:>8}  pending claims lost with both Redis and their node",
            "excused", self.excused
        )?;
        let longest_ms = self.longest_probe.as_millis();
        writeln!(f, "{:<12}{longest_ms:>8}  ms of repeating for an open order, at most", "waited")?;
        writeln!(f, "{:<12}{:>8}", "seconds", self.elapsed.as_secs())?;
        writeln!(f, "{:<12}{:>8}  problems", "audit", self.audit.len())?;
        tally(f, "violations", &kinds)?;
        examples.iter().try_for_each(|example| writeln!(f, "  {example}"))
    }
}

//! What sinks tell Prometheus.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type BySink<M> = Family<[(&'static str, String); 1], M>;

#[derive(Default)]
pub(crate) struct Metrics {
    lag: BySink<Gauge>,
    delivered: BySink<Counter>,
    failures: BySink<Counter>,
    dead_letters: BySink<Counter>,
}

/// One sink's series of each metric.
pub(crate) struct Meters {
    pub lag: Gauge,
    pub delivered: Counter,
    pub failures: Counter,
    pub dead_letters: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let (it, registry) = (Self::default(), registry.sub_registry_with_prefix("grabd_sink"));
        registry.register("lag_events", "Events after a sink's cursors", it.lag.clone());
        registry.register("delivered_events", "Events acknowledged", it.delivered.clone());
        registry.register("failures", "Deliveries not acknowledged", it.failures.clone());
        registry.register("dead_letters", "Events given up on", it.dead_letters.clone());
        it
    }

    pub fn of(&self, sink: &str) -> Meters {
        let label = [("sink", sink.to_owned())];
        Meters {
            lag: self.lag.get_or_create_owned(&label),
            delivered: self.delivered.get_or_create_owned(&label),
            failures: self.failures.get_or_create_owned(&label),
            dead_letters: self.dead_letters.get_or_create_owned(&label),
        }
    }
}

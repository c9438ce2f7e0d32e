//! OpenTelemetry traces over OTLP/HTTP.
//!
//! A request's span is built after its answer, so a lost grab never pays for one.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use opentelemetry::trace::{
    SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState,
};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};

use crate::settings::Telemetry;

/// A request's span in a trace.
#[derive(Clone, Copy)]
pub struct Trace {
    trace: u128,
    span: u64,
    parent: u64,
    sampled: bool,
}

impl Trace {
    /// Reads a W3C `traceparent`. The standard says to ignore one that is malformed.
    pub fn parse(header: &str) -> Option<Self> {
        let mut parts = header.split('-');
        let mut field = |digits: usize| {
            let part = parts
                .next()
                .filter(|part| part.len() == digits && part.bytes().all(|b| b.is_ascii_hexdigit()));
            u128::from_str_radix(part?, 16).ok()
        };
        let (version, trace, span, flags) = (field(2)?, field(32)?, field(16)? as u64, field(2)?);
        (version != 0xff && trace != 0 && span != 0).then_some(Self {
            trace,
            span,
            parent: 0,
            sampled: flags & 1 == 1,
        })
    }

    pub fn traceparent(self) -> String {
        format!("00-{:032x}-{:016x}-0{}", self.trace, self.span, u8::from(self.sampled))
    }
}

pub struct Tracer {
    /// Has a bounded queue and a thread of its own, so a slow collector costs spans and nothing else.
    processor: BatchSpanProcessor,
    sample: f64,
}

impl Tracer {
    pub fn start(settings: &Telemetry) -> Result<Option<Self>> {
        let mut exporter = SpanExporter::builder().with_http();
        if let Some(url) = &settings.otlp_endpoint {
            let base = url.as_str().trim_end_matches('/').trim_end_matches("/v1/traces");
            exporter = exporter.with_endpoint(format!("{base}/v1/traces"));
        } else if !["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
            .into_iter()
            .any(is_set)
        {
            return Ok(None);
        }
        let mut resource = Resource::builder()
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name("grabd");
        }
        let mut processor =
            BatchSpanProcessor::builder(exporter.build().context("cannot export traces")?).build();
        processor.set_resource(&resource.build());
        Ok(Some(Self { processor, sample: settings.otlp_sample }))
    }

    /// The request's own span, under its caller's if it has one.
    pub fn begin(&self, caller: Option<Trace>) -> Trace {
        let span = fastrand::u64(1..);
        match caller {
            Some(caller) if caller.sampled => Trace { span, parent: caller.span, ..caller },
            Some(caller) => caller,
            None => Trace {
                trace: fastrand::u128(1..),
                span,
                parent: 0,
                sampled: fastrand::f64() < self.sample,
            },
        }
    }

    pub fn end(
        &self,
        trace: Trace,
        took: Duration,
        failed: bool,
        describe: impl FnOnce() -> (String, Vec<KeyValue>),
    ) {
        if !trace.sampled {
            return;
        }
        let (name, attributes) = describe();
        let (trace_id, span_id) = (TraceId::from(trace.trace), SpanId::from(trace.span));
        let end_time = SystemTime::now();
        self.processor.on_end(SpanData {
            span_context: SpanContext::new(
                trace_id,
                span_id,
                TraceFlags::SAMPLED,
                false,
                TraceState::NONE,
            ),
            parent_span_id: SpanId::from(trace.parent),
            parent_span_is_remote: trace.parent != 0,
            span_kind: SpanKind::Server,
            name: name.into(),
            start_time: end_time - took,
            end_time,
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: if failed { Status::error("") } else { Status::Unset },
            instrumentation_scope: InstrumentationScope::builder("grabd").build(),
        });
    }

    /// Sends what is queued. Blocks.
    pub fn stop(&self) {
        if let Err(error) = self.processor.shutdown_with_timeout(Duration::from_secs(2)) {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

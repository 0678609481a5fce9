use crate::otlp::Telemetry;

/// The `toolcast_pipeline_*` metrics. Counts are of spans, log records or metrics.
#[derive(Default)]
pub struct Health {}

impl Health {
    pub fn received(&self, _telemetry: Telemetry, _items: u64) {}
    pub fn exported(&self, _telemetry: Telemetry, _exporter: &str, _items: u64) {}
    /// Counts one request, since what it held may be unknown.
    pub fn refused(&self, _telemetry: Telemetry, _reason: &'static str) {}
    pub fn dropped(&self, _telemetry: Telemetry, _exporter: &str, _reason: &'static str, _items: u64) {}
    pub fn set_queue_bytes(&self, _exporter: &str, _bytes: u64) {}
    pub fn set_open_runs(&self, _runs: u64) {}
    pub fn settled_early(&self, _runs: u64) {}
    pub fn rule_failed(&self, _rule: &str) {}
    /// A fault of toolcast's own that cost no telemetry: `panic`, `reload`, `ledger`, `state`.
    pub fn internal_error(&self, _reason: &'static str) {}
}

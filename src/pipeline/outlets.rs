use std::{sync::Arc, time::Instant};

use crate::call::{Call, CallSink, RunDigest};
use crate::config::Config;
use crate::metrics::health::Health;
use crate::otlp::Batch;

/// Everything that consumes calls in a running server: metrics, the status page, drift and the ledger.
pub struct Outlets;

impl Outlets {
    pub fn open(_config: &Config, _health: Arc<Health>) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// toolcast's own metrics and log events that are due for export. Call several times a second; may block.
    pub fn tick(&self, _now: Instant) -> Vec<Batch> {
        Vec::new()
    }

    /// Flushes to disk, ends `metrics.zero_for`, and returns the last batches to export.
    pub fn close(&self) -> Vec<Batch> {
        Vec::new()
    }
}

impl CallSink for Outlets {
    fn calls(&self, _calls: Vec<Call>) {}
    fn run_settled(&self, _run: &RunDigest) {}
}

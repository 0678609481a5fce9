//! Wires reading, joining and judging together.

pub mod outlets;

use std::{sync::Arc, time::Instant};

use bytes::Bytes;

use crate::call::CallSink;
use crate::config::Config;
use crate::metrics::health::Health;
use crate::otlp::{Batch, Malformed, Telemetry, wire};

pub struct Pipeline;

impl Pipeline {
    /// For `serve`. Reads schema and data files and compiles rules, so it also validates those settings.
    pub fn live(_config: &Config, _sink: Arc<dyn CallSink>, _health: Arc<Health>) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// For files: judges resources that are marked as judged too, and runs settle at `settle_all`.
    pub fn offline(_config: &Config, _sink: Arc<dyn CallSink>) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// Judges one protobuf request and returns it enriched. Never panics.
    pub fn process(&self, telemetry: Telemetry, body: Bytes, _now: Instant) -> Result<Batch, Malformed> {
        wire::fields(&body).try_for_each(|field| field.map(drop))?;
        let scopes = wire::children(&body, 1).flat_map(|resource| wire::children(resource, 2));
        let items = scopes.flat_map(|scope| wire::children(scope, 2)).count() as u64;
        Ok(Batch { telemetry, body, items })
    }

    /// Settles the runs that are due. To be called several times a second, off the async threads.
    pub fn tick(&self, _now: Instant) {}

    pub fn settle_all(&self) {}

    /// Reloads schemas, rules and data files if one of their files changed, or whenever `forced`.
    pub fn reload(&self, _forced: bool) {}

    /// Answers `POST /v1/check`: JSON in, JSON out.
    pub fn check(&self, _request: &[u8]) -> Result<Vec<u8>, Malformed> {
        Ok(Vec::new())
    }
}

pub mod simulation {}

use jiff::Timestamp;

use crate::call::{Name, RunDigest, Signal};
use crate::config::Config;

/// Live detection for every service, environment and model.
pub struct Monitor;

#[derive(Clone, Debug, serde::Serialize)]
pub struct StreamStatus {
    pub service: Name,
    pub environment: Name,
    pub model: Name,
    /// Runs seen and runs needed, until the baseline is learnt.
    pub learning: Option<(u64, u64)>,
    /// Those that hold now.
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Alarm(Signal),
    Improvement(Signal),
    CoverageLost,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    /// Shares of runs.
    pub baseline_rate: f64,
    pub current_rate: f64,
    pub since: Timestamp,
    pub tools: Vec<Name>,
    pub parameters: Vec<Name>,
    /// Such as "prompt: v12 → v13".
    pub coincides_with: Vec<String>,
    pub example_runs: Vec<Name>,
}

impl Monitor {
    pub fn open(_config: &Config) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// Logs the changes that rise or clear.
    pub fn observe(&self, _run: &RunDigest) {}

    pub fn status(&self) -> Vec<StreamStatus> {
        Vec::new()
    }

    /// Returns how many streams took their recent state as the new baseline.
    pub fn accept(&self, _service: Option<&str>, _model: Option<&str>) -> anyhow::Result<usize> {
        Ok(0)
    }

    /// The OTLP log events of the changes since the last call.
    pub fn take_events(&self) -> Option<crate::otlp::Batch> {
        None
    }

    /// Writes the state if it changed. The caller does so every few seconds and at shutdown.
    pub fn save(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

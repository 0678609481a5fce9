use crate::call::Call;
use crate::config::Config;

/// Does nothing without a data directory, but for the log events if they are on.
pub struct Ledger;

impl Ledger {
    pub fn open(_config: &Config) -> anyhow::Result<Self> {
        Ok(Self)
    }

    pub fn append(&self, _calls: &[Call]) -> anyhow::Result<()> {
        Ok(())
    }

    /// Writes what is buffered, rotates and applies retention. The caller does so every tick and at shutdown.
    pub fn flush(&self) -> anyhow::Result<()> {
        Ok(())
    }

    /// The records since the last call as OTLP log events.
    pub fn take_events(&self) -> Option<crate::otlp::Batch> {
        None
    }
}

use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Receivers {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exporter {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Admin {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Queue {}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub memory: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: ByteSize::mib(512) }
    }
}

impl Limits {
    /// The share of `memory` for open runs, settled runs and schemas.
    pub fn judging_bytes(&self) -> usize {
        (self.memory.as_u64() / 4) as usize
    }

    /// The share of `memory` for series, the status page and drift.
    pub fn statistics_bytes(&self) -> usize {
        (self.memory.as_u64() / 16) as usize
    }
}

use std::{path::PathBuf, time::Duration};

use crate::call::{Call, RunDigest};
use crate::config::Config;

#[derive(Clone, Debug, clap::Args)]
pub struct Inputs {
    /// OTLP/JSON, OTLP protobuf or call records; `-` for standard input [default: the ledger]
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,
    /// Only calls this recent, such as 1d
    #[arg(long, value_parser = humantime::parse_duration)]
    pub since: Option<Duration>,
}

impl Inputs {
    pub fn each_call(&self, _config: &Config, _take: &mut dyn FnMut(Call) -> anyhow::Result<()>) -> anyhow::Result<()> {
        todo!()
    }

    pub fn each_run(&self, _config: &Config, _take: &mut dyn FnMut(RunDigest)) -> anyhow::Result<()> {
        todo!()
    }
}

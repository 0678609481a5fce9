use std::process::ExitCode;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _config: Config) -> anyhow::Result<ExitCode> {
        anyhow::bail!("this command is not built yet")
    }
}

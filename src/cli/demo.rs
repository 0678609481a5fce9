use std::process::ExitCode;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the opening traffic, which is the same every time
    #[arg(long)]
    once: bool,
    /// Start no server; send the simulated traffic to this OTLP/gRPC endpoint
    #[arg(long, value_name = "URL")]
    send_to: String,
}

impl Args {
    pub fn run(self, _config: Config) -> anyhow::Result<ExitCode> {
        tokio::runtime::Runtime::new()?.block_on(crate::demo::send(&self.send_to, self.once))?;
        Ok(ExitCode::SUCCESS)
    }
}

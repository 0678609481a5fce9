//! `toolcast demo`: a simulated agent, and a server for it to talk to.

mod agent;
mod spans;
mod tools;
mod traffic;

use std::time::Duration;

use traffic::{OPENING, Traffic};

/// Lets the runs under one prompt settle before those under the next, whatever order a server settles them in.
const PAUSE_BETWEEN_PROMPTS: Duration = Duration::from_secs(1);

/// Sends the opening traffic to someone else's endpoint and then, unless `once`, a trickle for ever.
pub async fn send(endpoint: &str, once: bool) -> anyhow::Result<()> {
    let mut traffic = Traffic::to(endpoint)?;
    eprintln!("Sending simulated traffic to {endpoint}. No model is called and no tool runs.");
    for (prompt, runs) in OPENING {
        if traffic.calls > 0 {
            tokio::time::sleep(PAUSE_BETWEEN_PROMPTS).await;
        }
        traffic.burst(prompt, runs).await?;
        eprintln!("Sent {runs} runs with prompt {}; {} tool calls so far.", prompt.version(), traffic.calls);
    }
    if once { Ok(()) } else { match traffic.trickle().await {} }
}

use std::net::SocketAddr;

use crate::config::Config;

pub struct Server {
    pub grpc: SocketAddr,
    pub http: SocketAddr,
    pub admin: SocketAddr,
}

impl Server {
    /// With no exporter in `config`, it exports nothing. Port 0 picks a free port.
    pub async fn start(_config: Config) -> anyhow::Result<Self> {
        todo!()
    }

    pub async fn shutdown(self) {}
}

use std::sync::Arc;

use crate::pipeline::outlets::Outlets;

/// Routes that only read: `/`, `/metrics`.
pub fn views(_outlets: Arc<Outlets>) -> axum::Router {
    axum::Router::new()
}

/// Routes that change state: `POST /baseline/accept?service=&model=`. The server guards them.
pub fn actions(_outlets: Arc<Outlets>) -> axum::Router {
    axum::Router::new()
}

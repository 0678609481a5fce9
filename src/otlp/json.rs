//! OTLP/JSON to protobuf.
use super::{Malformed, Telemetry};

/// Transcodes one request. With no `expected` kind, the request's own key tells it.
pub fn to_protobuf(_json: &[u8], _expected: Option<Telemetry>) -> Result<(Telemetry, Vec<u8>), Malformed> {
    todo!()
}

//! A call record as an OTLP log event.

use opentelemetry_proto::tonic::logs::v1::{LogRecord, SeverityNumber};

use crate::call::Call;
use crate::otlp::events::{event, texts};

/// The body is the ledger's own line, so that one schema serves files and events.
pub fn log_record(call: &Call, line: &[u8]) -> LogRecord {
    let body = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
    let mut record = event("toolcast.call", call.time, SeverityNumber::Info, body);
    record.trace_id = hex::decode(call.trace_id.as_str()).unwrap_or_default();
    record.span_id = hex::decode(call.span_id.as_str()).unwrap_or_default();
    record.attributes.extend(texts([
        ("log.record.uid", call.id.as_str()),
        ("toolcast.outcome", call.outcome.into()),
        ("toolcast.category", call.category.map_or("", <&str>::from)),
        ("toolcast.schema", call.schema.into()),
    ]));
    record
}

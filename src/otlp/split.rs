//! Splits a request that is over an exporter's limit.

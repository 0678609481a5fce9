//! Pure functions that judge one call: its schema, its category and its findings.

pub mod category;
pub mod rules;

pub fn init(_settings: &crate::config::transport::Log) {}

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    /// `version`, `prompt`, `agent`, `provider`, or a resource attribute.
    pub labels: Vec<String>,
}

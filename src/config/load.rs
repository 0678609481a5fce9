use std::path::Path;

use super::Config;

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let config: Self = serde_saphyr::from_str(&std::fs::read_to_string(path)?)?;
        Ok(Self { path: Some(path.to_owned()), ..config })
    }
}

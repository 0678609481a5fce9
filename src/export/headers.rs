//! The headers that users give an exporter. Their values are secrets.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::tls::read_text;
use crate::config::transport::Exporter;

/// Shorter words, such as a tenant's number, would hide parts of innocent text.
const SHORTEST_SECRET: usize = 6;

pub struct Headers {
    fixed: HeaderMap,
    file: Option<PathBuf>,
    current: ArcSwap<HeaderMap>,
}

impl Headers {
    pub fn load(settings: &Exporter) -> anyhow::Result<Self> {
        let mut fixed = HeaderMap::new();
        for (name, value) in &settings.headers {
            insert(&mut fixed, name, value.expose())?;
        }
        let headers =
            Self { current: ArcSwap::from_pointee(fixed.clone()), fixed, file: settings.headers_file.clone() };
        headers.reload()?;
        Ok(headers)
    }

    /// After an error the headers stay as they were.
    pub fn reload(&self) -> anyhow::Result<()> {
        if let Some(path) = &self.file {
            self.current.store(Arc::new(with_file(self.fixed.clone(), path)?));
        }
        Ok(())
    }

    pub fn current(&self) -> HeaderMap {
        HeaderMap::clone(&self.current.load())
    }

    /// Some backends quote the credentials that they reject.
    pub fn redact(&self, mut text: String) -> String {
        let current = self.current.load();
        let words = current.values().filter_map(|value| value.to_str().ok()).flat_map(str::split_whitespace);
        for word in words.filter(|word| word.len() >= SHORTEST_SECRET) {
            text = text.replace(word, "<secret>");
        }
        text
    }
}

fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> anyhow::Result<()> {
    // What stands in the place of a name may be a misplaced secret, so only a valid name is repeated.
    let name = HeaderName::try_from(name.trim()).map_err(|_| anyhow!("a header's name has an invalid character"))?;
    let mut value =
        HeaderValue::try_from(value.trim()).map_err(|_| anyhow!("the value of {name} has an invalid character"))?;
    value.set_sensitive(true);
    headers.try_insert(name, value)?;
    Ok(())
}

fn with_file(mut headers: HeaderMap, path: &Path) -> anyhow::Result<HeaderMap> {
    let text = read_text(path)?;
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    for (line, number) in lines {
        let pair = line.split_once([':', '=']).context("expected `Name: value`");
        pair.and_then(|(name, value)| insert(&mut headers, name, value))
            .with_context(|| format!("{}, line {number}", path.display()))?;
    }
    Ok(headers)
}

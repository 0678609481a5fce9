//! One tool's schema. It is compiled when a call first needs it, since most offered tools are never called.

use std::sync::OnceLock;

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::outline::Outline;
use super::{cost, repair};
use crate::call::Unchecked;
use crate::meter::{Charge, Meter};

const MAX_SCHEMA_BYTES: usize = 256 << 10;
const MAX_PATTERNS: usize = 256;
const BACKTRACK_LIMIT: usize = 100_000;
pub(super) const REGEX_BYTES: usize = 1 << 20;
/// Estimates of what compiling adds, for each byte of the schema and for each pattern.
const COMPILED_PER_BYTE: usize = 24;
const COMPILED_PER_PATTERN: usize = 32 << 10;

pub struct Schema {
    /// Equal for schemas with the same JSON.
    pub hash: u64,
    /// `None` when it is too large.
    json: Option<Box<str>>,
    assert_formats: bool,
    compiled: OnceLock<Result<Box<Compiled>, Unchecked>>,
    charge: Charge,
}

pub struct Compiled {
    pub validator: Validator,
    pub outline: Outline,
    _charge: Charge,
}

impl Schema {
    pub(super) fn new(json: String, hash: u64, assert_formats: bool, meter: &Meter) -> Self {
        let json = (json.len() <= MAX_SCHEMA_BYTES).then(|| json.into_boxed_str());
        let charge = meter.charge(size_of::<Self>() + json.as_ref().map_or(0, |json| json.len()));
        Self { hash, json, assert_formats, compiled: OnceLock::new(), charge }
    }

    pub fn compiled(&self) -> Result<&Compiled, Unchecked> {
        self.compiled.get_or_init(|| self.compile().map(Box::new)).as_deref().map_err(|reason| *reason)
    }

    fn compile(&self) -> Result<Compiled, Unchecked> {
        let json = self.json.as_deref().ok_or(Unchecked::TooLarge)?;
        let mut schema: Value = serde_json::from_str(json).map_err(|_| Unchecked::TooLarge)?;
        let patterns = json.matches("\"pattern").count();
        if patterns > MAX_PATTERNS {
            return Err(Unchecked::TooLarge);
        }
        repair::repair(&mut schema);
        let outline = Outline::new(schema);
        if !cost::expands_modestly(&outline) {
            return Err(Unchecked::BadSchema);
        }
        let regex = PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT).size_limit(REGEX_BYTES);
        let options = jsonschema::options().offline().should_validate_formats(self.assert_formats);
        let validator = options.with_pattern_options(regex).build(outline.root()).map_err(|_| Unchecked::BadSchema)?;
        let charge = self.charge.meter().charge(json.len() * COMPILED_PER_BYTE + patterns * COMPILED_PER_PATTERN);
        Ok(Compiled { validator, outline, _charge: charge })
    }
}

impl Compiled {
    /// Whether validating these arguments is bounded work.
    pub fn can_afford(&self, arguments: &Value) -> bool {
        cost::can_afford(&self.outline, arguments)
    }
}

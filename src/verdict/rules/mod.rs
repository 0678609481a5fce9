use serde_json::Value;

use crate::call::{Name, Outcome};
use crate::config::rules::Rule;

/// The call that rules are asked about.
pub struct Subject<'a> {
    pub service: &'a str,
    pub agent: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Value,
}

/// An earlier call of the run, converted once for all the later calls that see it. Cheap to clone.
#[derive(Clone)]
pub struct EarlierCall;

impl EarlierCall {
    /// `result` is given only for tools that [`RuleBook::wants_result`].
    pub fn new(_tool: &str, _arguments: Option<&Value>, _outcome: Outcome, _result: Option<&str>) -> Self {
        Self
    }
}

pub enum Ruling {
    Broken {
        name: Name,
        message: Name,
    },
    /// The condition could not be evaluated. `reason` quotes no argument or result.
    Failed {
        name: Name,
        reason: String,
    },
}

/// Compiled rules, with their data files as they were when it was loaded.
pub struct RuleBook;

impl RuleBook {
    /// The caller reads the files, since verdicts do no I/O.
    pub fn compile(_rules: &[Rule], _read: &dyn Fn(&std::path::Path) -> anyhow::Result<Value>) -> anyhow::Result<Self> {
        Ok(Self)
    }

    pub fn is_empty(&self) -> bool {
        true
    }

    pub fn covers(&self, _tool: &str) -> bool {
        false
    }

    pub fn wants_result(&self, _tool: &str) -> bool {
        false
    }

    /// `earlier` is oldest first.
    pub fn judge(&self, _subject: &Subject<'_>, _earlier: &[EarlierCall]) -> Vec<Ruling> {
        Vec::new()
    }
}

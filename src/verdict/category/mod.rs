use crate::call::{Category, Name};
use crate::config::categories::Categories;

/// What was seen of how a call ended. A text that was not seen is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending<'a> {
    pub tool: &'a str,
    pub result: &'a str,
    /// The exception's message, else the status message.
    pub error: &'a str,
    /// `error.type` or `exception.type`.
    pub error_type: &'a str,
    pub exit_code: Option<i64>,
    /// An ERROR status or an error flag.
    pub flagged: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub category: Category,
    pub evidence: Name,
}

pub struct Classifier;

impl Classifier {
    pub fn new(_settings: &Categories) -> anyhow::Result<Self> {
        Ok(Self)
    }

    /// `None` when the call did not fail.
    pub fn classify(&self, ending: &Ending<'_>) -> Option<Failure> {
        ending.flagged.then(|| Failure { category: Category::OtherError, evidence: "flag".into() })
    }
}

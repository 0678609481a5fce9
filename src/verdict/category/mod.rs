//! Whether a call failed, and its CAST category.
//!
//! Every result gets a glance at its two ends, which allocates nothing. Only a failure is studied: taken out of its
//! envelopes, reduced to its final cause, and matched against the user's rules and then `rules.yaml`.

mod cause;
mod exit_code;
mod fields;
mod object;
mod phrase;
mod reading;
mod signs;
mod table;
mod text;
mod words;

use self::cause::Cause;
use self::reading::Reading;
use self::signs::Sign;
use self::table::{Rule, Table};
use crate::call::{Category, Name};
use crate::config::categories::Categories;

const BUILT_IN: &str = include_str!("rules.yaml");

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

pub struct Classifier {
    /// The user's rules, then the built-in ones.
    tables: [Table; 2],
}

/// The rules as one tool sees them.
#[derive(Clone, Copy)]
struct Tables<'a> {
    tables: &'a [Table; 2],
    tool: &'a str,
}

impl Classifier {
    pub fn new(settings: &Categories) -> anyhow::Result<Self> {
        let built_in = serde_saphyr::from_str::<Categories>(BUILT_IN)?.rules;
        let enabled = settings.enabled_among(&built_in)?;
        Ok(Self { tables: [Table::compile(&settings.rules)?, Table::compile(enabled)?] })
    }

    /// `None` when the call plainly did not fail. It costs little, and [`Self::study`] can wait or be left out.
    pub fn glance(&self, ending: &Ending<'_>) -> Option<Suspicion> {
        Some(Suspicion(match ending.exit_code {
            Some(0) => return None,
            Some(_) => Sign::Certain("exit_code"),
            None if ending.flagged || !ending.error.is_empty() || !ending.error_type.is_empty() => {
                Sign::Certain("error_flag")
            }
            None => match Reading::glance(Tables { tables: &self.tables, tool: ending.tool }, ending.result) {
                Reading { exit_code: Some(0), .. } | Reading { exit_code: None, sign: Sign::None, .. } => return None,
                Reading { exit_code: Some(_), .. } => Sign::Certain("exit_code"),
                Reading { sign, .. } => sign,
            },
        }))
    }

    /// `None` when the call did not fail after all.
    pub fn study(&self, ending: &Ending<'_>, Suspicion(sign): Suspicion) -> Option<Failure> {
        Tables { tables: &self.tables, tool: ending.tool }.study(ending, sign)
    }

    /// `None` when the call did not fail.
    pub fn classify(&self, ending: &Ending<'_>) -> Option<Failure> {
        self.study(ending, self.glance(ending)?)
    }
}

/// A sign that a call failed.
#[derive(Clone, Copy)]
pub struct Suspicion(Sign);

impl<'a> Tables<'a> {
    fn knows_first_line(self, line: &[u8]) -> bool {
        self.tables.iter().any(|table| table.knows_first_line(self.tool, line))
    }

    fn knows_last_line(self, line: &[u8]) -> bool {
        self.tables.iter().any(|table| table.knows_last_line(self.tool, line))
    }

    fn study(self, ending: &Ending<'_>, sign: Sign) -> Option<Failure> {
        let readings = [ending.error, ending.result].map(|text| Reading::study(self, text));
        let exit_code = ending.exit_code.or(readings[1].exit_code).or(readings[0].exit_code);
        if exit_code == Some(0) {
            return None;
        }
        let mut contents = readings.map(|reading| reading.contents.unwrap_or_default());
        // Whichever tool ran it, a search that the wrapper echoes ends as `grep` does.
        let tables = if contents.iter().any(|contents| cause::echoes_search(&contents.text)) {
            Self { tool: "grep", ..self }
        } else {
            self
        };
        for contents in contents.iter_mut().filter(|_| !ending.error_type.is_empty()) {
            contents.types.push(ending.error_type.to_owned());
        }
        let causes = contents.map(|contents| Cause::find(&contents, exit_code.is_some()));
        let evidence = match sign {
            Sign::Certain(evidence) => evidence,
            _ if self.confirms(&causes[1], sign) => "error_text",
            _ => return None,
        };
        let [own, built_in] = self.tables;
        match self.deciding_rule(own, exit_code, &causes).or_else(|| tables.deciding_rule(built_in, exit_code, &causes))
        {
            Some(rule) => Some(Failure { category: rule.label?.category()?, evidence: rule.id.clone() }),
            None => Some(Failure { category: Category::OtherError, evidence: Name::new_static(evidence) }),
        }
    }

    fn confirms(self, cause: &Cause, sign: Sign) -> bool {
        let words = cause.ends();
        self.tables.iter().any(|table| {
            let rule = table.first_match(self.tool, None, cause, &words);
            rule.is_some_and(|rule| sign == Sign::Complaint || !table.rule(rule).weak)
        })
    }

    /// The first rule that is not weak, from the most telling part of the error and then of the result. Failing that,
    /// the weak rule that comes first in the table.
    fn deciding_rule(self, table: &'a Table, exit_code: Option<i64>, causes: &[Cause]) -> Option<&'a Rule> {
        if table.is_empty() {
            return None;
        }
        let mut weak = None;
        for (cause, words) in causes.iter().flat_map(|cause| cause.scopes.iter().map(move |words| (cause, words))) {
            match table.first_match(self.tool, exit_code, cause, words) {
                Some(rule) if !table.rule(rule).weak => return Some(table.rule(rule)),
                rule => weak = weak.into_iter().chain(rule).min(),
            }
        }
        weak.map(|rule| table.rule(rule))
    }
}

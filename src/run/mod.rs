//! Joins evidence into calls, in bounded memory. Time is passed in. Knows no attribute keys and does no I/O.
//!
//! A run keeps its evidence as [`record`]s, and the calls are worked out from all of them each time they are asked
//! for. So the order in which the evidence came cannot matter.

mod answered;
mod arguments;
mod carry;
mod closing;
mod counting;
mod end;
mod endings;
mod executions;
mod intake;
mod join;
mod judge;
mod leftovers;
mod matching;
mod offers;
mod preview;
mod record;
mod replies;
mod shown;
mod state;
mod table;
mod tree;
mod turns;

use std::sync::Arc;
use std::time::Instant;

pub use arguments::fingerprint;
pub use counting::Output;
pub use intake::Arrival;
pub use judge::Judgement;
pub use preview::{Mark, Outlook};
pub use record::Source;
pub use state::Run;
pub use table::{RunKey, Runs};

use crate::config::judging::Grounding;
use crate::schemas::{Library, Remembered, ToolList};
use crate::verdict::category::Classifier;
use crate::verdict::rules::RuleBook;

/// The settings and files that verdicts depend on. A reload replaces it whole.
pub struct Policy {
    pub classifier: Classifier,
    pub rules: Arc<RuleBook>,
    pub files: ToolList,
    pub grounding: Grounding,
    pub keeps_payloads: bool,
    /// Verdicts must hold nothing that could be content.
    pub private: bool,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policy: &'a Policy,
    pub library: &'a Library,
    pub remembered: &'a Remembered,
    pub now: Instant,
}

//! Chooses, among the spans and the reply of one call, the one that tells how it ended.

use smallvec::SmallVec;

use super::join::{Joined, Joining};
use super::record::End;
use crate::call::Category;
use crate::verdict::Ended;
use crate::verdict::rejection::{Rejection, names_unknown_tool};

static NAMED_AS_UNKNOWN: Ended = Ended { failure: None, rejection: Some(Rejection::UnknownTool) };

pub struct Ending<'r> {
    /// `None` when no result was seen.
    pub ended: Option<&'r Ended>,
    /// Only a reply says that it succeeded, and that could be a refusal in words that are not known.
    pub is_hearsay: bool,
    pub has_result: bool,
    pub result: Option<&'r str>,
    pub error: Option<&'r str>,
}

pub fn ending<'r>(joining: &Joining<'r>, call: &Joined<'r>, run_has_tool_spans: bool) -> Ending<'r> {
    // Of two spans with one parent, the later is the framework's retry.
    let spans = call.spans.iter().enumerate();
    let last_tries = spans
        .filter(|(index, (record, _))| call.spans.get(index + 1).is_none_or(|(next, _)| next.parent != record.parent));
    let mut ends: SmallVec<[&End; 4]> = last_tries.map(|(_, (_, execution))| &execution.end).collect();
    if ends.iter().any(|end| end.paused) {
        ends.clear();
    }
    let has_run = !ends.is_empty();
    let is_told = ends.iter().any(|end| end.has_result) && !ends.iter().any(|end| end.has_failed());
    ends.extend(call.reply.map(|(_, reply)| &reply.end).filter(|reply| reply.flagged || !is_told));
    let telling = |end: &&&End| {
        let category = end.ended.failure.as_ref().map(|failure| failure.category);
        (
            end.ended.rejection.is_some(),
            category.is_some_and(|category| category != Category::OtherError),
            category.is_some(),
        )
    };
    let chosen = ends.iter().rev().max_by_key(telling).copied();
    let has_result = ends.iter().any(|end| end.has_result);
    let named_above = || {
        let mut above = joining.tree.ancestors(joining.turns[call.turn?].head());
        above
            .any(|span| span.error.as_ref().is_some_and(|error| names_unknown_tool(error, call.tool)))
            .then_some(&NAMED_AS_UNKNOWN)
    };
    Ending {
        ended: chosen.map(|end| &end.ended).or_else(|| call.spans.is_empty().then(named_above)?),
        is_hearsay: !has_run && chosen.is_some_and(|end| !end.has_failed()) && (run_has_tool_spans || !has_result),
        has_result,
        result: ends.iter().find_map(|end| end.result.as_deref()),
        error: ends.iter().find_map(|end| end.error.as_deref()),
    }
}

//! Joins proposals, executions and replies into calls.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::record::{Execution, Invocation, Kind, Pin, Record, Reply};
use super::tree::{Lane, Tree};
use super::turns::{self, Proposed, REACH, Turn, last_in_lane};
use crate::call::Name;

/// The spans of one execution, outermost first.
pub type Spans<'r> = SmallVec<[(&'r Record, &'r Execution); 1]>;

/// All the evidence of one call: a proposal, an execution or both.
pub struct Joined<'r> {
    pub turn: Option<usize>,
    pub lane: Lane,
    pub tool: &'r Name,
    pub proposal: Option<Proposed<'r>>,
    pub spans: Spans<'r>,
    pub reply: Option<(&'r Record, &'r Reply)>,
}

pub struct Joining<'r> {
    pub tree: Tree<'r>,
    pub turns: Vec<Turn<'r>>,
    /// In the order proposed.
    pub calls: Vec<Joined<'r>>,
}

impl<'r> Joined<'r> {
    pub fn invocations(&self) -> impl Iterator<Item = &'r Invocation> {
        let executed = self.spans.iter().map(|(_, execution)| &execution.invocation);
        self.proposal.map(|proposed| proposed.invocation).into_iter().chain(executed)
    }

    pub fn id(&self) -> Option<&'r Name> {
        self.invocations().map(|invocation| &invocation.id).find(|id| !id.is_empty())
    }

    pub fn pin(&self) -> Option<Pin> {
        self.invocations().filter_map(|invocation| invocation.pin.get()).max()
    }

    pub fn set_pin(&self, pin: Pin) {
        self.invocations().for_each(|invocation| invocation.pin.set(Some(pin)));
    }

    /// The proposing record, else the outermost tool span.
    pub fn first_record(&self) -> &'r Record {
        self.proposal.map_or_else(|| self.spans[0].0, |proposed| proposed.record)
    }
}

impl<'r> Joining<'r> {
    pub fn new(tree: Tree<'r>) -> Self {
        let mut order: Vec<&Record> =
            tree.records.iter().filter(|record| matches!(record.kind, Kind::Model(_) | Kind::Tool(_))).collect();
        order.sort_unstable_by_key(|record| (record.start, record.end, record.id));
        let turns = turns::gather(&tree, &order);
        let mut joining = Self { tree, turns, calls: Vec::new() };
        let previous: Vec<_> = (joining.turns.iter().enumerate())
            .map(|(index, turn)| last_in_lane(&joining.turns[..index], &turn.lane))
            .collect();
        let proposed = joining.propose(&previous);
        let executions = joining.executions(&order);
        joining.execute(executions, proposed);
        joining.reply(&previous);
        joining
    }

    pub fn start_of(&self, call: &Joined<'_>) -> u64 {
        call.turn.map_or_else(|| call.first_record().start, |turn| self.turns[turn].start())
    }

    /// Makes a call of each proposal, and returns each turn's range of them.
    fn propose(&mut self, previous: &[Option<usize>]) -> Vec<Range<usize>> {
        let mut next = vec![None; self.turns.len()];
        for (index, before) in previous.iter().enumerate().rev() {
            before.inspect(|before| next[*before] = Some(index));
        }
        let mut ranges = Vec::with_capacity(self.turns.len());
        for (index, turn) in self.turns.iter().enumerate() {
            let mut proposals = turn.proposals();
            if !turn.has_output()
                && let Some((record, input)) = next[index].and_then(|next| self.turns[next].input())
                && turn.input().is_none_or(|(_, own)| own.anchor != input.anchor)
            {
                proposals.extend(input.calls.iter().map(|invocation| Proposed {
                    record,
                    invocation,
                    place: 0,
                    from_history: true,
                }));
            }
            let first = self.calls.len();
            self.calls.extend(proposals.into_iter().zip(1..).map(|(proposed, place)| Joined {
                turn: Some(index),
                lane: turn.lane.clone(),
                tool: &proposed.invocation.tool,
                proposal: Some(Proposed { place, ..proposed }),
                spans: Spans::new(),
                reply: None,
            }));
            ranges.push(first..self.calls.len());
        }
        ranges
    }

    /// One for each outermost tool span, by time.
    fn executions(&self, order: &[&'r Record]) -> Vec<Spans<'r>> {
        let tools = order.iter().filter_map(|record| as_tool(record));
        let (mut executions, mut nested): (Vec<Spans<'r>>, _) = (Vec::new(), Vec::new());
        for span in tools {
            let outermost =
                std::iter::successors(self.wrapper(span, &executions), |outer| self.wrapper(*outer, &executions));
            match outermost.take(8).enumerate().last() {
                Some((depth, (outer, _))) => nested.push((depth, outer.id, span)),
                None => executions.push(smallvec![span]),
            }
        }
        if !nested.is_empty() {
            let by_id: HashMap<_, _> =
                executions.iter().enumerate().map(|(index, spans)| (spans[0].0.id, index)).collect();
            nested.sort_by_key(|(depth, ..)| *depth);
            for (_, outer, span) in nested {
                by_id.get(&outer).inspect(|index| executions[**index].push(span));
            }
        }
        executions
    }

    /// The span around this one that stands for the same execution.
    fn wrapper(
        &self,
        (record, inner): (&'r Record, &'r Execution),
        earlier: &[Spans<'r>],
    ) -> Option<(&'r Record, &'r Execution)> {
        let is_same_tool = |outer: &Execution| {
            let (outer, own) = (&outer.invocation.tool, &inner.invocation.tool);
            // A framework may put the server's name before that of an MCP tool.
            outer == own || outer.is_empty() || own.is_empty() || inner.via_mcp && outer.ends_with(own.as_str())
        };
        let owner = self.tree.owner(record);
        if let Some(outer) = self.tree.get(owner.id).and_then(as_tool) {
            let begun = self.turns.partition_point(|turn| turn.start() <= record.start);
            let is_sub_agent = self.turns[..begun].iter().rev().take(REACH).any(|turn| turn.lane.owner == owner);
            return (is_same_tool(outer.1) && !is_sub_agent).then_some(outer);
        }
        // The HTTP spans between an MCP client and its server may be missing.
        let is_stray_server = inner.via_mcp && record.entry_point && owner.is_missing;
        let is_client = |(outer, execution): &(&Record, &Execution)| {
            !outer.entry_point && outer.end >= record.start && is_same_tool(execution)
        };
        earlier.iter().rev().take(if is_stray_server { REACH } else { 0 }).map(|spans| spans[0]).find(is_client)
    }

    fn execute(&mut self, executions: Vec<Spans<'r>>, proposed: Vec<Range<usize>>) {
        let mut by_id: Vec<(&str, usize)> = Vec::new();
        by_id.extend(self.calls.iter().enumerate().filter_map(|(index, call)| Some((call.id()?.as_str(), index))));
        by_id.sort_unstable();
        let mut strays = Vec::new();
        for spans in executions {
            let lane = self.tree.lane(spans[0].0, Some(&spans[0].1.setting.agent));
            let turns = self.turns_before(spans[0].0.start, &lane);
            match self.match_by_id(&by_id, &spans, turns[0]) {
                Some(index) => self.calls[index].spans = spans,
                None => strays.push((spans, lane, turns)),
            }
        }
        let mut unexecuted = proposed;
        for with_arguments in [true, false] {
            strays.retain_mut(|(spans, _, turns)| {
                let mut matches = turns
                    .iter()
                    .flatten()
                    .filter_map(|turn| self.match_by_name(&mut unexecuted[*turn], spans, with_arguments));
                matches.next().inspect(|index| self.calls[*index].spans = std::mem::take(spans)).is_none()
            });
        }
        if strays.is_empty() {
            return;
        }
        for (spans, lane, [turn, _]) in strays {
            let Some(tool) = tool_of(&spans) else { continue };
            self.calls.push(Joined { turn, lane, tool, proposal: None, spans, reply: None });
        }
        let turns = &self.turns;
        self.calls.sort_by_key(|call| {
            (call.turn.map_or_else(|| call.first_record().start, |turn| turns[turn].start()), call.turn)
        });
    }

    /// The lane's last turn begun before `time`, and then one begun at that very time: some clocks give milliseconds.
    fn turns_before(&self, time: u64, lane: &Lane) -> [Option<usize>; 2] {
        let before = self.turns.partition_point(|turn| turn.start() < time);
        let until = self.turns.partition_point(|turn| turn.start() <= time);
        let tie = last_in_lane(&self.turns[before..until], lane).map(|index| before + index);
        [last_in_lane(&self.turns[..before], lane).or(tie).or(until.checked_sub(1)), tie]
    }

    fn match_by_id(&self, by_id: &[(&str, usize)], spans: &Spans<'r>, own_turn: Option<usize>) -> Option<usize> {
        let id = spans.iter().map(|(_, execution)| execution.invocation.id.as_str()).find(|id| !id.is_empty())?;
        let same = &by_id[by_id.partition_point(|(other, _)| *other < id)..];
        let same = &same[..same.partition_point(|(other, _)| *other == id)];
        let begun = same.partition_point(|(_, index)| self.start_of(&self.calls[*index]) <= spans[0].0.start);
        let near = || {
            same[..begun.max(1).min(same.len())]
                .iter()
                .rev()
                .take(REACH)
                .map(|(_, index)| (*index, &self.calls[*index]))
        };
        // An id that a turn gave to several calls tells nothing.
        let mut in_own_turn = near().filter(|(_, call)| call.turn == own_turn);
        let (index, call) = match (in_own_turn.next(), in_own_turn.next()) {
            (Some(_), Some(_)) => return None,
            (own, _) => own.or_else(|| near().next())?,
        };
        // The same id again is the same call run again, unless a later turn may have reused the id.
        let is_resumed = call.spans.first().is_none_or(|(_, earlier)| earlier.end.paused || call.turn == own_turn);
        let is_plausible = call.turn == own_turn || tool_of(spans).is_none_or(|tool| tool == call.tool);
        if is_resumed && is_plausible {
            call.pin().inspect(|pin| spans[0].1.invocation.pin.set(Some(*pin)));
        }
        (is_resumed && is_plausible).then_some(index)
    }

    fn match_by_name(&self, unexecuted: &mut Range<usize>, spans: &Spans<'r>, with_arguments: bool) -> Option<usize> {
        while unexecuted.start < unexecuted.end && !self.calls[unexecuted.start].spans.is_empty() {
            unexecuted.start += 1;
        }
        let tool = tool_of(spans)?;
        let mut open = unexecuted
            .clone()
            .take(REACH)
            .filter(|index| self.calls[*index].spans.is_empty() && self.calls[*index].tool == tool);
        if !with_arguments {
            return open.next();
        }
        let executed = spans.iter().map(|(_, execution)| &execution.invocation).find(|call| call.arguments.is_ok())?;
        let is_same = |proposed: &Invocation| {
            proposed.arguments == executed.arguments || proposed.fingerprint() == executed.fingerprint()
        };
        open.find(|index| self.calls[*index].invocations().any(is_same))
    }

    fn reply(&mut self, previous: &[Option<usize>]) {
        let mut ranges = vec![0..0; self.turns.len()];
        for (index, turn) in self.calls.iter().enumerate().filter_map(|(index, call)| Some((index, call.turn?))) {
            ranges[turn] = if ranges[turn].is_empty() { index..index + 1 } else { ranges[turn].start..index + 1 };
        }
        // `None` for an id that a turn gave to several calls.
        let mut awaited: HashMap<&str, Option<usize>> = HashMap::default();
        for (index, turn) in self.turns.iter().enumerate() {
            // Of one input's replies with the same id, the last is the new one.
            let singles = turn.inputs().rev().filter(|(_, input)| input.is_single);
            for (record, input) in turn.input().into_iter().chain(singles) {
                for reply in input.replies.iter().rev() {
                    if let Some(Some(call)) = awaited.remove(reply.id.as_str()) {
                        self.calls[call].reply = Some((record, reply));
                    }
                }
            }
            if let (Some(before), Some((record, input))) = (previous[index], turn.input()) {
                let repeated = self.turns[before].input().filter(|(_, earlier)| earlier.anchor == input.anchor);
                let added =
                    input.replies.get(repeated.map_or(0, |(_, earlier)| earlier.replies.len())..).unwrap_or_default();
                let calls = &mut self.calls[ranges[before].clone()];
                let is_in_step = |(call, reply): (&Joined<'_>, &Reply)| {
                    call.proposal.is_some()
                        && call.reply.is_none()
                        && (reply.tool.is_empty() || reply.tool == *call.tool)
                };
                if calls.len() == added.len() && calls.iter().zip(added).all(is_in_step) {
                    calls.iter_mut().zip(added).for_each(|(call, reply)| call.reply = Some((record, reply)));
                }
            }
            let own = ranges[index].clone();
            for (call, id) in own.clone().filter_map(|call| Some((call, self.calls[call].id()?))) {
                let is_repeated =
                    awaited.get(id.as_str()).is_some_and(|other| other.is_none_or(|other| own.contains(&other)));
                awaited.insert(id, (!is_repeated).then_some(call));
            }
        }
    }
}

fn as_tool(record: &Record) -> Option<(&Record, &Execution)> {
    if let Kind::Tool(execution) = &record.kind { Some((record, execution)) } else { None }
}

fn tool_of<'r>(spans: &Spans<'r>) -> Option<&'r Name> {
    spans.iter().map(|(_, execution)| &execution.invocation.tool).find(|tool| !tool.is_empty())
}

//! Takes one request through the runs: finds the agents' spans, judges them run by run, and splices in the marks.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Pipeline;
use super::marks::{self, Marks};
use super::resource::Resource;
use crate::dialect::shapes::ending;
use crate::dialect::{self, Evidence, Role, content};
use crate::otlp::item::{Item, skim_span};
use crate::otlp::splice::{Slot, Splice};
use crate::otlp::wire::{WireError, children};
use crate::otlp::{Malformed, Telemetry};
use crate::run::{Arrival, Context, Mark, Output, Run, RunKey};

const RESOURCE_GROUPS: u32 = 1;
const SCOPE_GROUPS: u32 = 2;
const ITEMS: u32 = 2;
/// These bound the memory that a huge request needs beside its own bytes, and how long it holds a lock.
const MAX_FOUND: usize = 1 << 14;
const MAX_ATTRIBUTES: usize = 1 << 18;
const MAX_AT_ONCE: usize = 2048;

struct Scope<'a> {
    resource: usize,
    group: Slot,
    name: &'a [u8],
}

/// A span or log record, and its run.
#[derive(Clone, Copy)]
struct Found {
    run: RunKey,
    start: u64,
    scope: usize,
    slot: Slot,
}

/// One that a run has taken.
struct Taken {
    id: u64,
    end: u64,
    was_marked: bool,
    found: Found,
    marks: Marks,
}

pub struct Request<'a> {
    pipeline: &'a Pipeline,
    context: Context<'a>,
    telemetry: Telemetry,
    body: &'a [u8],
    /// False after a panic: the request is then only counted, and stripped of content if that is asked for.
    judging: bool,
    item: Item<'a>,
    resources: Vec<Resource<'a>>,
    scopes: Vec<Scope<'a>>,
    /// Each with its place in `items`.
    of_agents: Vec<(Found, usize)>,
    items: Vec<Item<'a>>,
    attributes: usize,
    ordinary: Vec<Found>,
    splice: Splice,
}

impl<'a> Request<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        context: Context<'a>,
        telemetry: Telemetry,
        body: &'a [u8],
        judging: bool,
    ) -> Self {
        Self {
            pipeline,
            context,
            telemetry,
            body,
            judging,
            item: Item::default(),
            resources: Vec::new(),
            scopes: Vec::new(),
            of_agents: Vec::new(),
            items: Vec::new(),
            attributes: 0,
            ordinary: Vec::new(),
            splice: Splice::default(),
        }
    }

    /// How many items it has, and its new bytes unless they are the old.
    pub fn read(mut self) -> Result<(u64, Option<Vec<u8>>), Malformed> {
        let (body, mut items) = (self.body, 0);
        for group in Slot::whole(body).children(body, RESOURCE_GROUPS) {
            let resource = Resource::read(body, group?)?;
            let (group, is_judged) = (resource.group, self.is_live() && resource.is_judged());
            let found_before = self.scopes.len();
            self.resources.push(resource);
            for scope in group.children(body, SCOPE_GROUPS) {
                items += self.read_scope(scope?, self.judging && !is_judged)?;
            }
            if self.scopes.len() == found_before {
                self.resources.pop();
            }
        }
        self.judge_found();
        for resource in
            self.resources.iter().filter(|resource| resource.has_agent_spans.get() && self.pipeline.health.is_some())
        {
            resource.mark_as_judged(&mut self.splice);
        }
        Ok((items, (!self.splice.is_empty()).then(|| self.splice.apply(body))))
    }

    fn is_live(&self) -> bool {
        self.pipeline.health.is_some()
    }

    fn read_scope(&mut self, group: Slot, judging: bool) -> Result<u64, WireError> {
        let (body, scope, mut items) = (self.body, self.scopes.len(), 0);
        let name =
            children(group.bytes(body), 1).next().and_then(|scope| children(scope, 1).next()).unwrap_or_default();
        self.scopes.push(Scope { resource: self.resources.len() - 1, group, name });
        let Pipeline { mappings, allow_list, .. } = self.pipeline;
        let may_skim = judging && self.telemetry == Telemetry::Traces && mappings.is_empty() && allow_list.is_none();
        let mut is_needed = false;
        for slot in group.children(body, ITEMS) {
            let slot = slot?;
            items += 1;
            if self.telemetry == Telemetry::Metrics {
                continue;
            }
            let skimmed = if may_skim { skim_span(slot.bytes(body), dialect::is_agent_key)? } else { None };
            match skimmed {
                Some((0, _)) => {}
                Some((id, start)) => {
                    self.ordinary.push(Found { run: RunKey { id, is_trace: true }, start, scope, slot });
                    is_needed = true;
                }
                None => {
                    self.item.read(self.telemetry, slot.bytes(body))?;
                    is_needed |= self.sort_out(scope, slot, judging);
                }
            }
            if self.of_agents.len() + self.ordinary.len() >= MAX_FOUND || self.attributes >= MAX_ATTRIBUTES {
                self.judge_found();
            }
        }
        if !is_needed {
            self.scopes.pop();
        }
        Ok(items)
    }

    /// Files the item at hand under its run; false if it has none.
    fn sort_out(&mut self, scope: usize, slot: Slot, judging: bool) -> bool {
        let (item, mappings, head) = (&self.item, &self.pipeline.mappings, &self.item.head);
        let mut found = Found { run: RunKey { id: head.trace_id, is_trace: true }, start: head.start, scope, slot };
        let is_span = self.telemetry == Telemetry::Traces;
        let is_agents = judging
            && if is_span { dialect::may_be_agents(item, mappings) } else { self.evidence(item, scope).is_some() };
        if is_agents && head.trace_id == 0 {
            found.run = self.run_without_trace(scope).unwrap_or(found.run);
        }
        if is_agents && found.run.id != 0 {
            self.of_agents.push((found, self.items.len()));
            self.attributes += item.attributes.len();
            self.items.push(item.clone());
        } else if self.pipeline.allow_list.is_some()
            && (content::is_from_agent(item, self.scopes[scope].name) || dialect::may_be_agents(item, mappings))
        {
            self.write(&found, &Marks::default(), false);
            self.note_trace(&found);
        } else if found.run.id != 0 && (judging && is_span || self.pipeline.allow_list.is_some()) {
            self.ordinary.push(found);
        } else {
            return false;
        }
        true
    }

    /// So that the other spans of a trace that is not judged here lose their content too.
    fn note_trace(&self, found: &Found) {
        if self.judging && found.run.id != 0 {
            let (runs, mut output) = (&self.pipeline.runs, Output::default());
            runs.update(found.run, true, self.context, &mut output, |run| self.add(run, &self.item, found.scope, None));
            self.pipeline.finish(self.context, &mut output);
        }
    }

    fn evidence(&self, item: &Item<'a>, scope: usize) -> Option<Evidence<'a>> {
        let read = if self.telemetry == Telemetry::Traces { dialect::read_span } else { dialect::read_log };
        read(item, self.scopes[scope].name, &self.pipeline.mappings)
    }

    /// The conversation stands for the run. A call with neither is a run by itself.
    fn run_without_trace(&self, scope: usize) -> Option<RunKey> {
        let evidence = self.evidence(&self.item, scope)?;
        let service = &self.resources[self.scopes[scope].resource].source(&self.pipeline.labels).service;
        let name = match evidence.conversation.raw() {
            [] => matches!(evidence.role, Role::Tool(_)).then_some(self.item.head.raw)?,
            conversation => conversation,
        };
        Some(RunKey { id: xxh3_128_with_seed(name, xxh3_64(service.as_bytes())), is_trace: false })
    }

    fn judge_found(&mut self) {
        let (pipeline, context) = (self.pipeline, self.context);
        let (mut found, mut taken, mut output) = (std::mem::take(&mut self.of_agents), Vec::new(), Output::default());
        found.sort_unstable_by_key(|(found, _)| (found.run, found.start));
        let items = std::mem::take(&mut self.items);
        self.attributes = 0;
        for of_run in found.chunk_by(|a, b| a.0.run == b.0.run).flat_map(|of_run| of_run.chunks(MAX_AT_ONCE)) {
            let judge = |run: &mut Run| self.judge_run(run, of_run, &items, &mut taken);
            pipeline.runs.update(of_run[0].0.run, true, context, &mut output, judge);
            taken.drain(..).for_each(|taken| self.write(&taken.found, &taken.marks, taken.was_marked));
            pipeline.finish(context, &mut output);
        }
        let mut found = std::mem::take(&mut self.ordinary);
        for of_run in found.chunk_by_mut(|a, b| a.run == b.run).flat_map(|of_run| of_run.chunks_mut(MAX_AT_ONCE)) {
            let is_known = pipeline
                .runs
                .update(of_run[0].run, false, context, &mut output, |run| self.link(run, of_run))
                .is_some();
            if is_known {
                of_run.iter().for_each(|found| self.write(found, &Marks::default(), false));
                pipeline.finish(context, &mut output);
            }
        }
    }

    /// Returns the item's id in the run.
    fn add(&self, run: &mut Run, item: &Item<'a>, scope: usize, evidence: Option<&Evidence<'a>>) -> u64 {
        let (head, is_log) = (&item.head, self.telemetry == Telemetry::Logs);
        let id = if is_log || head.span_id == 0 { xxh3_64(head.raw) } else { head.span_id };
        let source = self.resources[self.scopes[scope].resource].source(&self.pipeline.labels);
        run.add(&Arrival { id, head, is_log, source, error: ending::error_of(item), evidence }, self.context);
        id
    }

    fn judge_run(&mut self, run: &mut Run, found: &[(Found, usize)], items: &[Item<'a>], taken: &mut Vec<Taken>) {
        run.reserve(found.len());
        for &(found, place) in found {
            let (item, scope) = (&items[place], &self.scopes[found.scope]);
            let id = match &self.evidence(item, found.scope) {
                Some(evidence) => self.add(run, item, found.scope, Some(evidence)),
                None if self.pipeline.allow_list.is_some() && content::is_from_agent(item, scope.name) => 0,
                None => {
                    self.ordinary.push(found);
                    continue;
                }
            };
            self.resources[scope.resource].has_agent_spans.set(true);
            let was_marked = marks::is_marked(item);
            taken.push(Taken { id, end: item.head.end, was_marked, found, marks: Marks::default() });
        }
        if !self.is_live() {
            taken.clear();
            return run.end_request();
        }
        taken.sort_unstable_by_key(|taken| taken.id);
        run.preview(self.context, &mut |mark, judgement| {
            let (Mark::ToolSpan(id) | Mark::ModelSpan(id)) = mark;
            let first = taken.partition_point(|taken| taken.id < id);
            for taken in taken[first..].iter_mut().take_while(|taken| taken.id == id) {
                match mark {
                    Mark::ToolSpan(_) => taken.marks.add_execution(self.telemetry, judgement),
                    Mark::ModelSpan(_) => taken.marks.add_proposal(judgement, taken.end),
                }
            }
        });
    }

    /// Ordinary spans tie an agent's spans together, and one of them is often the root. Children go first.
    fn link(&mut self, run: &mut Run, found: &mut [Found]) {
        found.sort_by_key(|found| std::cmp::Reverse(found.start));
        let are_spans = self.judging && self.telemetry == Telemetry::Traces;
        for found in found.iter().filter(|_| are_spans) {
            if self.item.read(self.telemetry, found.slot.bytes(self.body)).is_ok() && run.has_use_for(&self.item.head) {
                self.add(run, &self.item, found.scope, None);
            }
        }
        run.end_request();
    }

    fn write(&mut self, found: &Found, marks: &Marks, was_marked: bool) {
        let (telemetry, allow_list) = (self.telemetry, self.pipeline.allow_list.as_ref());
        if marks.is_empty() && allow_list.is_none() {
            return;
        }
        let scope = &self.scopes[found.scope];
        let (mut item, mut unmarked) = (found.slot.bytes(self.body), Vec::new());
        let is_rewritten = was_marked && !marks.is_empty();
        if is_rewritten {
            marks::copy_unmarked(telemetry, item, &mut unmarked);
            item = &unmarked;
        }
        let around = [self.resources[scope.resource].group, scope.group];
        self.splice.edit(around, found.slot, !is_rewritten && allow_list.is_none(), |out| {
            match allow_list {
                Some(allow_list) => allow_list.copy(telemetry, item, out),
                None if is_rewritten => out.extend_from_slice(item),
                None => {}
            }
            marks.append_to(out);
        });
    }
}

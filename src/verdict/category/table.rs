//! A table of category rules, compiled for matching.

use anyhow::{Context, ensure};

use super::cause::Cause;
use super::phrase::{Phrase, PhraseIndex};
use super::signs::LAST_LINES;
use super::text::line_matches;
use super::words::Word;
use crate::call::Name;
use crate::config::categories::{CategoryRule, Label};
use crate::config::rules::any_matches;

pub struct Rule {
    pub id: Name,
    pub label: Option<Label>,
    pub weak: bool,
    tools: Vec<String>,
    exit_codes: Vec<i64>,
    unless: Vec<Phrase>,
}

impl Rule {
    fn covers(&self, tool: &str) -> bool {
        self.tools.is_empty() || any_matches(&self.tools, tool)
    }
}

#[derive(Default)]
pub struct Table {
    rules: Vec<Rule>,
    phrases: PhraseIndex,
    first_line: LineIndex,
    last_lines: LineIndex,
}

impl Table {
    pub fn compile<'a>(rules: impl IntoIterator<Item = &'a CategoryRule>) -> anyhow::Result<Self> {
        let mut table = Self::default();
        for rule in rules {
            let place = rule.place.as_ref().map_or_else(String::new, |place| format!("{place}: "));
            table.add(rule).with_context(|| format!("{place}category rule {:?}", rule.id))?;
        }
        Ok(table)
    }

    fn add(&mut self, rule: &CategoryRule) -> anyhow::Result<()> {
        let has_lines = !(rule.first_line.is_empty() && rule.last_lines.is_empty());
        let has_causes = !(rule.types.is_empty() && rule.phrases.is_empty() && rule.exit_codes.is_empty());
        ensure!(!rule.id.is_empty(), "its id is empty");
        ensure!(has_lines || has_causes, "it needs one of first_line, last_lines, types, phrases and exit_codes");
        ensure!(rule.category.is_some() || !has_causes, "it needs a category");
        ensure!(!rule.exit_codes.contains(&0), "exit code 0 is never a failure");
        let parse = |phrase: &String| Phrase::parse(phrase).with_context(|| format!("phrase {phrase:?}"));
        let position = self.rules.len();
        for phrase in &rule.phrases {
            self.phrases.insert(position, parse(phrase)?);
        }
        for name in &rule.types {
            self.phrases.insert(position, Phrase::of_type(name));
        }
        for (index, patterns) in [(&mut self.first_line, &rule.first_line), (&mut self.last_lines, &rule.last_lines)] {
            patterns.iter().try_for_each(|pattern| index.insert(position, pattern))?;
        }
        self.rules.push(Rule {
            id: rule.id.as_str().into(),
            label: rule.category,
            weak: rule.weak,
            tools: rule.tools.clone(),
            exit_codes: rule.exit_codes.clone(),
            unless: rule.unless.iter().map(parse).collect::<anyhow::Result<_>>()?,
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn knows_first_line(&self, tool: &str, line: &[u8]) -> bool {
        self.first_line.rules_of(line).any(|rule| self.rules[rule].covers(tool))
    }

    pub fn knows_last_line(&self, tool: &str, line: &[u8]) -> bool {
        self.last_lines.rules_of(line).any(|rule| self.rules[rule].covers(tool))
    }

    /// The position of the first rule that matches `words`, the exit code, or the lines at the ends of the output.
    pub fn first_match(&self, tool: &str, exit_code: Option<i64>, cause: &Cause, words: &[Word]) -> Option<usize> {
        let mut matched: Vec<bool> =
            self.rules.iter().map(|rule| exit_code.is_some_and(|code| rule.exit_codes.contains(&code))).collect();
        self.phrases.rules_in(words, |rule| matched[rule] = true);
        let first = cause.lines.iter().take(1).flat_map(|line| self.first_line.rules_of(line.as_bytes()));
        let last = cause.lines.iter().rev().take(LAST_LINES).flat_map(|line| self.last_lines.rules_of(line.as_bytes()));
        first.chain(last).for_each(|rule| matched[rule] = true);
        let is_vetoed = |rule: &Rule| {
            let words = if rule.unless.is_empty() { Vec::new() } else { cause.everything() };
            rule.unless.iter().any(|phrase| phrase.is_in(&words))
        };
        let mut rules = self.rules.iter().zip(matched);
        rules.position(|(rule, matched)| matched && rule.label.is_some() && rule.covers(tool) && !is_vetoed(rule))
    }

    pub fn rule(&self, position: usize) -> &Rule {
        &self.rules[position]
    }
}

/// Line patterns by the byte that a line must start with.
#[derive(Default)]
struct LineIndex {
    patterns: Vec<(usize, Box<[u8]>)>,
    by_first_byte: Vec<Vec<u32>>,
}

impl LineIndex {
    fn insert(&mut self, rule: usize, pattern: &str) -> anyhow::Result<()> {
        let pattern = pattern.trim_start().to_ascii_lowercase().into_bytes();
        let first_bytes = match *pattern.first().context("a line pattern is empty")? {
            b'*' => 0..=u8::MAX,
            b'#' => b'#'..=b'9',
            byte => byte..=byte,
        };
        self.by_first_byte.resize(256, Vec::new());
        first_bytes.for_each(|byte| self.by_first_byte[usize::from(byte)].push(self.patterns.len() as u32));
        self.patterns.push((rule, pattern.into()));
        Ok(())
    }

    fn rules_of<'a>(&'a self, line: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let line = line.trim_ascii_start();
        let candidates = line.first().and_then(|byte| self.by_first_byte.get(usize::from(byte.to_ascii_lowercase())));
        let patterns = candidates.into_iter().flatten().map(|index| &self.patterns[*index as usize]);
        patterns.filter(move |(_, pattern)| line_matches(pattern, line)).map(|(rule, _)| *rule)
    }
}

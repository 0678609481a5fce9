//! Reads a framework's error for whether it refused a call, and why.
//!
//! A tool's body can raise the same exceptions, so the text must name the tool or be a framework's own phrase.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::schema::MAX_LISTED;
use super::{path, wording};
use crate::call::{Name, Violation, ViolationKind, name_of};

/// Frameworks say it first, and then echo the arguments or a stack.
const HEAD_BYTES: usize = 400;
const DETAIL_BYTES: usize = 8 << 10;

/// `§` is the tool's name. Texts are compared in lower case, without quotes.
const UNKNOWN_TOOL: [&str; 15] = [
    "unknown tool §",
    "unknown tool: §",
    "unknown tool name: §",
    "tool § not found",
    "tool § is not found",
    "function § not found",
    "function § is not found",
    "§ is not a valid tool",
    "unavailable tool §",
    "no such tool: §",
    "no such tool available: §",
    "tool not found: §",
    "tool not found: {tool_name: §",
    "tool not found: {tool_name:§",
    "§() failed as no tool",
];
const BAD_ARGUMENTS: [&str; 20] = [
    "validation error for §",
    "validation errors for §",
    "validation error for call[§]",
    "validation errors for call[§]",
    "validation error for §arguments",
    "validation errors for §arguments",
    "validation failed for §",
    "validation failed for tool §",
    "invalid input for tool §",
    "invalid json input for tool §",
    "invalid arguments for tool §",
    "tool § received invalid arguments",
    "§() got an unexpected keyword",
    "§() missing",
    "§() failed as the following mandatory",
    "validation failed for input parameters",
    "argument parsing failed",
    "is not in the tools input schema",
    "error occurred while parsing tool arguments",
    "received tool input did not match expected schema",
];
/// One of these is in every phrase above.
const CUES: [&str; 6] = ["tool", "valid", "not found", "() ", "parsing", "function"];

#[derive(Clone, Debug, PartialEq)]
pub enum Rejection {
    UnknownTool,
    /// Empty when only a bound was broken, which the model may never have been shown.
    Arguments(Vec<Violation>),
}

fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn folded(text: &str) -> String {
    head(text, HEAD_BYTES)
        .chars()
        .filter(|c| !matches!(c, '\'' | '"' | '`' | '\\'))
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// A result such as a list of search hits can quote any phrase.
fn is_data(text: &str) -> bool {
    text.starts_with(['{', '[']) && !text.contains("error")
}

fn says(text: &str, phrases: &[&str], tool: &str) -> bool {
    phrases.iter().any(|phrase| {
        let Some((before, after)) = phrase.split_once('§') else { return text.contains(phrase) && !is_data(text) };
        !tool.is_empty()
            && text.match_indices(tool).any(|(at, _)| {
                let (left, right) = (&text[..at], &text[at + tool.len()..]);
                let stands_alone = !left.ends_with(is_word) && (!after.is_empty() || !right.starts_with(is_word));
                stands_alone && left.ends_with(before) && right.starts_with(after)
            })
    })
}

/// Whether a text is worth reading for a rejection.
pub fn may_be_rejection(text: &str) -> bool {
    static SEARCH: LazyLock<AhoCorasick> = LazyLock::new(|| {
        AhoCorasick::builder().ascii_case_insensitive(true).build(CUES).expect("the cues are plain text")
    });
    SEARCH.is_match(head(text, HEAD_BYTES))
}

/// The part of an error that [`names_unknown_tool`] needs, if it could say so of any tool.
pub fn unknown_tool_text(text: &str) -> Option<String> {
    let text = folded(text);
    let has_phrase = |phrase: &&str| phrase.split('§').all(|words| text.contains(words));
    UNKNOWN_TOOL.iter().any(has_phrase).then_some(text)
}

pub fn names_unknown_tool(folded_text: &str, tool: &str) -> bool {
    says(folded_text, &UNKNOWN_TOOL, &tool.to_ascii_lowercase())
}

/// `marked` says that the framework flagged it as a failure of validation.
pub fn read(tool: &str, text: &str, marked: bool, private: bool) -> Option<Rejection> {
    let (start, tool) = (folded(text), tool.to_ascii_lowercase());
    if !marked && says(&start, &UNKNOWN_TOOL, &tool) {
        return Some(Rejection::UnknownTool);
    }
    if !marked && !says(&start, &BAD_ARGUMENTS, &tool) {
        return None;
    }
    let mut faults = faults(&head(text, DETAIL_BYTES).replace("\\n", "\n"));
    if faults.is_empty() {
        let broken_json =
            ["jsonparseerror", "could not be parsed", "with valid json"].iter().any(|sign| start.contains(sign));
        faults.push((if broken_json { ViolationKind::MalformedJson } else { ViolationKind::Other }, Name::default()));
    }
    if faults.iter().all(|(kind, _)| *kind == ViolationKind::OutOfRange) {
        faults.clear();
    }
    let violation = |(kind, field): (ViolationKind, Name)| {
        // Below the top, a key may be one of a free-form map.
        let keys = field.split('.').filter(|key| !key.is_empty()).take(if private { 1 } else { usize::MAX });
        let path = name_of(&keys.fold(String::new(), |pointer, key| path::child(&pointer, key)));
        Violation { kind, message: message(kind, &path), path }
    };
    Some(Rejection::Arguments(faults.into_iter().take(MAX_LISTED).map(violation).collect()))
}

fn message(kind: ViolationKind, path: &str) -> String {
    let name = wording::parameter(path);
    match kind {
        ViolationKind::MissingRequired => format!("{name} is required"),
        ViolationKind::WrongType => format!("{name} has the wrong type"),
        ViolationKind::UnknownParameter => wording::no_parameter(path, None),
        ViolationKind::NotInEnum => format!("{name} is not one of the allowed values"),
        ViolationKind::OutOfRange => format!("{name} is out of range"),
        ViolationKind::BadFormat => format!("{name} has the wrong format"),
        ViolationKind::MalformedJson => "the arguments are not valid JSON".to_owned(),
        ViolationKind::UnknownTool | ViolationKind::Other => format!("the framework's validation refused {name}"),
    }
}

/// The faults that pydantic, zod or Python itself lists, each with its dotted field.
fn faults(text: &str) -> Vec<(ViolationKind, Name)> {
    static PATTERNS: LazyLock<[Regex; 8]> = LazyLock::new(|| {
        [
            r"(?m)^(?<field>[[:word:].-]*)\n  [^\n]*?\[type=(?<kind>[a-z_]+)",
            r#""type": *"(?<kind>[a-z_]+)",[ \n]*"loc": *\[[ \n]*"?(?<field>[[:word:]-]*)"#,
            r"(?m)^- (?<field>[[:word:].-]+): (?<kind>[^\n]+)",
            r"(?m)^✖ (?<kind>[^\n]+)\n +→ at (?<field>[[:word:].-]+)",
            r#""path": *\[[ \n]*"?(?<field>[[:word:]-]*)[^\]]*\],[ \n]*"message": *"(?<kind>[^\n]*)"#,
            r"(?<kind>(Invalid input: expected|Invalid option:|Too big:|Too small:)[^\n]*?) at (?<field>[[:word:].-]+)",
            r"Argument (?<field>[[:word:]]+) (?<kind>is not in the tool)",
            r"\(\) (?<kind>got an unexpected keyword|missing [0-9]+ required [a-z-]+) arguments?:? '(?<field>[[:word:]]+)'",
        ]
        .map(|pattern| Regex::new(pattern).expect("the patterns are fixed"))
    });
    let text = text.split("Provided arguments").next().unwrap_or(text);
    let found = PATTERNS
        .iter()
        .map(|pattern| pattern.captures_iter(text).map(|fault| (kind_of(&fault["kind"]), name_of(&fault["field"]))));
    let mut faults = found.map(Vec::from_iter).find(|faults| !faults.is_empty()).unwrap_or_default();
    faults.dedup();
    faults
}

fn kind_of(words: &str) -> ViolationKind {
    const KINDS: [(ViolationKind, &[&str]); 7] = [
        (ViolationKind::MalformedJson, &["json_invalid"]),
        (
            ViolationKind::UnknownParameter,
            &["extra_forbidden", "unexpected_keyword", "unexpected keyword", "Unrecognized key", "not in the tool"],
        ),
        (ViolationKind::MissingRequired, &["missing", "received undefined", "Required"]),
        (ViolationKind::NotInEnum, &["literal_error", "enum", "Invalid option"]),
        (
            ViolationKind::OutOfRange,
            &["_than", "too_long", "too_short", "Too big", "Too small", " than ", "at most", "at least"],
        ),
        (ViolationKind::BadFormat, &["pattern", "url_", "uuid_", "date", "Invalid email", "Invalid string"]),
        (ViolationKind::WrongType, &["_type", "_parsing", "int_from_float", ", received "]),
    ];
    let known = KINDS.into_iter().find(|(_, signs)| signs.iter().any(|sign| words.contains(sign)));
    known.map_or(ViolationKind::Other, |(kind, _)| kind)
}

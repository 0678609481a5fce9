//! Identifiers in a call's arguments, and whether a text shows one.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde_json::Value;

use super::path;
use crate::call::{Name, name_of};
use crate::config::judging::Grounding;
use crate::config::rules::any_matches;

const ID_WORDS: [&str; 7] = ["id", "ids", "uuid", "guid", "token", "hash", "sku"];
/// A shorter value turns up inside others by chance, so it must stand alone.
const SUBSTRING_FROM: usize = 6;
const MAX_IDENTIFIERS: usize = 64;
const MAX_IDENTIFIER_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub struct Identifier {
    pub path: Name,
    /// In lower case, without a leading `#`.
    pub value: Name,
}

pub fn identifiers(tool: &str, arguments: &str, settings: &Grounding) -> Vec<Identifier> {
    static KEY_ENDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let ends = ID_WORDS.map(|word| format!("{word}\""));
        AhoCorasick::builder().ascii_case_insensitive(true).build(ends).expect("the words are plain text")
    });
    let mut found = Vec::new();
    if settings.enabled
        && KEY_ENDS.is_match(arguments)
        && let Ok(arguments) = serde_json::from_str(arguments)
    {
        collect(&arguments, false, &mut String::new(), &mut found);
        found.retain(|identifier| !is_ignored(tool, &identifier.path, settings));
    }
    found
}

fn is_ignored(tool: &str, pointer: &str, settings: &Grounding) -> bool {
    settings.ignore.iter().any(|exception| {
        exception.tool.as_ref().is_none_or(|pattern| any_matches(std::slice::from_ref(pattern), tool))
            && exception
                .parameter
                .as_ref()
                .is_none_or(|name| name == pointer || path::keys(pointer).any(|key| key == *name))
    })
}

fn collect(value: &Value, under_id_key: bool, pointer: &mut String, found: &mut Vec<Identifier>) {
    let length = pointer.len();
    let mut descend = |key: &str, inner, under_id_key| {
        path::push(pointer, key);
        collect(inner, under_id_key, pointer, found);
        pointer.truncate(length);
    };
    let text = match value {
        Value::Object(members) => return members.iter().for_each(|(key, inner)| descend(key, inner, is_id_key(key))),
        Value::Array(elements) => {
            return elements
                .iter()
                .enumerate()
                .for_each(|(index, inner)| descend(&index.to_string(), inner, under_id_key));
        }
        Value::String(text) if under_id_key => text.trim().trim_start_matches('#').to_lowercase(),
        Value::Number(number) if under_id_key && !number.is_f64() => number.to_string(),
        _ => return,
    };
    if (1..=MAX_IDENTIFIER_BYTES).contains(&text.len()) && found.len() < MAX_IDENTIFIERS {
        found.push(Identifier { path: name_of(pointer), value: text.into() });
    }
}

/// Whether its last word is one for an identifier, in snake, kebab or camel case.
fn is_id_key(key: &str) -> bool {
    ID_WORDS.iter().any(|word| {
        let Some((before, last)) = key.len().checked_sub(word.len()).and_then(|at| key.split_at_checked(at)) else {
            return false;
        };
        if !last.eq_ignore_ascii_case(word) {
            return false;
        }
        // The second letter tells `APIToken` from `GRID`.
        let follows_word = before.ends_with(char::is_lowercase) || last.chars().nth(1).is_some_and(char::is_lowercase);
        !before.ends_with(char::is_alphabetic) || follows_word && last.starts_with(char::is_uppercase)
    })
}

impl Identifier {
    fn places<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        let value = self.value.as_bytes();
        // Digits and signs are rarer than letters, and have no case.
        let key = value.iter().rposition(|byte| !byte.is_ascii_alphabetic()).unwrap_or(0);
        let starts = memchr::memchr2_iter(value[key], value[key].to_ascii_uppercase(), text)
            .filter_map(move |at| at.checked_sub(key));
        starts.filter(|start| {
            text.get(*start..start + value.len()).is_some_and(|found| found.eq_ignore_ascii_case(value))
        })
    }

    pub fn is_shown_in(&self, text: &[u8]) -> bool {
        if !self.value.is_ascii() {
            return String::from_utf8_lossy(text).to_lowercase().contains(self.value.as_str());
        }
        let is_apart = |neighbour: Option<&u8>| !neighbour.is_some_and(u8::is_ascii_alphanumeric);
        self.places(text).any(|start| {
            self.value.len() >= SUBSTRING_FROM
                || is_apart(text[..start].last()) && is_apart(text.get(start + self.value.len()))
        })
    }

    /// False only if no JSON text with these bytes could show it, so that most messages need no reading.
    pub fn may_be_in_json(&self, json: &[u8]) -> bool {
        let may_be_escaped = self.value.bytes().any(|byte| !byte.is_ascii_alphanumeric() && !b"-_.:@ ".contains(&byte));
        may_be_escaped || self.places(json).next().is_some()
    }
}

//! Turns a message into the words that phrases match. `ResourceNotFound`, `NOT_FOUND` and "not found" read alike, and
//! what the message only echoes (quoted values, paths, options) is hidden.

use smol_str::{SmolStr, StrExt};

use super::text::is_any;

pub type Word = SmolStr;

/// Before and after each line.
pub const BREAK: Word = Word::new_inline("\n");
/// Starts the line of an error type.
pub const TYPE: Word = Word::new_inline("\0");
pub const HIDDEN: Word = Word::new_inline("@");
pub const COLON: Word = Word::new_inline(":");

/// A quotation after one of these is the message itself.
const MESSAGE_KEYS: &[&str] = &[
    "message",
    "msg",
    "detail",
    "details",
    "error",
    "err",
    "errors",
    "reason",
    "code",
    "status",
    "title",
    "description",
    "text",
    "error_message",
    "error_description",
    "errormessage",
    "errorcode",
    "error_code",
    "error_type",
    "status_code",
    "statuscode",
    "keyword",
];
/// A longer quotation is more likely two stray quotes.
const MAX_QUOTATION: usize = 400;

pub fn push_type(words: &mut Vec<Word>, name: &str) {
    words.push(TYPE);
    push_parts(words, name.rsplit('.').next().unwrap_or(name));
    words.push(BREAK);
}

pub fn push_line(words: &mut Vec<Word>, line: &str) {
    push_text(words, line);
    words.push(BREAK);
}

pub fn push_text(words: &mut Vec<Word>, text: &str) {
    let (mut rest, mut key) = (text, "");
    while let Some(first) = rest.chars().next() {
        let length = if let Some((inner, length)) = quotation(rest) {
            let is_key = rest[length..].starts_with(':') && (is_any(inner.as_bytes(), MESSAGE_KEYS) || inner == "type");
            let is_message = is_message_key(key)
                || (key.is_empty() && is_sentence(inner, &text[..text.len() - rest.len()]))
                || (key == "type" && inner.contains('_') || inner == "missing");
            if is_key || is_message || inner == "NoneType" {
                push_text(words, inner);
            } else {
                words.push(HIDDEN);
            }
            key = if is_key { inner } else { "" };
            length + usize::from(is_key)
        } else if is_separator(first) {
            if first == ':'
                && rest.starts_with(": ")
                && !rest[2..].starts_with(|next: char| next.is_ascii_digit() || next == '-')
            {
                words.push(COLON);
            }
            // "error: 'x' is not defined" quotes a value; `message="…"` and `"message": "…"` do not.
            if first == ':' && key.starts_with(char::is_alphabetic) && !is_any(key.as_bytes(), &["message", "details"])
            {
                key = "";
            }
            first.len_utf8()
        } else {
            let token = token(rest);
            if is_echoed(token, key, &rest[token.len()..]) {
                words.push(HIDDEN);
            } else {
                push_parts(words, token);
            }
            key = token;
            token.len()
        };
        rest = &rest[length..];
    }
}

/// As in `{"email": ["This field is required."]}`.
fn is_sentence(quoted: &str, before: &str) -> bool {
    before.trim_end().ends_with('[') && quoted.starts_with(char::is_uppercase) && quoted.ends_with('.')
}

fn is_message_key(key: &str) -> bool {
    is_any(key.as_bytes(), MESSAGE_KEYS) || (key.ends_with("Error") || key.ends_with("Exception"))
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "\"'`‘’“”()[]{}<>,;:=|\\".contains(character)
}

/// Up to the next separator, but whole if it is a contraction, a URL or `file:line`.
fn token(text: &str) -> &str {
    let is_url = text.starts_with("http://") || text.starts_with("https://");
    let ends = |(at, character): &(usize, char)| {
        let mut after = text[*at..].chars().skip(1);
        match character {
            '\'' | '’' => !after.next().is_some_and(char::is_alphabetic),
            ':' => !after.next().is_some_and(|next| next == '/' || next.is_ascii_digit()),
            '=' => !is_url,
            other => is_separator(*other),
        }
    };
    &text[..text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at)]
}

/// What is quoted at the start of a text, and the length with its quotes.
fn quotation(text: &str) -> Option<(&str, usize)> {
    let opening = text.chars().next()?;
    let closing: &[char] = match opening {
        '"' => &['"'],
        '\'' => &['\''],
        '`' => &['`', '\''],
        '‘' => &['’'],
        '“' => &['”'],
        _ => return None,
    };
    let inner = &text[opening.len_utf8()..];
    let (end, quote) = inner.char_indices().take(MAX_QUOTATION).find(|(at, character)| {
        closing.contains(character)
            && !inner[..*at].ends_with('\\')
            && !inner[at + character.len_utf8()..].starts_with(char::is_alphanumeric)
    })?;
    Some((&inner[..end], opening.len_utf8() + end + quote.len_utf8()))
}

/// An option, a path, a URL, a file name, or the name of a tool or function.
fn is_echoed(token: &str, before: &str, after: &str) -> bool {
    let is_option = token.starts_with('-') && token.trim_start_matches('-').starts_with(char::is_alphabetic);
    let is_path =
        token.contains('/') && !token.starts_with("HTTP/") && !is_any(token.as_bytes(), &["i/o", "input/output"]);
    let file = token.split(':').next().unwrap_or(token).trim_end_matches('.');
    let is_file = file.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.len() <= 4 && extension.starts_with(|first: char| first.is_ascii_lowercase()) && extension.is_ascii()
    });
    let is_function = token.contains('_') && (before.eq_ignore_ascii_case("tool") || after.starts_with("()"));
    token.is_ascii() && (is_option || is_path || is_file || is_function)
}

/// Splits at punctuation, at changes of case and between letters and digits. A Chinese character is a word.
fn push_parts(words: &mut Vec<Word>, token: &str) {
    let is_ideograph = |character: char| character >= '\u{2e80}';
    for run in token.split(|character: char| !character.is_alphanumeric() && !matches!(character, '\'' | '’')) {
        let mut start = 0;
        let mut characters = run.char_indices().peekable();
        while let Some((_, this)) = characters.next() {
            let (end, next) = characters.peek().copied().unwrap_or((run.len(), ' '));
            let starts_word = || run[end..].chars().nth(1).is_some_and(char::is_lowercase);
            let ends_word = end == run.len()
                || this.is_numeric() != next.is_numeric()
                || (next.is_uppercase() && (this.is_lowercase() || starts_word()))
                || is_ideograph(this)
                || is_ideograph(next);
            if ends_word {
                let word = &run[std::mem::replace(&mut start, end)..end];
                words.push(match word.contains(['\'', '’']) {
                    true => word.replace(['\'', '’'], "").to_lowercase_smolstr(),
                    false => word.to_lowercase_smolstr(),
                });
            }
        }
    }
}

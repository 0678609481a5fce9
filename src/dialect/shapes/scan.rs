//! Finds where JSON values begin and end, without parsing or checking them.
//!
//! It also reads backwards, so that the end of a long history costs nothing of its beginning.

use std::borrow::Cow;

const ONES: u64 = u64::from_ne_bytes([1; 8]);

/// The high bit is set in the first byte of `word` that equals `byte`, and in none before it.
#[inline]
fn first_equal(word: u64, byte: u8) -> u64 {
    let zeroed = word ^ (ONES * u64::from(byte));
    zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
}

/// The index after the quote that closes the string whose content starts at `at`.
#[inline]
pub fn string_end(json: &[u8], mut at: usize) -> Option<usize> {
    // Most strings end, or hold an escape, too soon to be worth a call of memchr.
    let mut plain_words = 0;
    loop {
        let rest = json.get(at..)?;
        match rest.first_chunk() {
            Some(word) if plain_words < 4 => {
                let word = u64::from_le_bytes(*word);
                let found = first_equal(word, b'"') | first_equal(word, b'\\');
                if found == 0 {
                    (at, plain_words) = (at + 8, plain_words + 1);
                    continue;
                }
                at += found.trailing_zeros() as usize / 8;
            }
            Some(_) => at += memchr::memchr2(b'"', b'\\', rest)?,
            None => at += rest.iter().position(|byte| matches!(byte, b'"' | b'\\'))?,
        }
        if json[at] == b'"' {
            return Some(at + 1);
        }
        (at, plain_words) = (at + 2, 0);
    }
}

/// The length of the value that `json` starts with; `None` if the text ends inside it.
#[inline]
pub fn value_len(json: &[u8]) -> Option<usize> {
    match json.first()? {
        b'"' => string_end(json, 1),
        b'{' | b'[' => container_len(json),
        _ => json.iter().position(|byte| matches!(byte, b',' | b'}' | b']')).filter(|length| *length > 0),
    }
}

fn container_len(json: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        let byte = *json.get(at)?;
        at += 1;
        match byte {
            b'"' => at = string_end(json, at)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
}

/// Where the object that `json` ends with starts.
pub fn last_object_start(json: &[u8]) -> Option<usize> {
    json.last().filter(|byte| **byte == b'}')?;
    let (mut at, mut depth) = (json.len(), 0_usize);
    loop {
        at = at.checked_sub(1)?;
        match json[at] {
            b'"' => at = opening_quote(&json[..at])?,
            b'}' | b']' => depth += 1,
            b'{' | b'[' if depth == 1 => return Some(at),
            b'{' | b'[' => depth -= 1,
            _ => {}
        }
    }
}

/// Seen from inside a string, a quote after a backslash is always escaped: an opening one never follows one.
#[inline]
fn opening_quote(mut json: &[u8]) -> Option<usize> {
    loop {
        let near = json.len().saturating_sub(24);
        let close_by = json[near..].iter().rposition(|byte| *byte == b'"').map(|offset| near + offset);
        let quote = close_by.or_else(|| memchr::memrchr(b'"', &json[..near]))?;
        json = &json[..quote];
        if json.last() != Some(&b'\\') {
            return Some(quote);
        }
    }
}

/// Skips white space and the commas and colons between values.
#[inline]
pub fn skip_separators(mut json: &[u8]) -> &[u8] {
    while let [b' ' | b',' | b':' | b'\n' | b'\r' | b'\t', rest @ ..] = json {
        json = rest;
    }
    json
}

#[inline]
pub fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// The text between a string's quotes. Half a surrogate pair, which a length limit can leave, becomes U+FFFD.
pub fn unescape(content: &[u8]) -> Cow<'_, str> {
    let text = utf8(content);
    if memchr::memchr(b'\\', content).is_none() {
        return text;
    }
    let (mut plain, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some(at) = rest.bytes().position(|byte| byte == b'\\') {
        plain.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("\\u") && code_unit(rest).is_some() {
            let units = std::iter::from_fn(|| code_unit(rest).inspect(|_| rest = &rest[6..]));
            plain.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
            continue;
        }
        let mut after = rest[1..].chars();
        plain.extend(after.next().map(|escaped| match escaped {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'b' => '\u{8}',
            'f' => '\u{c}',
            other => other,
        }));
        rest = after.as_str();
    }
    plain.push_str(rest);
    Cow::Owned(plain)
}

fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

//! Finds the part of a failure's output that tells its cause.

use super::exit_code;
use super::reading::Contents;
use super::signs::{exception_name, is_compiler_error, is_diagnostic};
use super::text::{after_colour_code, is_indented, line_matches, starts_with_any, take_while};
use super::words::{self, BREAK, Word};

/// Echoed commands, advice, and what wrappers add.
const NOISE: &[&str] = &[
    "+ ",
    "$ ",
    "> ",
    "command:",
    "command `",
    "ran command:",
    "directory:",
    "chunk id:",
    "wall time:",
    "original token count:",
    "[current working",
    "[python interpreter",
    "[jupyter ",
    "signal: (none)",
    "error: (none)",
    "background pids:",
    "process group pgid:",
    "<output>",
    "</output>",
    "```",
    "hint:",
    "note:",
    "npm warn",
    "npm notice",
    "[notice]",
    "warn ",
    "for more information",
    "for further information",
    "please fix your mistakes",
];
/// Labels that wrappers put before the first line of the output.
const OUTPUT_LABELS: &[&str] =
    &["Code output:", "Output:", "Stdout:", "Stderr:", "stdout:", "stderr:", "STDOUT:", "STDERR:"];
const BEFORE_EXCEPTIONS: &[&str] = &["E   ", "Caused by: ", "[cause]: ", "Uncaught ", "Unhandled exception. "];
/// With more lines than this, a process wrote more than its error.
const SHORT_OUTPUT: usize = 8;

/// The words to look for a cause in, most telling first.
pub struct Cause {
    pub scopes: Vec<Vec<Word>>,
    /// The lines without noise or colours.
    pub lines: Vec<String>,
}

impl Cause {
    pub fn find(contents: &Contents, is_process: bool) -> Self {
        let lines = telling_lines(&contents.text);
        let all: Vec<&str> = lines.iter().map(String::as_str).collect();
        let scopes = if let Some((name, message)) = final_exception(&all) {
            vec![to_words(contents.types.iter().map(String::as_str).chain(name), message.iter().copied())]
        } else {
            let names = all.iter().rev().find_map(|line| named_exception(line));
            let types = || contents.types.iter().map(String::as_str).chain(names);
            if all.len() <= SHORT_OUTPUT {
                vec![to_words(types(), all.iter().copied())]
            } else {
                let is_end = |at: usize| !is_process || at < 2 || at + 5 >= all.len();
                let ends = all.iter().enumerate().filter(|(at, _)| is_end(*at)).map(|(_, line)| *line);
                vec![to_words(types(), all.iter().copied().filter(|line| reports_error(line))), to_words(types(), ends)]
            }
        };
        Self { scopes, lines }
    }

    /// The first and last line alone, for a text that is only suspected to be an error.
    pub fn ends(&self) -> Vec<Word> {
        let last = self.lines.last().filter(|line| is_diagnostic(line.as_bytes()));
        to_words([].into_iter(), self.lines.first().into_iter().chain(last).map(String::as_str))
    }

    pub fn everything(&self) -> Vec<Word> {
        to_words([].into_iter(), self.lines.iter().map(String::as_str))
    }
}

fn to_words<'a>(types: impl Iterator<Item = &'a str>, lines: impl Iterator<Item = &'a str>) -> Vec<Word> {
    let mut words = vec![BREAK];
    types.for_each(|name| words::push_type(&mut words, name));
    lines.filter(|line| !is_frame(line)).for_each(|line| words::push_line(&mut words, line));
    words
}

fn telling_lines(text: &str) -> Vec<String> {
    let (mut lines, mut in_usage) = (Vec::new(), false);
    for line in text.split(['\n', '\r']).map(without_colours) {
        let label = OUTPUT_LABELS.iter().find_map(|label| line.strip_prefix(label));
        let line = label.map_or(line.as_str(), |rest| rest.strip_prefix(' ').unwrap_or(rest)).trim_end();
        let (bytes, start) = (line.as_bytes(), line.trim_start().as_bytes());
        // A help text names every way to fail.
        let is_help = in_usage && is_indented(bytes);
        in_usage |= starts_with_any(start, &["usage:"]);
        let is_wrapper = exit_code::in_line(bytes).is_some() && !starts_with_any(bytes, &["error"]);
        if !(line.is_empty()
            || is_help
            || is_wrapper
            || starts_with_any(start, NOISE)
            || is_warning(start)
            || is_excerpt(start))
        {
            lines.push(line.to_owned());
        }
    }
    lines
}

fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |line, part| {
        let code = ["\x1b", part].concat();
        line + &part[part.len() - after_colour_code(code.as_bytes()).map_or(part.len(), <[u8]>::len)..]
    })
}

/// A warning about a retry is kept: it may be the only line that names the cause.
fn is_warning(line: &[u8]) -> bool {
    let patterns: [&[u8]; 4] = [b"warning:", b"*: warning: ", b"*: note: ", b"*:#: *warning: "];
    patterns.iter().any(|pattern| line_matches(pattern, &line[..line.len().min(200)])) && !line_matches(b"*retry", line)
}

/// `12 | let x = …`, as compilers show source code.
fn is_excerpt(line: &[u8]) -> bool {
    take_while(line, |byte| byte.is_ascii_digit() || byte == b' ').1.starts_with(b"|")
}

fn is_frame(line: &str) -> bool {
    is_indented(line.as_bytes()) && line.trim_start().starts_with("at ")
}

fn is_python_frame(line: &str) -> bool {
    line.trim_start().starts_with("File \"") && line.contains(", line ")
}

/// The exception that a stack trace ends in, with the lines of its message.
fn final_exception<'a>(lines: &'a [&'a str]) -> Option<(Option<&'a str>, &'a [&'a str])> {
    let start = match lines.iter().rposition(|line| is_python_frame(line)) {
        Some(frame) => frame + 1 + lines[frame + 1..].iter().position(|line| !is_indented(line.as_bytes()))?,
        None => {
            let has_stack =
                |line: &&str| is_frame(line) || line.starts_with("E   ") || line.contains("Traceback (most");
            lines.iter().any(has_stack).then_some(())?;
            lines.iter().rposition(|line| thrown_exception(line).is_some())?
        }
    };
    let name =
        thrown_exception(lines[start]).or_else(|| lines[start].split(':').next().filter(|name| !name.contains(' ')));
    Some((name, &lines[start..]))
}

fn thrown_exception(line: &str) -> Option<&str> {
    let start = line.trim_start();
    let start = BEFORE_EXCEPTIONS.iter().find_map(|prefix| start.strip_prefix(prefix)).map_or(line, str::trim_start);
    let start = start
        .strip_prefix("Exception in thread \"")
        .and_then(|rest| rest.split_once("\" "))
        .map_or(start, |(_, rest)| rest);
    str::from_utf8(exception_name(start.as_bytes())?).ok()
}

/// The last exception named in a line such as `Error executing tool x: TypeError: …`.
fn named_exception(line: &str) -> Option<&str> {
    line.rsplit(": ").find_map(|part| thrown_exception(part).filter(|name| *name != "Error"))
}

fn reports_error(line: &str) -> bool {
    let line = line.as_bytes();
    is_diagnostic(line)
        || is_compiler_error(line)
        || starts_with_any(line, &["error", "fatal", "e: ", "[error", "npm err", "panic"])
}

/// Whether a wrapper's first line shows a command that ends in `grep` or `rg`.
pub fn echoes_search(text: &str) -> bool {
    let line = text.lines().next().unwrap_or_default();
    let command = ["Command: ", "Command `", "Ran command: `", "$ "].iter().find_map(|echo| line.strip_prefix(echo));
    let last = command.and_then(|command| command.rsplit(" | ").next()).and_then(|last| last.split(' ').next());
    matches!(last, Some("grep" | "egrep" | "rg"))
}

//! Phrases: runs of words, with alternatives and gaps.

use anyhow::{bail, ensure};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::words::{self, BREAK, COLON, HIDDEN, Word};

/// How many words `*` can stand for.
const MAX_GAP: usize = 10;
/// Each gap multiplies the work of a match.
const MAX_GAPS: usize = 3;
const NUMBER: Word = Word::new_inline("#");
const ANY: Word = Word::new_inline("?");

enum Step {
    OneOf(SmallVec<[Word; 1]>),
    Gap,
}

pub struct Phrase(Box<[Step]>);

impl Phrase {
    pub fn parse(phrase: &str) -> anyhow::Result<Self> {
        let mut steps = Vec::new();
        for piece in phrase.split_whitespace() {
            if piece == "*" {
                steps.push(Step::Gap);
            } else if piece.contains('|') {
                let choice = |text| match piece_words(text).as_slice() {
                    [word] => Ok(word.clone()),
                    _ => bail!("each side of `|` must be one word"),
                };
                steps.push(Step::OneOf(piece.split('|').map(choice).collect::<anyhow::Result<_>>()?));
            } else {
                steps.extend(piece_words(piece).into_iter().map(|word| Step::OneOf([word].into())));
            }
        }
        ensure!(
            matches!(steps.first(), Some(Step::OneOf(words)) if !words.contains(&ANY)),
            "it must start with a word"
        );
        ensure!(
            steps.iter().filter(|step| matches!(step, Step::Gap)).count() <= MAX_GAPS,
            "it has more than {MAX_GAPS} `*`"
        );
        Ok(Self(steps.into()))
    }

    /// Matches only an error type of this name.
    pub fn of_type(name: &str) -> Self {
        let mut words = Vec::new();
        words::push_type(&mut words, name);
        Self(words.into_iter().map(|word| Step::OneOf([word].into())).collect())
    }

    pub fn is_in(&self, words: &[Word]) -> bool {
        (0..words.len()).any(|at| starts(&self.0, &words[at..]))
    }
}

fn piece_words(piece: &str) -> Vec<Word> {
    let mut words = Vec::new();
    match piece {
        "^" | "$" => words.push(BREAK),
        "@" => words.push(HIDDEN),
        "#" | "?" | ":" => words.push(piece.into()),
        _ => words::push_text(&mut words, piece),
    }
    words
}

fn is_number(word: &Word) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
}

fn starts(steps: &[Step], words: &[Word]) -> bool {
    let is_inner = |word: &Word| *word != BREAK && *word != COLON;
    match (steps, words) {
        ([], _) => true,
        ([Step::Gap, steps @ ..], _) => {
            let longest = words.iter().take(MAX_GAP).take_while(|word| is_inner(word)).count();
            (0..=longest).any(|skipped| starts(steps, &words[skipped..]))
        }
        ([Step::OneOf(choices), rest @ ..], [word, words @ ..]) => {
            let fits = |choice: &Word| {
                choice == word || (*choice == NUMBER && is_number(word)) || (*choice == ANY && is_inner(word))
            };
            // A colon between two words of a phrase need not be written, unless a wildcard is next to it.
            let is_literal = |choices: &[Word]| !choices.contains(&ANY);
            if choices.iter().any(fits) {
                let skips_colon = words.first() == Some(&COLON)
                    && *word != HIDDEN
                    && is_literal(choices)
                    && matches!(rest.first(), Some(Step::OneOf(next)) if !next.contains(&COLON) && is_literal(next));
                return starts(rest, &words[usize::from(skips_colon)..]);
            }
            false
        }
        (_, []) => false,
    }
}

/// Phrases by their first word, each with the position of its rule.
#[derive(Default)]
pub struct PhraseIndex {
    phrases: Vec<(usize, Phrase)>,
    by_first_word: HashMap<Word, SmallVec<[u32; 4]>>,
}

impl PhraseIndex {
    pub fn insert(&mut self, rule: usize, phrase: Phrase) {
        if let Some(Step::OneOf(first)) = phrase.0.first() {
            for word in first {
                self.by_first_word.entry(word.clone()).or_default().push(self.phrases.len() as u32);
            }
        }
        self.phrases.push((rule, phrase));
    }

    /// The rule of each phrase that occurs.
    pub fn rules_in(&self, words: &[Word], mut found: impl FnMut(usize)) {
        for (at, word) in words.iter().enumerate() {
            let numbers = is_number(word).then(|| self.by_first_word.get(&NUMBER)).flatten();
            for index in self.by_first_word.get(word).into_iter().chain(numbers).flatten() {
                let (rule, phrase) = &self.phrases[*index as usize];
                if starts(&phrase.0, &words[at..]) {
                    found(*rule);
                }
            }
        }
    }
}

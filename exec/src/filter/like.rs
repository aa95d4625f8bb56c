//! SQL's LIKE, in time linear in the text. A fixed start of the pattern also prunes by zone map.

use std::ops::Bound;
use std::sync::Arc;

use regex::bytes::{Regex, RegexBuilder};

use super::{KeySet, KeyTest};
use crate::storage::key::Strings;
use crate::storage::{Key, KeyArray, Mask};
use crate::{ColumnType, Error, Result};

pub(crate) struct Like {
    /// The range of the keys that start as the pattern does.
    pub prefix: KeyTest,
    matcher: Matcher,
}

enum Matcher {
    /// The pattern's text between its `%` signs, of which there is at least one.
    Pieces {
        first: Vec<u8>,
        middle: Vec<memchr::memmem::Finder<'static>>,
        last: Vec<u8>,
    },
    Regex(Regex),
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Char(char),
    AnyChar,
    AnyText,
}

impl Like {
    /// The cheapest test that matches what `pattern` does.
    pub fn test(pattern: &str, escape: Option<char>, ignore_case: bool) -> Result<KeyTest> {
        let tokens = tokenize(pattern, escape)?;
        let fixed = if ignore_case { Vec::new() } else { leading_text(&tokens) };
        let prefix = starting_with(fixed.clone());
        let matcher = if ignore_case || tokens.contains(&Token::AnyChar) {
            Matcher::Regex(to_regex(&tokens, ignore_case)?)
        } else {
            let pieces: Vec<_> =
                tokens.split(|token| *token == Token::AnyText).map(leading_text).collect();
            match &pieces[..] {
                [_, rest @ ..] if !rest.is_empty() && rest.iter().all(Vec::is_empty) => {
                    return Ok(prefix);
                }
                [first, middle @ .., last] => Matcher::Pieces {
                    first: first.clone(),
                    middle: middle
                        .iter()
                        .map(|text| memchr::memmem::Finder::new(text).into_owned())
                        .collect(),
                    last: last.clone(),
                },
                _ => {
                    let only = KeyArray::from_keys(&ColumnType::Text, [Some(Key::Bytes(fixed))]);
                    return Ok(KeySet::of(only).into());
                }
            }
        };
        Ok(KeyTest::Like(Arc::new(Self { prefix, matcher })))
    }

    /// Which of up to 1,024 strings match. One search through them all rules out most.
    pub fn test_strings(&self, texts: &Strings) -> Mask {
        let longest = match &self.matcher {
            Matcher::Pieces { middle, .. } => {
                middle.iter().max_by_key(|piece| piece.needle().len())
            }
            Matcher::Regex(_) => None,
        };
        let candidates = match longest.filter(|piece| !piece.needle().is_empty()) {
            Some(piece) => texts.where_found(|rest| piece.find(rest)),
            None => Mask::first(texts.iter().len()),
        };
        candidates.filter(|row| self.matches(texts.get(row)))
    }

    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        match &self.matcher {
            Matcher::Regex(regex) => regex.is_match(text),
            Matcher::Pieces { first, middle, last } => {
                // Comparing with an empty slice, whose pointer dangles, stalls a processor's masked loads.
                let inner =
                    if first.is_empty() { Some(text) } else { text.strip_prefix(&first[..]) };
                let inner = if last.is_empty() {
                    inner
                } else {
                    inner.and_then(|rest| rest.strip_suffix(&last[..]))
                };
                let after = |rest| {
                    middle.iter().try_fold(rest, |rest: &[u8], piece| {
                        Some(&rest[piece.find(rest)? + piece.needle().len()..])
                    })
                };
                inner.and_then(after).is_some()
            }
        }
    }
}

fn tokenize(pattern: &str, escape: Option<char>) -> Result<Vec<Token>> {
    let mut chars = pattern.chars();
    let mut tokens = Vec::new();
    while let Some(next) = chars.next() {
        tokens.push(match next {
            _ if Some(next) == escape => Token::Char(chars.next().ok_or_else(|| {
                Error::InvalidQuery(format!("the pattern {pattern:?} ends in its escape character"))
            })?),
            '%' => Token::AnyText,
            '_' => Token::AnyChar,
            _ => Token::Char(next),
        });
    }
    Ok(tokens)
}

fn leading_text(tokens: &[Token]) -> Vec<u8> {
    let chars =
        tokens.iter().map_while(|token| if let Token::Char(c) = token { Some(*c) } else { None });
    chars.collect::<String>().into_bytes()
}

fn starting_with(prefix: Vec<u8>) -> KeyTest {
    let mut past = prefix.clone();
    // UTF-8 has no byte 255, so the last one can always be raised.
    let Some(last) = past.last_mut() else { return KeyTest::Everything };
    *last += 1;
    KeyTest::Bytes(Arc::new((Bound::Included(prefix), Bound::Excluded(past))))
}

fn to_regex(tokens: &[Token], ignore_case: bool) -> Result<Regex> {
    let part = |token: &Token| match token {
        Token::Char(c) => regex::escape(c.encode_utf8(&mut [0; 4])),
        Token::AnyChar => ".".to_owned(),
        Token::AnyText => ".*".to_owned(),
    };
    RegexBuilder::new(&format!("^{}$", tokens.iter().map(part).collect::<String>()))
        .case_insensitive(ignore_case)
        .dot_matches_new_line(true)
        .build()
        .map_err(|_| Error::InvalidQuery("a LIKE pattern is too long: shorten it".to_owned()))
}

//! `LIKE` patterns. The parts between `%` signs are matched leftmost first, which needs no
//! backtracking.

use std::borrow::Cow;

pub(super) struct Pattern {
    /// One more than there are `%` signs.
    parts: Vec<Part>,
    ignore_case: bool,
}

/// Literal texts, with one `_` between each and the next.
struct Part(Vec<String>);

impl Pattern {
    /// `None` if the pattern ends with its escape character.
    pub fn new(pattern: &str, ignore_case: bool, escape: Option<char>) -> Option<Self> {
        let fold = |c| if ignore_case { folded(c) } else { c };
        let (mut parts, mut literals, mut literal) = (Vec::new(), Vec::new(), String::new());
        let mut chars = pattern.chars();
        while let Some(c) = chars.next() {
            match c {
                _ if Some(c) == escape => literal.push(fold(chars.next()?)),
                '_' => literals.push(std::mem::take(&mut literal)),
                '%' => {
                    literals.push(std::mem::take(&mut literal));
                    parts.push(Part(std::mem::take(&mut literals)));
                }
                _ => literal.push(fold(c)),
            }
        }
        literals.push(literal);
        parts.push(Part(literals));
        Some(Self { parts, ignore_case })
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = match (self.ignore_case, text.is_ascii()) {
            (false, _) => Cow::Borrowed(text),
            (true, true) => Cow::Owned(text.to_ascii_lowercase()),
            (true, false) => Cow::Owned(text.chars().map(folded).collect()),
        };
        match self.parts.as_slice() {
            [first, middle @ .., last] => first
                .strip_start(&text)
                .and_then(|rest| last.strip_end(rest))
                .and_then(|rest| middle.iter().try_fold(rest, |rest, part| part.skip_past(rest)))
                .is_some(),
            whole => whole.iter().all(|part| part.strip_start(&text) == Some("")),
        }
    }
}

/// One character for one, so that `_` counts the same in either case.
fn folded(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

impl Part {
    fn strip_start<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (first, others) = self.0.split_first()?;
        others.iter().try_fold(text.strip_prefix(first.as_str())?, |rest, literal| {
            let mut chars = rest.chars();
            chars.next()?;
            chars.as_str().strip_prefix(literal.as_str())
        })
    }

    fn strip_end<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (last, others) = self.0.split_last()?;
        others.iter().try_rfold(text.strip_suffix(last.as_str())?, |rest, literal| {
            let mut chars = rest.chars();
            chars.next_back()?;
            chars.as_str().strip_suffix(literal.as_str())
        })
    }

    /// What follows this part's first match.
    fn skip_past<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = &text[memchr::memmem::find(text.as_bytes(), self.0.first()?.as_bytes())?..];
            if let Some(rest) = self.strip_start(text) {
                return Some(rest);
            }
            let mut chars = text.chars();
            chars.next()?;
            text = chars.as_str();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_backtracking(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['%', rest @ ..], _) => {
                (0..=text.len()).any(|skip| by_backtracking(rest, &text[skip..]))
            }
            ([wanted, rest @ ..], [first, more @ ..]) => {
                (*wanted == '_' || wanted == first) && by_backtracking(rest, more)
            }
            _ => false,
        }
    }

    fn words(alphabet: &[char], longest: usize) -> Vec<Vec<char>> {
        let longer = |words: &Vec<Vec<char>>| {
            let each =
                words.iter().flat_map(|word| alphabet.iter().map(|c| [&word[..], &[*c]].concat()));
            Some(each.collect())
        };
        std::iter::successors(Some(vec![Vec::new()]), longer).take(longest + 1).flatten().collect()
    }

    #[test]
    fn every_short_pattern_matches_as_backtracking_does() {
        let texts = words(&['a', 'é'], 5);
        for pattern in words(&['a', 'é', '_', '%'], 5) {
            let compiled = Pattern::new(&String::from_iter(&pattern), false, None).unwrap();
            for text in &texts {
                let expected = by_backtracking(&pattern, text);
                assert_eq!(
                    compiled.matches(&String::from_iter(text)),
                    expected,
                    "{pattern:?} {text:?}"
                );
            }
        }
    }

    #[test]
    fn an_escape_makes_a_sign_literal() {
        let pattern = Pattern::new(r"É\%", true, Some('\\')).unwrap();
        assert!(pattern.matches("é%") && !pattern.matches("éa"));
        assert!(Pattern::new(r"a\", false, Some('\\')).is_none());
    }
}

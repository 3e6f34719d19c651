//! A compiled regular expression. A search never backtracks, so it reads a text in linear time.

use regex_automata::meta::{self, BuildError};
use regex_automata::util::captures::Captures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind};
use serde::{Deserialize, Serialize};

use super::regex_syntax::{Flavor, Preference, translate};
use crate::{Error, Result, invalid, shown};

const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// For each thread that searches with it.
const MAX_CACHE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Translated", try_from = "Translated")]
pub(super) struct Regex {
    translated: Translated,
    /// Finds whether there is a match, and where the first starts.
    finder: meta::Regex,
    /// Finds PostgreSQL's end for a match that starts there, which may be another.
    stretcher: Option<meta::Regex>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Translated {
    pattern: String,
    ignores_case: bool,
    preference: Preference,
}

impl Regex {
    /// Without `finds_text` it only tells whether there is a match, and is half the size.
    pub fn new(pattern: &str, flavor: Flavor, flags: &str, finds_text: bool) -> Result<Self> {
        let refuse =
            |cause| invalid!("can't use the regular expression {}: {cause}", shown(pattern));
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(refuse("it is longer than 16 KiB".into()));
        }
        let (pattern, preference) = translate(pattern, flavor).map_err(refuse)?;
        let preference = if finds_text { preference } else { Preference::First };
        let ignores_case = flags.chars().rfind(|flag| "ci".contains(*flag)) == Some('i');
        Self::try_from(Translated { pattern, ignores_case, preference })
            .map_err(|cause| refuse(cause.to_string()))
    }

    pub fn memory_bytes(&self) -> usize {
        self.finder.memory_usage() + self.stretcher.as_ref().map_or(0, meta::Regex::memory_usage)
    }

    /// How many pairs of parentheses capture.
    pub fn groups(&self) -> usize {
        self.finder.captures_len() - 1
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.finder.is_match(text)
    }

    pub fn no_match(&self) -> Captures {
        self.stretcher.as_ref().unwrap_or(&self.finder).create_captures()
    }

    /// Puts the first match that starts at `from` or later in `found`.
    pub fn search(&self, text: &str, from: usize, found: &mut Captures) {
        let input = Input::new(text).range(from..);
        let Some(stretcher) = &self.stretcher else {
            return self.finder.search_captures(&input, found);
        };
        let Some(first) = self.finder.search(&input) else { return found.clear() };
        let mut input = input.range(first.start()..).anchored(Anchored::Yes);
        if self.translated.preference == Preference::Shortest {
            let shortest = stretcher.search_half(&input.clone().earliest(true));
            input.set_end(shortest.map_or(first.end(), |end| end.offset()));
        }
        stretcher.search_captures(&input, found);
    }
}

impl From<Regex> for Translated {
    fn from(regex: Regex) -> Self {
        regex.translated
    }
}

impl TryFrom<Translated> for Regex {
    type Error = Error;

    fn try_from(translated: Translated) -> Result<Self> {
        let compile = |kind| {
            let limits = meta::Config::new()
                .nfa_size_limit(Some(MAX_COMPILED_BYTES))
                .hybrid_cache_capacity(MAX_CACHE_BYTES);
            meta::Builder::new()
                .configure(limits.match_kind(kind))
                .syntax(syntax::Config::new().case_insensitive(translated.ignores_case))
                .build(&translated.pattern)
                .map_err(|error| invalid!("{}", cause(&error)))
        };
        let finder = compile(MatchKind::LeftmostFirst)?;
        let stretches = translated.preference != Preference::First;
        let stretcher = stretches.then(|| compile(MatchKind::All)).transpose()?;
        Ok(Self { translated, finder, stretcher })
    }
}

/// The engine's own message would quote the translated pattern.
fn cause(error: &BuildError) -> &'static str {
    match error.size_limit() {
        Some(_) => "it compiles to more than 2 MiB; use smaller counts, or [a-z0-9_] for \\w",
        None => "a range or a count is malformed, or goes backwards",
    }
}

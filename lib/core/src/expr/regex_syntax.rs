//! Regular expressions as PostgreSQL and DuckDB write them, restated for the `regex` engine.
//!
//! The three agree on less than they seem to: `\b` is a backspace in PostgreSQL, and `[a&&b]` is an
//! intersection only in `regex`. So each sign is translated, and an unknown one is refused.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

/// Whose meaning a pattern has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavor {
    Postgres,
    DuckDb,
}

/// Which of the matches that start at one place counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Preference {
    /// The first that a backtracking search would find.
    First,
    Longest,
    Shortest,
}

/// The pattern in the engine's syntax, or what in it is refused.
pub(super) fn translate(pattern: &str, flavor: Flavor) -> Result<(String, Preference), String> {
    let (mut written, rest) = match pattern.strip_prefix("(?i)") {
        Some(rest) => (String::from("(?i)"), rest),
        None => (String::new(), pattern),
    };
    if flavor == Flavor::Postgres {
        written += "(?s)";
    }
    let mut translator = Translator { rest, flavor, written, depth: 0, groups: 0 };
    let preference = translator.alternatives()?;
    if !translator.rest.is_empty() {
        return Err("a `)` has no `(`".into());
    }
    let preference = match flavor {
        Flavor::Postgres => preference.unwrap_or(Preference::Longest),
        Flavor::DuckDb => Preference::First,
    };
    Ok((translator.written, preference))
}

const MAX_DEPTH: usize = 32;
/// No function can name a later group, and each one that captures slows every step of a search.
const CAPTURING_GROUPS: usize = 9;

struct Translator<'a> {
    rest: &'a str,
    flavor: Flavor,
    written: String,
    depth: usize,
    groups: usize,
}

/// What stands between `[` and `]`, or after a backslash.
enum Member {
    Character(char),
    Class(String),
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        characters.next().inspect(|_| self.rest = characters.as_str())
    }

    fn skip(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).inspect(|rest| self.rest = rest).is_some()
    }

    /// Reads up to a `)` or the end. In PostgreSQL, alternatives prefer the longest match, and
    /// otherwise the first part that has a preference decides.
    fn alternatives(&mut self) -> Result<Option<Preference>, String> {
        let mut preference = None;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.skip("|") {
                self.written.push('|');
                preference = Some(Preference::Longest);
            } else if !self.anchor() {
                let of_atom = self.atom()?;
                preference = preference.or(self.quantifier()?.or(of_atom));
            }
        }
        Ok(preference)
    }

    fn anchor(&mut self) -> bool {
        let own: &[_] = match self.flavor {
            Flavor::Postgres => &[
                (r"\Z", "$"),
                (r"\y", r"\b"),
                (r"\Y", r"\B"),
                (r"\m", r"\b{start}"),
                (r"\M", r"\b{end}"),
            ],
            Flavor::DuckDb => &[(r"\z", "$"), (r"\b", r"(?-u:\b)")],
        };
        let mut anchors = [("^", "^"), ("$", "$"), (r"\A", "^")].iter().chain(own);
        let found = anchors.find(|(theirs, _)| self.skip(theirs));
        found.inspect(|(_, ours)| self.written += ours).is_some()
    }

    fn atom(&mut self) -> Result<Option<Preference>, String> {
        if self.has_quantifier() {
            return Err("a `*`, `+`, `?` or `{n}` has nothing to repeat".into());
        }
        match self.next() {
            Some('(') => return self.group(),
            Some('[') => self.brackets()?,
            Some('.') => self.written.push('.'),
            Some('\\') => self.escape().map(|member| self.write(&member))?,
            other => other.into_iter().for_each(|it| self.write(&Member::Character(it))),
        }
        Ok(None)
    }

    fn group(&mut self) -> Result<Option<Preference>, String> {
        let captures = !self.skip("?:");
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| captures && self.rest.starts_with(start)) {
            return Err("lookahead and lookbehind are not supported".into());
        } else if captures && self.rest.starts_with('?') {
            return Err("`(?` is supported only in `(?:`, and in `(?i)` at the start".into());
        } else if self.depth == MAX_DEPTH {
            return Err(format!("groups nest at most {MAX_DEPTH} deep"));
        }
        self.groups += usize::from(captures);
        self.written += if captures && self.groups <= CAPTURING_GROUPS { "(" } else { "(?:" };
        self.depth += 1;
        let preference = self.alternatives()?;
        self.depth -= 1;
        self.written.push(')');
        if self.skip(")") { Ok(preference) } else { Err("a `(` has no `)`".into()) }
    }

    fn has_quantifier(&self) -> bool {
        matches!(self.rest.as_bytes(), [b'*' | b'+' | b'?', ..] | [b'{', b'0'..=b'9', ..])
    }

    fn quantifier(&mut self) -> Result<Option<Preference>, String> {
        if !self.has_quantifier() {
            return Ok(None);
        }
        let is_count = self.rest.starts_with('{');
        let end = if is_count { self.rest.find('}').ok_or("a `{` has no `}`")? } else { 0 };
        let (quantifier, rest) = self.rest.split_at(end + 1);
        if is_count && !quantifier[1..end].bytes().all(|it| it.is_ascii_digit() || it == b',') {
            return Err("a count is written `{2}`, `{2,}` or `{2,5}`".into());
        }
        self.written += quantifier;
        self.rest = rest;
        let is_lazy = self.skip("?");
        self.written += if is_lazy { "?" } else { "" };
        let preference = if is_lazy { Preference::Shortest } else { Preference::Longest };
        Ok((!is_count || quantifier.contains(',')).then_some(preference))
    }

    fn brackets(&mut self) -> Result<(), String> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.written += opening;
        loop {
            let first = self.member()?;
            self.write(&first);
            if !self.rest.starts_with("-]") && self.skip("-") {
                let (Member::Character(_), last @ Member::Character(_)) = (first, self.member()?)
                else {
                    return Err("a range can't start or end with a class; put its `-` last".into());
                };
                self.written.push('-');
                self.write(&last);
            }
            if self.skip("]") {
                self.written.push(']');
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Result<Member, String> {
        if self.skip("[:") {
            let (name, rest) = self.rest.split_once(":]").ok_or("a `[:` has no `:]`")?;
            self.rest = rest;
            let class = self.class(name).map(|class| Member::Class(class.into()));
            return class.ok_or_else(|| format!("the class `[:{name}:]` is not supported"));
        } else if self.rest.starts_with("[.") || self.rest.starts_with("[=") {
            return Err("collating elements are not supported; write `\\[` for a bracket".into());
        }
        match self.next().ok_or("a `[` has no `]`")? {
            '\\' => self.escape(),
            character => Ok(Member::Character(character)),
        }
    }

    fn escape(&mut self) -> Result<Member, String> {
        let escaped = self.next().ok_or("it ends with a backslash")?;
        let class = match escaped.to_ascii_lowercase() {
            'd' => self.class("digit"),
            'w' => self.class("word"),
            's' if self.flavor == Flavor::DuckDb => Some(r"\t\n\f\r "),
            's' => self.class("space"),
            _ => None,
        };
        if let Some(class) = class {
            let negation = if escaped.is_uppercase() { "^" } else { "" };
            return Ok(Member::Class(format!("{negation}{class}")));
        }
        Ok(Member::Character(match escaped {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'f' => '\x0c',
            'v' => '\x0b',
            '1'..='9' => return Err(format!("the back-reference `\\{escaped}` is not supported")),
            'b' if self.flavor == Flavor::Postgres => {
                return Err("`\\b` is not supported; the edge of a word is `\\y`".into());
            }
            _ if escaped.is_alphanumeric() => {
                return Err(format!("`\\{escaped}` is not supported"));
            }
            _ => escaped,
        }))
    }

    /// The members of a class. DuckDB's are ASCII.
    fn class(&self, name: &str) -> Option<&'static str> {
        let (unicode, ascii) = match name {
            "digit" => ("0-9", "0-9"),
            "xdigit" => ("0-9a-fA-F", "0-9a-fA-F"),
            "alpha" => (r"\p{Alphabetic}", "a-zA-Z"),
            "alnum" => (r"\p{Alphabetic}\d", "a-zA-Z0-9"),
            "word" => (r"\p{Alphabetic}\d_", "a-zA-Z0-9_"),
            "lower" => (r"\p{Lowercase}", "a-z"),
            "upper" => (r"\p{Uppercase}", "A-Z"),
            "space" => (r"\s", r"\t-\r "),
            _ => return None,
        };
        Some(if self.flavor == Flavor::Postgres { unicode } else { ascii })
    }

    fn write(&mut self, member: &Member) {
        _ = match member {
            Member::Character(character) => write!(self.written, r"\x{{{:x}}}", *character as u32),
            Member::Class(members) => write!(self.written, "[{members}]"),
        };
    }
}

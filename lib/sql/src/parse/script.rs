//! Cuts a script into statements at each `;` that is outside quotes and comments.

use std::mem::take;

#[derive(Default)]
enum Within {
    #[default]
    Code,
    /// A doubled quote needs no care: it closes the quotes and opens them again.
    Quotes(char),
    /// `E'...'`, in which a backslash keeps the next character.
    EscapingQuotes,
    /// `$tag$...$tag$`. It has the tag with its dollars, and where the text starts.
    Dollars(String, usize),
    LineComment,
    /// They nest, as in PostgreSQL.
    BlockComments(usize),
}

#[derive(Default)]
pub struct Statements {
    pending: String,
    /// Where the word at the end of `pending` starts.
    word_start: usize,
    has_code: bool,
    within: Within,
}

impl Statements {
    /// Takes whole lines, and gives the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<String> {
        use Within::{BlockComments, Code, Dollars, EscapingQuotes, LineComment, Quotes};
        let mut complete = Vec::new();
        let mut characters = lines.chars().peekable();
        while let Some(character) = characters.next() {
            if let (Code, ';') = (&self.within, character) {
                complete.extend(take(self).finish());
                continue;
            }
            self.pending.push(character);
            let is_code = matches!(self.within, Code);
            let (within, is_pair) = match (take(&mut self.within), character, characters.peek()) {
                (Code, '\'', _) if matches!(self.last_word(), "e" | "E") => (EscapingQuotes, false),
                (EscapingQuotes, '\\', _) | (EscapingQuotes, '\'', Some('\'')) => {
                    (EscapingQuotes, true)
                }
                (EscapingQuotes, '\'', _) => (Code, false),
                (Code, '$', _) => (self.opened_dollars(), false),
                (Dollars(tag, start), '$', _) if self.pending[start..].ends_with(&tag) => {
                    (Code, false)
                }
                (Code, '\'' | '"' | '`', _) => (Quotes(character), false),
                (Code, '-', Some('-')) => (LineComment, true),
                (Code, '/', Some('*')) => (BlockComments(1), true),
                (Quotes(quote), _, _) if quote == character => (Code, false),
                (LineComment, '\n', _) => (Code, false),
                (BlockComments(1), '*', Some('/')) => (Code, true),
                (BlockComments(depth), '*', Some('/')) => (BlockComments(depth - 1), true),
                (BlockComments(depth), '/', Some('*')) => (BlockComments(depth + 1), true),
                (within, _, _) => (within, false),
            };
            if is_pair {
                self.pending.extend(characters.next());
            } else if is_code {
                self.has_code |= !character.is_whitespace();
            }
            if !(is_code && is_word_part(character)) {
                self.word_start = self.pending.len();
            }
            self.within = within;
        }
        complete
    }

    /// The word before the last character, which is a quote or a dollar sign.
    fn last_word(&self) -> &str {
        &self.pending[self.word_start..self.pending.len() - 1]
    }

    /// A `$` may also be part of a name or a parameter.
    fn opened_dollars(&self) -> Within {
        match self.last_word().strip_prefix('$') {
            Some(tag) if !tag.starts_with(|first: char| first.is_ascii_digit()) => {
                Within::Dollars(format!("${tag}$"), self.pending.len())
            }
            _ => Within::Code,
        }
    }

    pub fn pending_bytes(&self) -> usize {
        self.pending.len()
    }

    /// Whether a statement or a comment has begun and not ended.
    pub fn is_open(&self) -> bool {
        self.has_code || matches!(self.within, Within::BlockComments(_))
    }

    /// The last statement, which needs no `;`.
    pub fn finish(self) -> Option<String> {
        self.is_open().then(|| self.pending.trim().to_owned())
    }
}

fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

#[cfg(test)]
mod tests {
    use super::Statements;

    fn split(script: &str) -> Vec<String> {
        let mut statements = Statements::default();
        let lines = script.split_inclusive('\n');
        let mut all: Vec<_> = lines.flat_map(|line| statements.push(line)).collect();
        all.extend(statements.finish());
        all
    }

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        assert_eq!(split("a;b\nc; ;\nd"), ["a", "b\nc", "d"]);
        assert_eq!(split("a 'it''s;\n--' \";'\"; b"), ["a 'it''s;\n--' \";'\"", "b"]);
        assert_eq!(
            split("a -- don't;\n/* ; /* ; */\n; */ b;"),
            ["a -- don't;\n/* ; /* ; */\n; */ b"]
        );
    }

    #[test]
    fn escapes_and_dollars_quote_a_semicolon_too() {
        assert_eq!(split(r"a E'\';''\\'; be'\'; c"), [r"a E'\';''\\'", r"be'\'", "c"]);
        assert_eq!(
            split("$$;$$; $t$ $$; $t$; a$$; $1; b"),
            ["$$;$$", "$t$ $$; $t$", "a$$", "$1", "b"]
        );
    }

    #[test]
    fn comments_alone_are_no_statement_unless_left_open() {
        assert_eq!(split("a; -- done\n/* really */\n"), ["a"]);
        assert_eq!(split("a; /* b;"), ["a", "/* b;"]);
    }
}

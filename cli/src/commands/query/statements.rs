//! Cuts a script into statements at each `;` that is outside quotes and comments.

#[derive(Clone, Copy, Default)]
enum Within {
    #[default]
    Code,
    /// A doubled quote needs no care: it closes the quotes and opens them again.
    Quotes(char),
    LineComment,
    /// They nest, as in PostgreSQL.
    BlockComments(usize),
}

#[derive(Default)]
pub struct Statements {
    pending: String,
    has_code: bool,
    within: Within,
}

impl Statements {
    /// Takes whole lines, and gives the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<String> {
        use Within::{BlockComments, Code, LineComment, Quotes};
        let mut complete = Vec::new();
        let mut characters = lines.chars().peekable();
        while let Some(character) = characters.next() {
            if let (Code, ';') = (self.within, character) {
                complete.extend(std::mem::take(self).finish());
                continue;
            }
            self.pending.push(character);
            let (within, is_pair) = match (self.within, character, characters.peek()) {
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
            } else if let Code = self.within {
                self.has_code |= !character.is_whitespace();
            }
            self.within = within;
        }
        complete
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
    fn comments_alone_are_no_statement_unless_left_open() {
        assert_eq!(split("a; -- done\n/* really */\n"), ["a"]);
        assert_eq!(split("a; /* b;"), ["a", "/* b;"]);
    }
}

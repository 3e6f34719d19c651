//! A reader of a command's words, for the short grammars of sessions and `COPY`.

use quadrat_core::shown;
use quadrat_sql::parse::{Quadrat, check_length, syntax_error};
use sqlparser::ast::DollarQuotedString;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use crate::{Result, SqlError, identifiers, refusal};

pub struct Tokens<'a> {
    sql: &'a str,
    tokens: Vec<TokenWithSpan>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn of(sql: &'a str) -> Result<Self> {
        check_length(sql)?;
        let tokens = Tokenizer::new(&Quadrat, sql).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| syntax_error(error.into()))?;
        tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
        Ok(Self { sql, tokens, next: 0 })
    }

    pub fn is_over(&self) -> bool {
        self.next == self.tokens.len()
    }

    pub fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.next).map(|it| &it.token)
    }

    /// Takes these words and signs, which have a space between them, if they all come next.
    pub fn skip(&mut self, phrase: &str) -> bool {
        let mut rest = self.tokens[self.next..].iter();
        let comes = |word| rest.next().is_some_and(|it| it.to_string().eq_ignore_ascii_case(word));
        let found = phrase.split(' ').all(comes);
        self.next += if found { phrase.split(' ').count() } else { 0 };
        found
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.skip(phrase) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn unexpected(&self) -> SqlError {
        match self.peek() {
            Some(token) => {
                refusal!(SYNTAX, "syntax error: unexpected {}", shown(&token.to_string()))
            }
            None => refusal!(SYNTAX, "syntax error: the command ends too soon"),
        }
    }

    pub fn name(&mut self) -> Result<String> {
        let Some(Token::Word(word)) = self.peek() else { return Err(self.unexpected()) };
        let name = identifiers::of_word(word);
        self.next += 1;
        Ok(name)
    }

    /// Names with a dot between them.
    pub fn path(&mut self) -> Result<Vec<String>> {
        self.list(".", Self::name)
    }

    pub fn list<T>(&mut self, between: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.skip(between) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A name, a number or quoted text.
    pub fn value(&mut self) -> Result<String> {
        let sign = ["-", "+"].into_iter().find(|sign| self.skip(sign));
        let value = match (self.peek(), sign) {
            (Some(Token::Number(digits, _)), _) => format!("{}{digits}", sign.unwrap_or("")),
            (Some(Token::Word(word)), None) => identifiers::of_word(word),
            (
                Some(
                    Token::SingleQuotedString(text)
                    | Token::EscapedStringLiteral(text)
                    | Token::DollarQuotedString(DollarQuotedString { value: text, .. }),
                ),
                None,
            ) => text.clone(),
            _ => return Err(self.unexpected()),
        };
        self.next += 1;
        Ok(value)
    }

    /// The text up to the next of `ends` that is outside parentheses, or else to the end.
    pub fn text_until(&mut self, ends: &[Token]) -> &'a str {
        let (start, mut depth) = (self.offset(), 0);
        while let Some(token) = self.peek().filter(|it| depth > 0 || !ends.contains(it)) {
            depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            self.next += 1;
        }
        self.sql.get(start..self.offset()).unwrap_or_default()
    }

    /// Where the next token starts, in bytes. Its location counts lines and characters from 1.
    fn offset(&self) -> usize {
        let Some(token) = self.tokens.get(self.next) else { return self.sql.len() };
        let Location { line, column } = token.span.start;
        let start: usize =
            self.sql.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        let within = self.sql[start..].char_indices().nth(column as usize - 1);
        within.map_or(self.sql.len(), |(offset, _)| start + offset)
    }
}

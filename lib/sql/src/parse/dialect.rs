//! How Quadrat's SQL is spelled: PostgreSQL's words and precedence, plus `SETTINGS`.
//!
//! The stock dialects read a column named `user` as a function, and accept far more than we do.

use sqlparser::ast::{DollarQuotedString, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::keywords::{needs_as_for_column, needs_as_for_table};

/// Makes one token of `//`, which sqlparser reads only in its own dialects.
pub fn join_slashes(tokens: &mut Vec<TokenWithSpan>) {
    tokens.dedup_by(|second, first| {
        let is_pair = first.token == Token::Div && second.token == Token::Div;
        if is_pair {
            first.token = Token::CustomBinaryOperator("//".into());
        }
        is_pair
    });
}

/// Makes `E'a'` and `$$a$$` the same as `'a'`. sqlparser takes them in fewer places, or only in its own dialects.
pub fn as_plain_text(TokenWithSpan { token, span: _ }: &mut TokenWithSpan) {
    if let Token::EscapedStringLiteral(text)
    | Token::DollarQuotedString(DollarQuotedString { value: text, tag: _ }) = token
    {
        *token = Token::SingleQuotedString(std::mem::take(text));
    }
}

#[derive(Debug)]
pub struct Quadrat;

impl Dialect for Quadrat {
    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || matches!(character, '_' | '$')
    }

    /// Error messages put names in backticks, so a name copied from one works too.
    fn is_delimited_identifier_start(&self, character: char) -> bool {
        matches!(character, '"' | '`')
    }

    /// Columns may be called `interval` or `trim`. A faulty `CASE` must not be read again as a
    /// name, which would hide the fault.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        matches!(keyword, Keyword::CASE | Keyword::EXISTS | Keyword::NOT)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        PostgreSqlDialect {}.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        // The default ranks `||` with `*`, and `~` with `=`.
        let precedence = match parser.peek_token_ref().token {
            Token::StringConcat
            | Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk => Precedence::PgOther,
            Token::CustomBinaryOperator(ref sign) if sign == "//" => Precedence::MulDivModOp,
            _ => return None,
        };
        Some(Ok(self.prec_value(precedence)))
    }

    /// Without this, `-2 ^ 2` would be -4.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        parser.consume_token(&Token::Minus).then(|| {
            let expr = Box::new(parser.parse_subexpr(self.prec_value(Precedence::Caret))?);
            Ok(Expr::UnaryOp { op: UnaryOperator::Minus, expr })
        })
    }

    /// For `= ANY($1::text[])`.
    fn supports_array_typedef_with_brackets(&self) -> bool {
        true
    }

    /// `E'a\nb'`, which drivers write for any text with a backslash.
    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_comma_separated_trim(&self) -> bool {
        true
    }

    /// Without this, `'a' 'b'` would be `'a'` under an alias.
    fn supports_string_literal_column_alias(&self, _after_as: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _after_as: bool) -> bool {
        false
    }

    fn is_select_item_alias(&self, after_as: bool, keyword: &Keyword, parser: &mut Parser) -> bool {
        // Without a FROM, the settings come straight after the last column.
        let starts_settings =
            *keyword == Keyword::SETTINGS && parser.peek_nth_token_ref(1).token == Token::Eq;
        let is_clause = starts_settings || needs_as_for_column(&parser.get_current_token().token);
        after_as || (!is_clause && self.is_column_alias(keyword, parser))
    }

    fn is_table_factor_alias(
        &self,
        after_as: bool,
        keyword: &Keyword,
        parser: &mut Parser,
    ) -> bool {
        let is_clause = needs_as_for_table(&parser.get_current_token().token);
        after_as || (!is_clause && self.is_table_alias(keyword, parser))
    }

    fn supports_order_by_all(&self) -> bool {
        true
    }

    fn supports_from_first_select(&self) -> bool {
        true
    }

    fn supports_select_wildcard_exclude(&self) -> bool {
        true
    }

    fn supports_select_wildcard_replace(&self) -> bool {
        true
    }

    fn supports_cte_materialization(&self) -> bool {
        true
    }

    fn supports_notnull_operator(&self) -> bool {
        true
    }

    fn supports_settings(&self) -> bool {
        true
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    /// Without this, `1_000` would be 1 under the alias `_000`.
    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn allow_extract_custom(&self) -> bool {
        true
    }

    fn allow_extract_single_quotes(&self) -> bool {
        true
    }

    /// `ROLLUP`, `CUBE` and `GROUPING SETS`.
    fn supports_group_by_expr(&self) -> bool {
        true
    }
}

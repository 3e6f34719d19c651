//! Parse: text to a [`Statement`].
//!
//! sqlparser reads far more SQL than Quadrat runs, so its tree is taken apart field by field and
//! whatever has no place in ours is refused by name. Sizes are capped before anything recurses.

mod calls;
mod casts;
mod clauses;
mod dialect;
mod expressions;
mod from;
mod groupings;
mod keywords;
mod mask;
mod phrases;
mod script;
mod series;
mod stars;
mod subscripts;
mod syntax;
mod unions;
mod windows;

use quadrat_core::expr::MAX_DEPTH;
use quadrat_core::{Error, Flaw, Result, cut_short, invalid};
use sqlparser::ast;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

pub use casts::TRY;
pub use clauses::check_terms;
pub use dialect::Quadrat;
use expressions::Lowering;
pub use from::SCHEMA;
pub use mask::without_values;
pub use phrases::ANY_OF;
pub use script::Statements;
pub use syntax::{
    Call, FrameBound, FromItem, Join, JoinType, Label, OrderTerm, Output, Over, ParameterUse, Rows,
    SentAs, Star, Statement, Syntax, WindowFrame,
};

pub const MAX_SQL_BYTES: usize = 1 << 20;
/// Room for a list of 100,000 values, signs included.
const MAX_TOKENS: usize = 320_000;
/// Tokens other than the values and commas of lists. The parser chains operators without
/// recursing, so this is all that bounds the depth of its tree, which is dropped by recursion.
const MAX_STRUCTURAL_TOKENS: usize = 20_000;

/// Parses one `SELECT`, which may follow `EXPLAIN`.
pub fn statement(sql: &str) -> Result<Statement> {
    statement_with(sql, Vec::new())
}

/// `sent_as` has an entry for each parameter, or for only the first few.
pub fn statement_with(sql: &str, sent_as: Vec<Option<SentAs>>) -> Result<Statement> {
    let mut parser = parser(sql)?;
    let explain = parser.parse_keyword(Keyword::EXPLAIN);
    match &parser.peek_token_ref().token {
        Token::EOF | Token::SemiColon => return Err(invalid!("the query is empty")),
        Token::Word(word)
            if !matches!(
                word.keyword,
                Keyword::SELECT | Keyword::WITH | Keyword::FROM | Keyword::VALUES
            ) =>
        {
            let word = excerpt(&word.value.to_uppercase());
            let hint = match word.as_str() {
                "PIVOT" => "write a column such as COUNT(*) FILTER (WHERE x = 'a') for each value",
                _ => "a query starts with SELECT",
            };
            let flaw = if word == "PIVOT" { Flaw::Unsupported } else { Flaw::Syntax };
            return Err(invalid!("`{word}` is not supported; {hint}").of_kind(flaw));
        }
        _ => {}
    }
    let query = parser.parse_query().map_err(syntax_error)?;
    if parser.consume_token(&Token::SemiColon) {
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token != Token::EOF {
            return Err(invalid!("more than one statement; send them one at a time"));
        }
    }
    expect_end(&parser)?;
    let mut lowering = Lowering::default();
    lowering.sent_as = sent_as;
    let statement = clauses::statement(&query, &mut lowering)?;
    let Lowering { parameters, parameter_uses, .. } = lowering;
    Ok(Statement { explain, parameters, parameter_uses, ..statement })
}

/// Parses one expression and nothing more. Also gives the highest `$n` in it.
pub fn expression(sql: &str) -> Result<(Syntax, usize)> {
    let mut parser = parser(sql)?;
    let parsed: ast::Expr = parser.parse_expr().map_err(syntax_error)?;
    expect_end(&parser)?;
    let mut lowering = Lowering::default();
    let syntax = lowering.lower(&parsed)?;
    refuse_any([(lowering.selects > 0, "a subquery outside a query")])?;
    Ok((syntax, lowering.parameters))
}

fn parser(sql: &str) -> Result<Parser<'static>> {
    check_length(sql)?;
    let mut tokens = Tokenizer::new(&Quadrat, sql)
        .tokenize_with_location()
        .map_err(|error| syntax_error(error.into()))?;
    refuse_glued_words(&tokens)?;
    dialect::join_slashes(&mut tokens);
    tokens.iter_mut().for_each(dialect::as_plain_text);
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    keywords::move_null_treatments(&mut tokens);
    let tokens = keywords::spell_out_filter(keywords::spell_out_isnull(tokens));
    let latest = "last_value(x IGNORE NULLS) OVER (PARTITION BY the actor ORDER BY the time)";
    refuse_for(keywords::has_asof_join(&tokens), "ASOF JOIN", latest)?;
    bounded_parser(&Quadrat, tokens)
}

pub fn check_length(sql: &str) -> Result<()> {
    match sql.len() {
        ..=MAX_SQL_BYTES => Ok(()),
        bytes => Err(invalid!("the query is {bytes} bytes long, and the limit is {MAX_SQL_BYTES}")),
    }
}

/// A parser whose tree a deep stack can hold. The tokens have no white space.
pub fn bounded_parser(dialect: &dyn Dialect, tokens: Vec<TokenWithSpan>) -> Result<Parser<'_>> {
    if tokens.len() > MAX_TOKENS {
        return Err(invalid!("the query has more than {MAX_TOKENS} words, values and symbols"));
    }
    if tokens.windows(2).filter(|pair| is_structural(pair)).count() > MAX_STRUCTURAL_TOKENS {
        return Err(invalid!(
            "the query has more than {MAX_STRUCTURAL_TOKENS} words and operators; \
             write long lists of values with IN (...)"
        ));
    }
    // Our own count of the depth comes first, and has the clearer message.
    let parser = Parser::new(dialect).with_recursion_limit(2 * MAX_DEPTH);
    Ok(parser.with_tokens_with_locations(tokens))
}

/// `10k` would otherwise be read as 10 under the alias `k`.
fn refuse_glued_words(tokens: &[TokenWithSpan]) -> Result<()> {
    for pair in tokens.windows(2) {
        if let (Token::Number(digits, _), Token::Word(word)) = (&pair[0].token, &pair[1].token) {
            let glued = excerpt(&format!("{digits}{word}"));
            return Err(invalid!(
                "`{glued}` is not a number; if it is a name, put it in double quotes"
            ));
        }
    }
    Ok(())
}

/// Whether the second token of `pair` is more than part of a list of values.
fn is_structural(pair: &[TokenWithSpan]) -> bool {
    !matches!(
        (&pair[0].token, &pair[1].token),
        (Token::Comma, Token::Minus)
            | (
                _,
                Token::Comma
                    | Token::Number(..)
                    | Token::SingleQuotedString(_)
                    | Token::EscapedStringLiteral(_)
                    | Token::Placeholder(_)
            )
    )
}

pub fn expect_end(parser: &Parser) -> Result<()> {
    let TokenWithSpan { token, span } = parser.peek_token_ref();
    if *token == Token::EOF {
        return Ok(());
    }
    let (found, line, column) = (excerpt(&token.to_string()), span.start.line, span.start.column);
    let hint = if keywords::needs_as_for_column(token) || keywords::needs_as_for_table(token) {
        "; if it is an alias, write AS before it"
    } else {
        ""
    };
    Err(invalid!("syntax error: unexpected `{found}` at line {line}, column {column}{hint}")
        .of_kind(Flaw::Syntax))
}

pub fn syntax_error(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
            invalid!("syntax error: {}", cut_short(&message, 300)).of_kind(Flaw::Syntax)
        }
    }
}

pub fn too_deep() -> Error {
    invalid!("an expression is nested more than {MAX_DEPTH} levels deep; simplify it")
}

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    invalid!("{what} is not supported").of_kind(Flaw::Unsupported)
}

/// Refuses the first of `clauses` that is present.
fn refuse_any<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.into_iter().find(|(present, _)| *present) {
        Some((_, name)) => Err(unsupported(name)),
        None => Ok(()),
    }
}

/// Refuses a clause that is present, and names what usually does its job.
fn refuse_for(present: bool, what: &str, instead: &str) -> Result<()> {
    match present {
        true => Err(invalid!("{what} is not supported; try {instead}").of_kind(Flaw::Unsupported)),
        false => Ok(()),
    }
}

/// The start of the user's text, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    cut_short(text, 80)
}

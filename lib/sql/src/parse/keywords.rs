//! The words that PostgreSQL takes for an alias only after `AS` or in quotes. They are parts of
//! clauses, and reading one as an alias would drop its clause in silence.

use sqlparser::tokenizer::{Token, TokenWithSpan};

/// `SELECT word FROM pg_get_keywords() WHERE NOT barelabel`
const NO_COLUMN_ALIAS: &str = "\
    array as char character create day except fetch filter for from grant group having hour \
    intersect into isnull limit minute month notnull offset on order over overlaps precision \
    returning second to union varying where window with within without year";

/// `SELECT word FROM pg_get_keywords() WHERE catcode IN ('R', 'T')`
const NO_TABLE_ALIAS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization binary both case cast check \
    collate collation column concurrently constraint create cross current_catalog current_date \
    current_role current_schema current_time current_timestamp current_user default deferrable \
    desc distinct do else end except false fetch for foreign freeze from full grant group having \
    ilike in initially inner intersect into is isnull join lateral leading left like limit \
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps \
    placing primary references returning right select session_user similar some symmetric table \
    tablesample then to trailing true union unique user using variadic verbose when where window with";

/// The words that a name may follow.
const BEFORE_A_NAME: &str = "\
    and as between by case distinct else from having ilike like not or select then when where";

pub fn needs_as_for_column(token: &Token) -> bool {
    is_among(token, NO_COLUMN_ALIAS)
}

pub fn needs_as_for_table(token: &Token) -> bool {
    is_among(token, NO_TABLE_ALIAS)
}

/// Writes out `x ISNULL`, which sqlparser doesn't know. A column may still have that name.
pub fn spell_out_isnull(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut spelled: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for next in tokens {
        if is_among(&next.token, "isnull") && spelled.last().is_some_and(ends_a_value) {
            let word = |word| TokenWithSpan::new(Token::make_keyword(word), next.span);
            spelled.extend(["IS", "NULL"].map(word));
        } else {
            spelled.push(next);
        }
    }
    spelled
}

/// sqlparser knows only another dialect's form of it, and would give a bare syntax error.
pub fn has_asof_join(tokens: &[TokenWithSpan]) -> bool {
    tokens
        .windows(2)
        .any(|it| is_among(&it[0].token, "asof") && is_among(&it[1].token, "join left"))
}

/// Writes out the WHERE that DuckDB lets a call's `FILTER (condition)` go without.
pub fn spell_out_filter(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut spelled: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for next in tokens {
        if let [.., close, word, open] = &spelled[..]
            && (&close.token, &open.token) == (&Token::RParen, &Token::LParen)
            && is_among(&word.token, "filter")
            && !is_among(&next.token, "where")
        {
            spelled.push(TokenWithSpan::new(Token::make_keyword("WHERE"), next.span));
        }
        spelled.push(next);
    }
    spelled
}

/// Turns `lag(f(x) IGNORE NULLS)` into `lag(f(x)) IGNORE NULLS`. sqlparser would give the words to `f`.
pub fn move_null_treatments(tokens: &mut [TokenWithSpan]) {
    // From the end, so that the words pass only one parenthesis.
    for at in (0..tokens.len()).rev() {
        if let Some(three @ [_, _, _]) = tokens.get_mut(at..at + 3)
            && three[2].token == Token::RParen
            && is_among(&three[1].token, "nulls")
            && is_among(&three[0].token, "ignore respect")
        {
            three.rotate_right(1);
        }
    }
}

fn ends_a_value(last: &TokenWithSpan) -> bool {
    use Token::{Number, Placeholder, RParen, SingleQuotedString, Word};
    matches!(last.token, Word(_) | Number(..) | SingleQuotedString(_) | Placeholder(_) | RParen)
        && !is_among(&last.token, BEFORE_A_NAME)
}

fn is_among(token: &Token, words: &str) -> bool {
    let Token::Word(word) = token else { return false };
    word.quote_style.is_none() && words.split(' ').any(|it| it.eq_ignore_ascii_case(&word.value))
}

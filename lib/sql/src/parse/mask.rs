//! SQL without its values, for places that outlive the rows or that others may read.

use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::dialect::Quadrat;

/// Puts `?` for each text, and for each number but a single digit, such as that of `GROUP BY 1`.
/// Whatever follows a quote that never closes is left out.
pub fn without_values(sql: &str) -> String {
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&Quadrat, sql).tokenize_with_location_into_buf(&mut tokens);
    let masked = tokens.iter().map(|token| match &token.token {
        Token::Number(digits, _) if digits.len() > 1 => "?".to_owned(),
        // Its line's end is a token of its own, yet it displays with one.
        Token::Whitespace(Whitespace::SingleLineComment { prefix, comment }) => {
            format!("{prefix}{comment}")
        }
        token @ (Token::Word(_) | Token::Whitespace(_)) => token.to_string(),
        // Text has many spellings, and each ends in a quote or a dollar sign.
        token => Some(token.to_string())
            .filter(|text| !text.ends_with(['\'', '"', '$']))
            .unwrap_or_else(|| "?".to_owned()),
    });
    masked.chain(outcome.err().map(|_| "?".to_owned())).collect()
}

#[cfg(test)]
#[test]
fn every_spelling_of_a_value_is_masked() {
    for (sql, masked) in [
        ("SELECT \"a 17\" FROM t2 GROUP BY 1 -- why", "SELECT \"a 17\" FROM t2 GROUP BY 1 -- why"),
        ("u IN ('ann', 'o''neil', N'bob', $$cy$$, $1)", "u IN (?, ?, ?, ?, $1)"),
        ("u = -4711 OR u = 1.5e3", "u = -? OR u = ?"),
        ("u = 'ann@exam", "u = ?"),
    ] {
        assert_eq!(without_values(sql), masked);
    }
}

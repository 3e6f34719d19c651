//! `x = ANY('{a,b}')`: text in PostgreSQL's spelling of an array, as the list of an `IN`.

use quadrat_core::expr::Expr;
use quadrat_core::{Result, Value, invalid, shown};

use super::bind::{Binder, ExprPlace};
use super::operand::Operand;
use crate::parse::Syntax;

impl Binder<'_> {
    /// `null` is cast to the type of the items, if the array is.
    pub fn any_of(
        &mut self,
        [subject, array, null]: &[Syntax; 3],
        place: ExprPlace,
    ) -> Result<Expr> {
        let described = match array {
            Syntax::Parameter(number) => self.around.parameter_types.get(*number),
            _ => None,
        };
        let items = match described {
            // It is described by the type of its items.
            Some(known) => {
                let typed = if matches!(null, Syntax::Cast(..)) { null } else { subject };
                known.set(known.get().or(self.bind(typed, place)?.data_type()));
                vec![Value::Null]
            }
            None => match self.bind(array, place)? {
                Operand::Untyped(_, Some(_)) => vec![Value::Null],
                array => match array.constant() {
                    Some(Value::Text(text)) => array_items(text)?,
                    Some(Value::Null) => vec![Value::Null],
                    _ => {
                        return Err(invalid!(
                            "ANY and ALL take ARRAY[...], a subquery, or constant text such as '{{a,b}}'"
                        ));
                    }
                },
            },
        };
        let typed = |item| match null {
            Syntax::Cast(_, to) => Syntax::Cast(Box::new(Syntax::Literal(item)), *to),
            _ => Syntax::Literal(item),
        };
        self.expr(
            &Syntax::In(Box::new(subject.clone()), items.into_iter().map(typed).collect()),
            place,
        )
    }
}

/// Each is text or NULL.
pub fn array_items(text: &str) -> Result<Vec<Value>> {
    items(text).ok_or_else(|| {
        invalid!("{} is not an array of one level; write it as {{a,b,\"c d\"}}", shown(text))
    })
}

fn is_space(character: char) -> bool {
    character.is_ascii_whitespace() || character == '\x0b'
}

fn items(array: &str) -> Option<Vec<Value>> {
    let mut rest = array.trim_matches(is_space).strip_prefix('{')?.trim_start_matches(is_space);
    let mut items = Vec::new();
    if rest == "}" {
        return Some(items);
    }
    loop {
        let (item, after) = first_item(rest)?;
        items.push(item);
        match after.trim_start_matches(is_space) {
            "}" => return Some(items),
            more => rest = more.strip_prefix(',')?.trim_start_matches(is_space),
        }
    }
}

/// A backslash keeps the next character. Without quotes, spaces at the end are dropped, and the word
/// NULL is NULL.
fn first_item(text: &str) -> Option<(Value, &str)> {
    let quoted = text.strip_prefix('"');
    let mut characters = quoted.unwrap_or(text).chars();
    let (mut item, mut kept_bytes) = (String::new(), 0);
    loop {
        let rest = characters.as_str();
        match (characters.next()?, quoted) {
            ('\\', _) => {
                item.push(characters.next()?);
                kept_bytes = item.len();
            }
            ('"', Some(_)) => return Some((Value::Text(item), characters.as_str())),
            ('"' | '{', None) => return None,
            (',' | '}', None) => {
                item.truncate(item.trim_end_matches(is_space).len().max(kept_bytes));
                let is_null = kept_bytes == 0 && item.eq_ignore_ascii_case("null");
                let is_missing = item.is_empty();
                return (!is_missing)
                    .then_some((if is_null { Value::Null } else { Value::Text(item) }, rest));
            }
            (character, _) => item.push(character),
        }
    }
}

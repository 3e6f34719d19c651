//! Tuples before `=`, `<>` and `IN`.

use quadrat_core::DataType::Integer;
use quadrat_core::expr::{Comparison, Expr, Function, Lookup};
use quadrat_core::{Error, Result, invalid};

use super::bind::{Binder, ExprPlace};
use super::operand::Operand;
use super::subqueries::{as_sure_as, evaluated};
use crate::parse::{Statement, Syntax};

impl Binder<'_> {
    /// Whether the tuple equals any in the list.
    pub fn tuple_in_list(
        &mut self,
        parts: &[Syntax],
        list: &[Syntax],
        place: ExprPlace,
    ) -> Result<Expr> {
        let parts = parts.iter().map(|it| self.bind(it, place)).collect::<Result<Vec<_>>>()?;
        let mut tests = Vec::new();
        for item in list {
            let theirs = match item {
                Syntax::Tuple(theirs) if theirs.len() == parts.len() => theirs,
                _ => return Err(uneven(parts.len())),
            };
            let each = parts.iter().zip(theirs);
            let each = each
                .map(|(ours, theirs)| self.compare_copy(ours, Comparison::Equal, theirs, place));
            let each = each.collect::<Result<_>>()?;
            tests.push(self.types.test(Function::And, each)?);
        }
        self.types.test(Function::Or, tests)
    }

    /// `(a, b) IN (SELECT ...)`. It is false where it should be NULL, so it only serves to keep rows.
    pub fn tuple_in_subquery(
        &mut self,
        parts: &[Syntax],
        statement: &Statement,
        place: ExprPlace,
    ) -> Result<Expr> {
        let columns = self.columns_of(statement)?;
        if columns.len() != parts.len() {
            return Err(uneven(parts.len()));
        }
        let (types, column_types) =
            (self.types, Vec::from_iter(columns.iter().map(|it| it.data_type)));
        let result = self.around.searched_as_set(statement, &column_types);
        let values = Vec::from_iter(result.columns.iter().map(|(values, _)| &**values));
        let (mut sought, mut known) = (Vec::new(), Vec::new());
        for (at, part) in parts.iter().enumerate() {
            let pair =
                vec![self.bind(part, place)?, Operand::Typed(Expr::column(at, column_types[at]))];
            let pair = types.unify(pair, "IN")?;
            known.push(evaluated(&pair[1], &values, result.rows, types)?);
            sought.extend(pair.into_iter().next());
        }
        let known = Vec::from_iter(&known);
        let keys = Lookup::of(&known, &Lookup::distinct_keys(&known, 0..result.rows as u32).0);
        let test = types.is_found(types.call(Function::Find(keys.into()), sought, Integer)?)?;
        Ok(as_sure_as(&result, test))
    }
}

fn uneven(parts: usize) -> Error {
    invalid!("a tuple of {parts} values can only be compared with {parts} others")
}

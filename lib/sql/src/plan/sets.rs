//! Binding set operations. Each compares two sets of values: those of one aggregate in two periods,
//! or those of two aggregates in one.

use quadrat_core::expr::Expr;
use quadrat_core::{DataType, Result, invalid};
use quadrat_sketch::{HASH_CODES, SetOperation};

use super::bind::{Binder, ExprPlace};
use super::frames::Frame;
use super::measures::Asked;
use crate::aggregates::Arguments;
use crate::parse::Call;

/// What the function counts, where the first set is that of the current period.
pub fn set_operation(function: &str) -> Option<SetOperation> {
    match function {
        "retained" | "overlap" => Some(SetOperation::Both),
        "entered" => Some(SetOperation::OnlyFirst),
        "exited" => Some(SetOperation::OnlySecond),
        _ => None,
    }
}

impl Binder<'_> {
    /// `None` if the arguments are not the function's.
    pub fn set_operation(
        &mut self,
        call: &Call,
        operation: SetOperation,
        place: ExprPlace,
    ) -> Result<Option<Expr>> {
        let name = call.name.as_str();
        place.takes_measure(name)?;
        let (value, conditions, before) = match (name == "overlap", &call.arguments[..]) {
            _ if call.distinct => return Ok(None),
            (true, [value, first, second]) => (value, [Some(first), Some(second)], None),
            (false, [value, span]) => (value, [None, None], Some(self.span(span, name)?)),
            _ => return Ok(None),
        };
        let (argument, guards) =
            self.counted(value, ExprPlace::of_rows("an aggregate's argument"))?;
        if self.settings.hash_codes < HASH_CODES && argument != self.source.actor() {
            let actor = &self.source.schema.columns[self.source.schema.actor].name;
            return Err(invalid!(
                "under `sample`, {name} takes only the actor `{actor}`: the rows that are not read \
                 could put any other value in either set; drop `sample`"
            ));
        }
        let second = Frame { before, ..place.frame };
        let mut side = |condition| -> Result<_> {
            let mut conditions = self.filter(call.filter.as_deref(), "FILTER", second)?;
            conditions.extend(guards.iter().cloned());
            conditions.extend(self.filter(condition, "a condition of overlap", second)?);
            Ok(Arguments::new(argument.clone(), conditions))
        };
        let sides = [side(conditions[0])?, side(conditions[1])?];
        self.request(Asked::Sets { operation, sides, before }, DataType::Integer, place).map(Some)
    }
}

//! Binding a join's `ON` and `USING`.

use quadrat_core::expr::{Comparison, Expr};
use quadrat_core::relation::Step;
use quadrat_core::{Result, invalid};

use super::bind::{Binder, ExprPlace, Surroundings};
use super::check_depth;
use super::operand::Operand;
use super::source::{Named, Source, Visibility, find_name};
use crate::parse::{Join, Statement, excerpt};

pub struct Pairing {
    pub source: Source,
    pub conditions: Vec<Expr>,
    /// The positions of the names of USING, on the left side.
    pub using: Vec<usize>,
}

impl Pairing {
    /// `source` has the names of both sides.
    pub fn of(
        mut source: Source,
        first_right: usize,
        join: &Join,
        statement: &Statement,
        around: Surroundings,
    ) -> Result<Self> {
        (source.is_table, source.title) = (false, "FROM".into());
        let step = std::mem::replace(&mut source.step, Step::Read(0));
        let mut binder = Binder::new(statement, source, around);
        let mut conditions = binder.conjuncts(join.on.as_ref(), ExprPlace::of_rows("ON"))?;
        let using = binder.using(&join.using, first_right, &mut conditions)?;
        if binder.source.is_derived() {
            return Err(invalid!(
                "IN with a subquery of actors is not supported in ON; put it in WHERE, or in one side"
            ));
        }
        conditions.iter().try_for_each(check_depth)?;
        Ok(Self { source: Source { step, ..binder.source }, conditions, using })
    }
}

impl Binder<'_> {
    /// Adds the conditions of USING, and gives the positions of its names on the left side.
    fn using(
        &mut self,
        using: &[String],
        first_right: usize,
        conditions: &mut Vec<Expr>,
    ) -> Result<Vec<usize>> {
        let mut merged = Vec::new();
        for name in using {
            let (left, right) = self.source.names.split_at(first_right);
            let find = |names: &[Named], side: &str| {
                find_name(names, std::slice::from_ref(name), false)?.ok_or_else(|| {
                    invalid!("USING names `{}`, which the {side} side lacks", excerpt(name))
                })
            };
            let (ours, theirs) = (find(left, "left")?, first_right + find(right, "right")?);
            if merged.contains(&ours) {
                return Err(invalid!("USING names `{}` twice", excerpt(name)));
            }
            let [left, right] =
                [ours, theirs].map(|at| Operand::Typed(self.source.names[at].expr.clone()));
            conditions.push(self.types.compare(
                Comparison::Equal,
                self.copy(&left)?,
                self.copy(&right)?,
            )?);
            self.source.names[theirs].visibility = Visibility::Shadowed;
            [ours, theirs].into_iter().for_each(|at| self.source.names[at].is_read = true);
            merged.push(ours);
        }
        Ok(merged)
    }
}

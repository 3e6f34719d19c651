//! Makes the tuples of a `FROM`.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::contents;
use super::plan::{Join, Rows, Source, slots_in};
use super::run::{Frame, Row, Run, Tuple, bytes_of, items_of};
use super::schema::Relation;
use crate::{Datum, Result};

impl Run<'_> {
    /// Each is `base`, with the source's own slots filled.
    pub fn tuples(
        &self,
        source: &Source,
        base: &Tuple,
        outer: Option<&Frame>,
    ) -> Result<Vec<Tuple>> {
        let mut tuples = Vec::new();
        if source.is_empty() {
            return Ok(tuples);
        }
        let mut add = |tuple: &Tuple| {
            let passes = self.all_hold(&source.filters, &Frame::of(tuple, outer))?;
            tuples.extend(passes.then(|| tuple.clone()));
            self.hold(if passes { size_of::<Tuple>() + size_of_val(&tuple[..]) } else { 0 })
        };
        let (here, mut tuple) = (Frame::of(base, outer), base.clone());
        let rows: Rc<[Row]> = match &source.rows {
            Rows::Unit => return add(base).map(|()| tuples),
            Rows::Join(join) => {
                return self.nested(|| self.join(join, base, outer, &mut add)).map(|()| tuples);
            }
            Rows::Table(table) => self.table(table)?,
            Rows::Query { query, up } => {
                let around = std::iter::successors(Some(&here), |frame| frame.outer).nth(*up);
                self.query(query, around)?.into_iter().map(Row::from).collect()
            }
            Rows::Working(number) => {
                let rows = self.working.borrow().get(number).cloned().unwrap_or_default();
                self.hold(rows.iter().map(|row| bytes_of(row)).sum())?;
                rows.into_iter().map(Row::from).collect()
            }
            Rows::Call(call) => {
                let value = self.value(call, Some(&here))?;
                self.hold(4 * value.memory_bytes())?;
                let values = if call.is_set() {
                    items_of(value).into_iter().map(Datum::One).collect()
                } else {
                    vec![value]
                };
                values
                    .into_iter()
                    .zip(1_i64..)
                    .map(|(value, position)| Row::from([value, position.into()]))
                    .collect()
            }
        };
        for row in rows.iter() {
            tuple[source.slots.start] = row.clone();
            add(&tuple)?;
        }
        Ok(tuples)
    }

    fn table(&self, table: &Relation) -> Result<Rc<[Row]>> {
        if let Some(rows) = self.tables.borrow().get(&table.oid) {
            return Ok(rows.clone());
        }
        let mut rows = Vec::new();
        contents::read(table, self.catalog, |row| {
            self.keep(bytes_of(&row)).map(|()| rows.push(Row::from(row)))
        })?;
        Ok(self.tables.borrow_mut().entry(table.oid).or_insert(rows.into()).clone())
    }

    fn join(
        &self,
        join: &Join,
        base: &Tuple,
        outer: Option<&Frame>,
        add: &mut dyn FnMut(&Tuple) -> Result<()>,
    ) -> Result<()> {
        let [left, right] = &join.sides;
        let lefts = self.tuples(left, base, outer)?;
        if right.needs & slots_in(&left.slots) != 0 {
            let alone = |one| {
                self.match_up(
                    join,
                    std::slice::from_ref(one),
                    &self.tuples(right, one, outer)?,
                    outer,
                    add,
                )
            };
            return lefts.iter().try_for_each(alone);
        } else if lefts.is_empty() && !join.keeps[1] {
            return Ok(());
        }
        self.match_up(join, &lefts, &self.tuples(right, base, outer)?, outer, add)
    }

    fn match_up(
        &self,
        join: &Join,
        lefts: &[Tuple],
        rights: &[Tuple],
        outer: Option<&Frame>,
        add: &mut dyn FnMut(&Tuple) -> Result<()>,
    ) -> Result<()> {
        let key =
            |side: usize, tuple: &Tuple| self.row(&join.keys[side], Some(&Frame::of(tuple, outer)));
        let mut by_key = BTreeMap::<_, Vec<usize>>::new();
        for (position, right) in rights.iter().enumerate() {
            by_key.entry(key(1, right)?).or_default().push(position);
        }
        by_key.retain(|key, _| !key.iter().any(Datum::is_null));
        let (slots, mut is_matched) = (&join.sides[1].slots, vec![false; rights.len()]);
        for left in lefts {
            let candidates = if by_key.is_empty() { None } else { by_key.get(&key(0, left)?) };
            let (mut pair, mut has_match) = (left.clone(), false);
            for position in candidates.into_iter().flatten() {
                pair[slots.clone()].clone_from_slice(&rights[*position][slots.clone()]);
                self.hold(0)?;
                if self.all_hold(&join.conditions, &Frame::of(&pair, outer))? {
                    (has_match, is_matched[*position]) = (true, true);
                    add(&pair)?;
                }
            }
            if join.keeps[0] && !has_match {
                add(left)?;
            }
        }
        let unmatched =
            rights.iter().zip(is_matched).filter(|(_, is_matched)| join.keeps[1] && !is_matched);
        unmatched.map(|(right, _)| right).try_for_each(add)
    }
}

impl Source {
    /// Whether it has no rows, whatever tables there are.
    fn is_empty(&self) -> bool {
        match &self.rows {
            Rows::Table(table) => contents::is_empty(table),
            Rows::Join(join) => {
                (0..2).any(|side| !join.keeps[1 - side] && join.sides[side].is_empty())
            }
            _ => false,
        }
    }
}

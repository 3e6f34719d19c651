//! Conditions, prepared for one segment: where they can be, as a range or a table of codes.

use std::ops::Range;

use itertools::Itertools;
use quadrat_core::expr::{Comparison, Expr, Function, Node, State, Vector};
use quadrat_core::{Result, Value};
use quadrat_service::resources::Reservation;
use quadrat_sketch::first_hash_of;

use super::computed::{Coded, Computed, Entries, Operand, View};
use super::select::Selection;
use crate::index::{Cells, Column, Dictionary, Plain};

/// Conditions that must all be true.
pub struct Filter<'a> {
    /// Conditions that can't fail, cheapest first.
    infallible: Vec<Condition<'a>>,
    /// Conditions that may fail. A row that any other condition rejects can't fail them.
    fallible: Vec<Computed<'a>>,
    /// No row of the segment passes.
    pub is_never: bool,
    memory: Reservation,
}

enum Condition<'a> {
    Codes {
        coded: Coded<'a>,
        range: Range<u32>,
        negated: bool,
    },
    Table {
        coded: Coded<'a>,
        passes: Vec<bool>,
    },
    /// Tests the exact times of the rows whose cell is only partly within `times`.
    Times {
        cells: Cells<'a>,
        words: &'a [i64],
        times: Range<i64>,
    },
    Computed(Computed<'a>),
}

impl<'a> Filter<'a> {
    pub fn new(view: View<'a>, conditions: &'a [Expr]) -> Result<Self> {
        let memory = view.context.memory.sibling();
        let mut filter =
            Self { infallible: Vec::new(), fallible: Vec::new(), is_never: false, memory };
        // Ranges come first: they often rule out the segment, and cost nothing.
        let is_range = |c: &&Expr| filter.add_time_range(view, c) || filter.add_hash_range(view, c);
        let (_, others): (Vec<_>, Vec<_>) = conditions.iter().partition(is_range);
        for condition in others {
            if !filter.is_never && !filter.add_by_lookup(view, condition)? {
                filter.add_computed(view, condition)?;
            }
        }
        filter.infallible.sort_by_key(Condition::cost);
        Ok(filter)
    }

    /// Puts the tests of codes in the order of their cost for each row that they drop.
    pub fn order_by(&mut self, kept_shares: &[(usize, f32)]) {
        const TABLE_COST: f32 = 3.0;
        let rank = |condition: &Condition| {
            let (cost, coded) = match condition {
                Condition::Codes { coded, .. } => (1.0, coded),
                Condition::Table { coded, .. } => (TABLE_COST, coded),
                _ => return None,
            };
            let (_, kept) = kept_shares.iter().find(|(column, _)| *column == coded.column)?;
            Some(cost / (1.0 - kept))
        };
        let rank = |condition: &Condition| rank(condition).unwrap_or(f32::INFINITY);
        self.infallible.sort_by(|left, right| rank(left).total_cmp(&rank(right)));
    }

    pub fn is_always(&self) -> bool {
        !self.is_never && self.infallible.is_empty() && self.fallible.is_empty()
    }

    pub fn may_fail(&self) -> bool {
        !self.fallible.is_empty()
    }

    /// False if no row with this code in this column can pass.
    pub fn allows(&self, column: usize, code: u32) -> bool {
        self.infallible.iter().all(|condition| match condition {
            Condition::Codes { coded, range, negated } if coded.column == column => {
                range.contains(&code) != *negated
            }
            Condition::Table { coded, passes } if coded.column == column => passes[code as usize],
            _ => true,
        })
    }

    /// Removes and returns the test that the codes of `column` are in a range, if there is one.
    pub fn take_range(&mut self, column: usize) -> Option<Range<u32>> {
        let on_column = |condition: &mut Condition| match condition {
            Condition::Codes { coded, negated: false, .. } => coded.column == column,
            _ => false,
        };
        match self.infallible.extract_if(.., on_column).next()? {
            Condition::Codes { range, .. } => Some(range),
            _ => None,
        }
    }

    pub fn apply(&self, selection: Selection) -> Result<Selection> {
        self.apply_fallible(self.apply_infallible(selection)?)
    }

    pub fn apply_infallible(&self, selection: Selection) -> Result<Selection> {
        if self.is_never {
            return Ok(Selection::Span(0..0));
        }
        self.infallible
            .iter()
            .try_fold(selection, |selection, condition| condition.apply(selection))
    }

    pub fn apply_fallible(&self, mut selection: Selection) -> Result<Selection> {
        let mut failing = Vec::new();
        for condition in &self.fallible {
            let truths = condition.evaluate_unchecked(selection.rows());
            if truths.first_failed().is_some() {
                failing.push(condition);
            }
            selection =
                selection.by_place(|p| truths.is_true(p) || truths.states[p] == State::Failed);
        }
        failing.iter().try_for_each(|condition| condition.evaluate(selection.rows()).map(drop))?;
        Ok(selection)
    }

    /// Takes a comparison of a plain timestamp with a literal.
    fn add_time_range(&mut self, view: View<'a>, condition: &Expr) -> bool {
        let Some((&Expr { node: Node::Column(column), .. }, how, &Value::Timestamp(time))) =
            comparison(condition)
        else {
            return false;
        };
        let Some(Column::Plain(Plain { cells: Some(cells), words, .. })) = view.column(column)
        else {
            return false;
        };
        let after = time.saturating_add(1);
        let times = match how {
            Comparison::Equal => time..after,
            Comparison::Less => i64::MIN..time,
            Comparison::LessOrEqual => i64::MIN..after,
            Comparison::Greater => after..i64::MAX,
            Comparison::GreaterOrEqual => time..i64::MAX,
            Comparison::NotEqual => return false,
        };
        let touching = cells.touching(&times);
        if touching != cells.within(&times) {
            self.infallible.push(Condition::Times { cells, words, times });
        }
        self.add_range(Coded { column, entries: Entries::Cells(cells) }, touching, false);
        true
    }

    /// Takes a comparison of a column's `hash_code` with a number, since codes are in hash order.
    fn add_hash_range(&mut self, view: View<'a>, condition: &Expr) -> bool {
        let Some((hashed, how, value)) = comparison(condition) else { return false };
        let Node::Call(Function::HashCode, arguments) = &hashed.node else { return false };
        let (column, number) = match *value {
            Value::Integer(number) => (&arguments[0], number as f64),
            Value::Float(number) if !number.is_nan() => (&arguments[0], number),
            _ => return false,
        };
        let (Some(dictionary), Some(coded)) = (view.dictionary(column), view.coded(column)) else {
            return false;
        };
        let cutoff = |code: f64| dictionary.cutoff(first_hash_of(code as u32));
        let (from, after) = (cutoff(number.ceil()), cutoff(number.floor() + 1.0));
        let range = match how {
            Comparison::Equal => from..after,
            Comparison::Less => 0..from,
            Comparison::LessOrEqual => 0..after,
            Comparison::Greater => after..dictionary.null_code(),
            Comparison::GreaterOrEqual => from..dictionary.null_code(),
            Comparison::NotEqual => {
                self.add_range(coded, from..after, true);
                0..dictionary.null_code()
            }
        };
        self.add_range(coded, range, false);
        true
    }

    /// Takes a test of a bare column for NULL or for listed values, which finds their codes by
    /// hash and so needn't read the dictionary.
    fn add_by_lookup(&mut self, view: View<'a>, condition: &Expr) -> Result<bool> {
        let test = match &condition.node {
            Node::Call(Function::Not, arguments) => &arguments[0],
            _ => condition,
        };
        let (column, listed) = match (&test.node, comparison(test)) {
            (_, Some((column, Comparison::Equal | Comparison::NotEqual, value))) => {
                (column, std::slice::from_ref(value))
            }
            (Node::Call(Function::In(values), arguments), _) => (&arguments[0], &values[..]),
            (Node::Call(Function::IsNull, arguments), _) => (&arguments[0], &[][..]),
            _ => return Ok(false),
        };
        let (Some(dictionary), Some(coded)) = (view.dictionary(column), view.coded(column)) else {
            return Ok(false);
        };
        let mut special = codes_hashed_like(&dictionary, listed);
        special.extend(dictionary.null_code()..dictionary.code_count());
        // Every other code has the same answer, so one of them stands for all.
        let ordinary = (0..coded.count()).find(|code| special.binary_search(code).is_err());
        let usual =
            ordinary.is_some_and(|code| view.evaluate_codes(condition, &coded, &[code]).is_true(0));
        let truths = view.evaluate_codes(condition, &coded, &special);
        let places = (0..special.len()).filter(|place| truths.is_true(*place) != usual);
        match places.map(|place| special[place]).collect::<Vec<_>>()[..] {
            [] => self.is_never |= !usual,
            [code] => self.add_range(coded, code..code + 1, usual),
            ref unusual => {
                let mut passes = vec![usual; coded.count() as usize];
                unusual.iter().for_each(|code| passes[*code as usize] = !usual);
                self.add_table(coded, passes)?;
            }
        }
        Ok(true)
    }

    fn add_computed(&mut self, view: View<'a>, condition: &'a Expr) -> Result<()> {
        let computed = Computed::new(view, condition)?;
        match (&computed.operands[..], view.coded(condition)) {
            _ if computed.may_fail => self.fallible.push(computed),
            ([], _) => {
                self.is_never |= !computed.evaluate(Selection::Span(0..1).rows())?.is_true(0)
            }
            ([Operand::Table(coded, truths)], Some(_)) => {
                let passes = (0..truths.len()).map(|code| truths.is_true(code));
                self.add_table(*coded, passes.collect())?;
            }
            _ => self.infallible.push(Condition::Computed(computed)),
        }
        Ok(())
    }

    fn add_range(&mut self, coded: Coded<'a>, mut range: Range<u32>, negated: bool) {
        if !negated && let Some(other) = self.take_range(coded.column) {
            range = range.start.max(other.start)..range.end.min(other.end);
        }
        let any_inside = range.clone().any(|code| coded.is_used(code));
        let any_outside =
            (0..range.start).chain(range.end..coded.count()).any(|c| coded.is_used(c));
        match if negated { (any_outside, any_inside) } else { (any_inside, any_outside) } {
            (false, _) => self.is_never = true,
            (true, true) => self.infallible.push(Condition::Codes { coded, range, negated }),
            (true, false) => {}
        }
    }

    fn add_table(&mut self, coded: Coded<'a>, passes: Vec<bool>) -> Result<()> {
        // A single run of codes, passing or not, suits the vectorised kernel.
        for negated in [false, true] {
            let start = passes.iter().take_while(|pass| **pass == negated).count();
            let end = start + passes[start..].iter().take_while(|pass| **pass != negated).count();
            if !passes[end..].contains(&!negated) {
                self.add_range(coded, start as u32..end as u32, negated);
                return Ok(());
            }
        }
        self.memory.grow(passes.len())?;
        self.infallible.push(Condition::Table { coded, passes });
        Ok(())
    }
}

impl Condition<'_> {
    /// The kind of kernel, then the share of the codes that pass.
    fn cost(&self) -> (u8, u64) {
        match self {
            Self::Codes { coded, range, negated: false } => {
                (0, ((range.len() as u64) << 32) / u64::from(coded.count()))
            }
            Self::Codes { .. } => (1, 0),
            Self::Table { .. } => (2, 0),
            Self::Times { .. } => (3, 0),
            Self::Computed(_) => (4, 0),
        }
    }

    fn apply(&self, selection: Selection) -> Result<Selection> {
        Ok(match self {
            _ if selection.rows().is_empty() => selection,
            Self::Codes { coded, range, negated } => {
                selection.in_range(coded.codes(), range, *negated)
            }
            Self::Table { coded, passes } => {
                selection.by_code(coded.codes(), |code| passes[code as usize])
            }
            Self::Times { cells, words, times } => {
                let within = cells.within(times);
                let settled = cells.codes.collect(selection.rows(), |code| within.contains(&code));
                let rows = selection.clone();
                let time = |place| &words[rows.rows().get(place) as usize];
                selection.by_place(|place| settled[place] || times.contains(time(place)))
            }
            Self::Computed(computed) => {
                let truths = computed.evaluate(selection.rows())?;
                selection.by_place(|place| truths.is_true(place))
            }
        })
    }
}

/// A comparison with a literal, turned so that the literal is on the right.
fn comparison(condition: &Expr) -> Option<(&Expr, Comparison, &Value)> {
    let Node::Call(Function::Compare(how), arguments) = &condition.node else { return None };
    match &arguments[..] {
        [other, Expr { node: Node::Literal(value), .. }] => Some((other, *how, value)),
        [Expr { node: Node::Literal(value), .. }, other] => Some((other, how.flipped(), value)),
        _ => None,
    }
}

/// The codes whose hash is that of one of `values`, ascending.
fn codes_hashed_like(dictionary: &Dictionary, values: &[Value]) -> Vec<u32> {
    let hash =
        |value: &Value| Some(Vector::from_values(value.data_type()?, [value]).hashed(0).hash);
    let codes_of = |hash: u64| dictionary.cutoff(hash)..dictionary.cutoff(hash + 1);
    values.iter().filter_map(hash).flat_map(codes_of).sorted_unstable().dedup().collect()
}

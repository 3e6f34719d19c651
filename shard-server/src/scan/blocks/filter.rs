//! Conditions, prepared for one segment: where they can be, as a range or a table of codes.

use std::ops::Range;

use itertools::Itertools;
use quadrat_core::expr::{Comparison, Expr, Function, Node, State, Vector};
use quadrat_core::{Result, Value};
use quadrat_service::resources::Reservation;
use quadrat_sketch::first_hash_of;

use super::computed::Computed;
use super::source::RowSource;
use super::table::Places;
use super::view::{Coded, Entries, View};
use super::{Block, common};
use crate::index::{Dictionary, Times};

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
    /// Tests the exact times of the rows whose cell is only partly within `range`.
    Times {
        times: Times<'a>,
        range: Range<i64>,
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

    /// Each way in which a dictionary's index can list a few rows that include all that pass.
    pub fn sources(&self) -> impl Iterator<Item = RowSource<'a>> {
        self.infallible.iter().filter_map(|condition| match condition {
            Condition::Codes { coded, range, negated: false } => {
                RowSource::of_ranges(coded, std::slice::from_ref(range))
            }
            Condition::Table { coded, passes } => RowSource::of_table(coded, passes),
            _ => None,
        })
    }

    /// Keeps only the rows whose code is in `range`, whichever codes the view says are in use.
    pub fn keep_to(&mut self, coded: Coded<'a>, range: Range<u32>) {
        if range.len() < coded.count() as usize {
            self.infallible.push(Condition::Codes { coded, range, negated: false });
            self.infallible.sort_by_key(Condition::cost);
        }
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

    /// The rows of `block` that pass, with their groups. They are put in `passed` if some may not.
    pub fn passing<'b>(&self, block: &'b Block, passed: &'b mut Block) -> Result<&'b Block> {
        if self.is_always() {
            return Ok(block);
        }
        passed.copy_from(block);
        self.apply_infallible(passed)?;
        self.apply_fallible(passed)?;
        Ok(passed)
    }

    pub fn apply_infallible(&self, block: &mut Block) -> Result<()> {
        if self.is_never {
            block.clear();
        }
        self.infallible.iter().try_for_each(|condition| condition.apply(block))
    }

    pub fn apply_fallible(&self, block: &mut Block) -> Result<()> {
        let mut failing = Vec::new();
        for condition in &self.fallible {
            let truths = condition.evaluate_unchecked(block.rows());
            if truths.first_failed().is_some() {
                failing.push(condition);
            }
            block.keep(|place, _| truths.is_true(place) || truths.states[place] == State::Failed);
        }
        failing.iter().try_for_each(|condition| condition.evaluate(block.rows()).map(drop))
    }

    /// Takes a comparison of a column of cells with a literal.
    fn add_time_range(&mut self, view: View<'a>, condition: &Expr) -> bool {
        let Some((column, range)) = time_range_of(condition) else { return false };
        let Some(coded @ Coded { entries: Entries::Cells(times), .. }) = view.codes_of(column)
        else {
            return false;
        };
        let touching = times.touching(&range);
        if touching != times.within(&range) {
            self.infallible.push(Condition::Times { times, range });
        }
        self.add_range(coded, touching, false);
        true
    }

    /// Takes a comparison of a column's `hash_code` with a number, since codes are in hash order.
    fn add_hash_range(&mut self, view: View<'a>, condition: &Expr) -> bool {
        let Some((hashed, how, value)) = condition.comparison() else { return false };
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
        let mut listed = Vec::new();
        let coded = view.coded(condition).filter(|_| lists_values(condition, &mut listed));
        let Some(coded @ Coded { entries: Entries::Values(dictionary), .. }) = coded else {
            return Ok(false);
        };
        let mut special = codes_hashed_like(&dictionary, &listed);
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
        match (&computed.operands[..], computed.table()) {
            _ if computed.may_fail => self.fallible.push(computed),
            ([], _) => self.is_never |= !computed.evaluate((0..1).into())?.is_true(0),
            (_, Some(truths)) => {
                self.add_table(truths.coded, truths.may_pass())?;
                if matches!(truths.places, Places::ByTime(_)) {
                    self.infallible.push(Condition::Computed(computed));
                }
            }
            _ => self.infallible.push(Condition::Computed(computed)),
        }
        Ok(())
    }

    fn add_range(&mut self, coded: Coded<'a>, mut range: Range<u32>, negated: bool) {
        if !negated && let Some(other) = self.take_range(coded.column) {
            range = common(&range, &other);
        }
        range = common(&range, &coded.used());
        let (any_inside, any_outside) = (!range.is_empty(), range != coded.used());
        match if negated { (any_outside, any_inside) } else { (any_inside, any_outside) } {
            (false, _) => self.is_never = true,
            (true, true) => self.infallible.push(Condition::Codes { coded, range, negated }),
            (true, false) => {}
        }
    }

    fn add_table(&mut self, coded: Coded<'a>, passes: Vec<bool>) -> Result<()> {
        let (first, used) =
            (coded.used().start, &passes[coded.used().start as usize..coded.used().end as usize]);
        // A single run of codes, passing or not, suits the vectorised kernel.
        for negated in [false, true] {
            let start = used.iter().take_while(|pass| **pass == negated).count();
            let end = start + used[start..].iter().take_while(|pass| **pass != negated).count();
            if !used[end..].contains(&!negated) {
                self.add_range(coded, first + start as u32..first + end as u32, negated);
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

    fn apply(&self, block: &mut Block) -> Result<()> {
        match self {
            _ if block.is_empty() => {}
            Self::Codes { coded, range, negated } => {
                block.keep_in_range(coded.codes(), range, *negated)
            }
            Self::Table { coded, passes } => {
                let passes = &passes[..];
                block.keep_by_code(coded.codes(), move |code| passes[code as usize]);
            }
            Self::Times { times, range } => {
                let (within, codes) = (times.within(range), times.codes.to_vec(block.rows()));
                if !codes.iter().fold(true, |all, code| all & within.contains(code)) {
                    block.keep(|at, row| {
                        within.contains(&codes[at]) || range.contains(&times.at(row, codes[at]))
                    });
                }
            }
            Self::Computed(computed) => {
                let truths = computed.evaluate(block.rows())?;
                block.keep(|place, _| truths.is_true(place));
            }
        }
        Ok(())
    }
}

/// The column and the times that pass, if it compares a bare column with a time of the same type.
pub fn time_range_of(condition: &Expr) -> Option<(usize, Range<i64>)> {
    let (&Expr { node: Node::Column(column), .. }, range) = condition.time_range()? else {
        return None;
    };
    Some((column, range))
}

/// Whether it only tests bare columns for NULL and for values, which it adds to `listed`.
fn lists_values<'e>(condition: &'e Expr, listed: &mut Vec<&'e Value>) -> bool {
    let Node::Call(function, arguments) = &condition.node else { return false };
    let (column, values) = match (function, condition.comparison()) {
        (Function::Not | Function::And | Function::Or, _) => {
            return arguments.iter().all(|argument| lists_values(argument, listed));
        }
        (_, Some((column, Comparison::Equal | Comparison::NotEqual, value))) => {
            (column, std::slice::from_ref(value))
        }
        (Function::In(values), _) => (&arguments[0], &values[..]),
        (Function::IsNull, _) => (&arguments[0], &[][..]),
        _ => return false,
    };
    listed.extend(values);
    matches!(column.node, Node::Column(_))
}

/// The codes whose hash is that of one of `values`, ascending.
fn codes_hashed_like(dictionary: &Dictionary, values: &[&Value]) -> Vec<u32> {
    let hash =
        |value: &Value| Some(Vector::from_values(value.data_type()?, [value]).hashed(0).hash);
    let codes_of = |hash: u64| dictionary.cutoff(hash)..dictionary.cutoff(hash + 1);
    values.iter().copied().filter_map(hash).flat_map(codes_of).sorted_unstable().dedup().collect()
}

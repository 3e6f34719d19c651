//! What a merge server asks of a shard: filter, group and aggregate.
//!
//! A shard knows nothing of SQL or offsets, and trims no group that the answer could hold.

use std::ops::Range;

use quadrat_sketch::HASH_CODES;
use serde::{Deserialize, Serialize};

use crate::expr::Expr;
use crate::relation::Derived;
use crate::time::Zone;
use crate::{Result, invalid};

/// In every expression here, [`crate::expr::Node::Column`] is a position in the table's schema, or
/// among the columns of the [derived](Self::derived) rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    pub zone: Zone,
    /// Present if it reads rows that are worked out for each actor, and not the table's own.
    pub derived: Option<Box<Derived>>,
    /// A row is read if every one of these is true.
    pub conditions: Vec<Expr>,
    /// For some columns, about what share of the rows the conditions on that column alone keep.
    /// It only orders the work.
    pub kept_shares: Vec<(usize, f32)>,
    /// Half-open spans of the time column, in its own unit (days or microseconds). They may
    /// overlap. When present, a row counts once in each period that holds it and nowhere else,
    /// and a group's key starts with the period's position in this list, as an integer.
    pub periods: Option<Vec<Range<i64>>>,
    /// A group is sent only if a row was read for it: even the one group of a scan without keys.
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    /// Only rows with a hash code below this are read: their actor's, or without one their time's,
    /// or without that 0's. Unless that is every row, counts and sums come with their moments.
    pub hash_codes: u32,
    /// Present where the scan lists rows. It then has no periods, and one plain `Count`.
    pub listing: Option<Listing>,
    /// A shard that would send more groups than this sends none, and says that it is *crowded*.
    pub max_groups: Option<u32>,
    /// Asks for no aggregate, but for up to so many *leaders*: the groups that may have the most
    /// rows, each with a `Count` that it doesn't exceed. The one key is then a bare column.
    pub leaders: Option<u32>,
}

impl Scan {
    /// A scan of every row of a table, which as yet computes nothing.
    pub fn of_all_rows(zone: Zone) -> Self {
        Self {
            zone,
            derived: None,
            conditions: Vec::new(),
            kept_shares: Vec::new(),
            periods: None,
            keys: Vec::new(),
            aggregates: Vec::new(),
            hash_codes: HASH_CODES,
            listing: None,
            max_groups: None,
            leaders: None,
        }
    }

    /// Every expression in it.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let of_aggregates =
            self.aggregates.iter().flat_map(|it| it.conditions.iter().chain(it.arguments()));
        let of_derived = self.derived.iter().flat_map(|derived| {
            let origin = derived.origin.iter().flat_map(|it| it.conditions.iter().chain(&it.keys));
            derived.relation.exprs().chain(origin)
        });
        self.conditions.iter().chain(&self.keys).chain(of_aggregates).chain(of_derived)
    }
}

/// Lets a shard leave out the groups that hold none of its first `rows` rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    /// Rows that tie on these are in the order of all the keys: ascending, NULL last.
    pub order: Vec<KeyOrder>,
    /// With the greatest number, each row is sent as it is, in no order.
    pub rows: u64,
}

impl Listing {
    /// Its order, and then that of each of so many keys.
    pub fn whole_order(&self, keys: usize) -> Result<Vec<KeyOrder>> {
        if self.order.iter().any(|order| order.key >= keys) {
            return Err(invalid!("a listing is ordered by a key that it lacks"));
        }
        let by_keys = (0..keys).map(|key| KeyOrder { key, descending: false, nulls_first: false });
        Ok(self.order.iter().copied().chain(by_keys).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyOrder {
    /// A position in the scan's keys, or among a relation's columns.
    pub key: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    pub kind: AggregateKind,
    /// Of a group's rows, this aggregate sees those for which every one of these is true.
    pub conditions: Vec<Expr>,
}

/// Each skips NULL arguments. `COUNT(x)` is a `Count` on the condition that `x` is not NULL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AggregateKind {
    Count,
    /// The sum of integers or floats, and how many there were.
    Sum(Expr),
    Min(Expr),
    Max(Expr),
    /// A sample of the actors. Shards hold disjoint actors, so it travels as its size.
    UniqueActors(Sampling),
    /// A sample as hashes: of any other values, or of the actors for a set operation.
    UniqueValues(Expr, Sampling),
    /// A sketch of the distribution of integers or floats.
    Quantiles(Expr),
    /// Each distinct value, and how many rows hold it.
    Frequencies(Expr),
    /// The [deviations](crate::deviations) of one float, or of two.
    Deviations(Vec<Expr>),
}

impl Aggregate {
    pub fn count_of_rows() -> Self {
        Self { kind: AggregateKind::Count, conditions: Vec::new() }
    }

    /// Its conditions and its arguments.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        use AggregateKind::*;
        self.conditions.iter_mut().chain(match &mut self.kind {
            Count | UniqueActors(_) => &mut [],
            Sum(value)
            | Min(value)
            | Max(value)
            | UniqueValues(value, _)
            | Quantiles(value)
            | Frequencies(value) => std::slice::from_mut(value),
            Deviations(values) => &mut values[..],
        })
    }

    /// Whether it sends the hash of every distinct value.
    pub fn keeps_every_hash(&self) -> bool {
        matches!(self.kind, AggregateKind::UniqueValues(_, Sampling { limit: None, .. }))
    }

    /// What it computes on, if anything but the actor.
    pub fn arguments(&self) -> &[Expr] {
        use AggregateKind::*;
        match &self.kind {
            Count | UniqueActors(_) => &[],
            Sum(value)
            | Min(value)
            | Max(value)
            | UniqueValues(value, _)
            | Quantiles(value)
            | Frequencies(value) => std::slice::from_ref(value),
            Deviations(values) => values,
        }
    }
}

/// A slice of groups starts and ends at a multiple of this.
pub const GROUP_SLICE_STEP: u64 = 1 << 53;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampling {
    /// How many hashes a shard keeps per group; `None` keeps them all.
    pub limit: Option<u32>,
    /// Whether to round the threshold down to a power of two, and cut the sample to it.
    pub halving: bool,
}

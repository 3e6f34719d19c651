//! Which time a `SELECT` goes by, where its FROM has several: both sides' of a join, or a least and a
//! greatest. The wrong one would give a plausible number, so any doubt is an error.

use quadrat_core::expr::Expr;
use quadrat_core::{Result, invalid};

use super::bind::Binder;
use super::clauses::Block;
use super::source::Time;

impl Binder<'_> {
    pub fn time_column(&self, taker: &str) -> Result<usize> {
        self.source.schema.time.ok_or_else(|| {
            let title = &self.source.title;
            let way_out = match self.around.question.facts_of(self.source.table).schema.time {
                _ if self.source.is_merged => "use it in the subquery that reads the table",
                None => "name one with --time at a table's first load",
                Some(_) => "have it select the table's time",
            };
            invalid!("{taker} needs a time column, and {title} has none; {way_out}")
        })
    }

    /// Binding needs the time of the periods before it can know it. This is the one that WHERE names,
    /// or else any clause, and [`Self::check_time_of_periods`] has the last word.
    pub fn guess_time_of_periods(&mut self) {
        let filtered = self.positions_named(&self.statement.filter, Vec::new());
        let filtered =
            filtered.iter().map(|at| &self.source.names[*at].expr).chain(&self.source.conditions);
        let (filtered, named) = (Vec::from_iter(filtered.cloned()), self.columns_read());
        let likeliest = self.times_in(&filtered).chain(self.times_in(&named)).next();
        self.source.schema.time = likeliest.or(self.source.times.first()).map(|time| time.column);
    }

    pub fn check_time_of_periods(&self, block: &Block) -> Result<()> {
        let (source, exprs) = (&self.source, [&block.conditions[..], &block.keys].concat());
        let mut used = Vec::from_iter(self.times_in(&exprs));
        if used.is_empty() {
            used.extend(&source.times);
        }
        match used[..] {
            _ if !self.has_periods() => Ok(()),
            [] => Ok(()),
            // Where the events start and end is known of the first table alone.
            [only] if only.table != source.table => Err(invalid!(
                "periods can only be of the time of the table that FROM starts with; swap the sides of the join"
            )),
            [only] if Some(only.column) == source.schema.time => Ok(()),
            _ => Err(invalid!(
                "FROM has several times, so it is unclear which one the periods are of; give a range of just \
                 one in WHERE, group by no other, and test the others in a subquery's HAVING"
            )),
        }
    }

    /// The time of the rows that `steps` read.
    pub fn time_of_funnel(&self, steps: &Expr) -> Result<&Time> {
        let mut read = steps.columns();
        read.retain(|column| *column != self.source.schema.actor);
        let is_theirs = |time: &&Time| {
            time.side.as_ref().is_none_or(|side| read.iter().all(|it| side.contains(it)))
        };
        match Vec::from_iter(self.source.times.iter().filter(is_theirs))[..] {
            [only] => Ok(only),
            _ => Err(invalid!(
                "it is unclear which time of FROM the funnel follows; name it, as in {}",
                self.window_form("funnel")
            )),
        }
    }

    fn times_in<'s>(&'s self, exprs: &[Expr]) -> impl Iterator<Item = &'s Time> + use<'s> {
        let read = Vec::from_iter(exprs.iter().flat_map(Expr::columns));
        self.source.times.iter().filter(move |time| read.contains(&time.column))
    }
}

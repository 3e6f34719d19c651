//! GROUP BY, with `ROLLUP`, `CUBE` and `GROUPING SETS` written out as a list of groupings.

use quadrat_core::Result;
use sqlparser::ast::Expr;

use super::expressions::Lowering;
use super::{Syntax, check_terms};
use crate::lists::position_or_push;

/// Positions among the keys.
type Grouping = Vec<usize>;

impl Lowering {
    /// The keys, and those that each grouping leaves out. A plain GROUP BY has no groupings.
    pub fn group_by(&mut self, terms: &[Expr]) -> Result<(Vec<Syntax>, Vec<Grouping>)> {
        check_terms("GROUP BY", terms.len())?;
        let (mut keys, mut all, mut is_plain) = (Vec::new(), vec![Grouping::new()], true);
        for term in terms {
            let own = match term {
                Expr::GroupingSets(sets) => self.key_lists(sets, &mut keys)?,
                Expr::Rollup(levels) => {
                    let levels = self.key_lists(levels, &mut keys)?;
                    (0..=levels.len()).rev().map(|count| levels[..count].concat()).collect()
                }
                Expr::Cube(sides) => {
                    let mut cube = vec![Grouping::new()];
                    for side in self.key_lists(sides, &mut keys)? {
                        cube = self.combined(&cube, &[side, Vec::new()])?;
                    }
                    cube
                }
                Expr::Tuple(parts) => self.key_lists(std::slice::from_ref(parts), &mut keys)?,
                key => vec![vec![position_or_push(&mut keys, self.lower(key)?)]],
            };
            is_plain &= matches!(&own[..], [only] if !only.is_empty());
            all = self.combined(&all, &own)?;
        }
        if is_plain {
            return Ok((keys, Vec::new()));
        }
        self.count_selects(all.len())?;
        let dropped = |kept: &Grouping| (0..keys.len()).filter(|at| !kept.contains(at)).collect();
        let groupings = all.iter().map(dropped).collect();
        Ok((keys, groupings))
    }

    fn key_lists(&mut self, lists: &[Vec<Expr>], keys: &mut Vec<Syntax>) -> Result<Vec<Grouping>> {
        check_terms("GROUP BY", keys.len() + lists.iter().map(Vec::len).sum::<usize>())?;
        let mut position = |key| Ok(position_or_push(keys, self.lower(key)?));
        lists.iter().map(|list| list.iter().map(&mut position).collect()).collect()
    }

    /// Each of `firsts` with each of `seconds`.
    fn combined(&self, firsts: &[Grouping], seconds: &[Grouping]) -> Result<Vec<Grouping>> {
        self.allow_selects(firsts.len() * seconds.len() - 1)?;
        let pairs = firsts.iter().flat_map(|first| seconds.iter().map(move |it| [first, it]));
        Ok(pairs.map(|pair| pair.into_iter().flatten().copied().collect()).collect())
    }
}

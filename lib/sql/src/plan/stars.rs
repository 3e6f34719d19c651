//! Writes out `*` and `ORDER BY ALL`.

use std::borrow::Cow;

use quadrat_core::{MAX_COLUMNS, Result, invalid};

use super::source::{Named, Source, Visibility, find_name};
use crate::parse::{Label, OrderTerm, Output, Star, Statement, Syntax, excerpt};

const MAX_LISTED_COLUMNS: usize = 3 * MAX_COLUMNS;

pub fn with_all_columns<'a>(
    statement: &'a Statement,
    source: &Source,
) -> Result<Cow<'a, Statement>> {
    if !statement.clauses().any(|it| matches!(it, Syntax::AllColumns(_))) {
        return Ok(Cow::Borrowed(statement));
    }
    let (mut outputs, mut items) = (Vec::new(), Vec::new());
    for output in &statement.outputs {
        let Syntax::AllColumns(star) = &output.syntax else {
            outputs.push(output.clone());
            continue;
        };
        if items.contains(&&star.item) {
            return Err(invalid!("SELECT takes `*` once"));
        }
        items.push(&star.item);
        outputs.extend(listed(star, source)?);
        if outputs.len() > MAX_LISTED_COLUMNS {
            return Err(invalid!(
                "`*` makes SELECT list more than {MAX_LISTED_COLUMNS} columns; name those that you need"
            ));
        }
    }
    if outputs.is_empty() {
        return Err(invalid!("`*` stands for no column here"));
    }
    let order_by = match &statement.order_by[..] {
        [all @ OrderTerm { syntax: Syntax::AllColumns(_), .. }] => (1..=outputs.len())
            .map(|at| OrderTerm { syntax: Syntax::integer(at), ..*all })
            .collect(),
        terms => terms.to_vec(),
    };
    Ok(Cow::Owned(Statement { outputs, order_by, ..statement.clone() }))
}

fn listed(Star { item, changes }: &Star, source: &Source) -> Result<Vec<Output>> {
    let is_listed = |named: &Named| match item {
        None => named.visibility == Visibility::Listed,
        Some(item) => named.visibility != Visibility::Unlisted && named.is_of(item),
    };
    let mut positions =
        Vec::from_iter((0..source.names.len()).filter(|at| is_listed(&source.names[*at])));
    if let Some(item) = item.as_ref().filter(|_| positions.is_empty()) {
        return Err(invalid!("`{0}.*` names no table or subquery of FROM", excerpt(item)));
    }
    // USING moves its columns to the front of `*`, but not of their own item.
    positions.sort_by_key(|at| item.as_ref().map(|_| source.names[*at].place));
    let mut columns = Vec::from_iter(positions.iter().map(|at| Some(Syntax::Listed(*at))));
    for (name, replacement) in changes {
        let whole = Vec::from_iter(item.iter().filter(|_| name.len() == 1).chain(name).cloned());
        let found = find_name(&source.names, &whole, true)?;
        let place = positions.iter().position(|at| Some(*at) == found);
        let refusal =
            || invalid!("`*` has no column `{}` to exclude or replace", excerpt(&name.join(".")));
        columns[place.ok_or_else(refusal)?].clone_from(replacement);
    }
    let output = |(at, syntax): (usize, Option<Syntax>)| {
        let (syntax, name) = (syntax?, source.names[at].name.clone());
        let is_replaced = syntax != Syntax::Listed(at);
        Some(Output {
            syntax,
            label: if is_replaced { Label::Alias(name) } else { Label::Text(name) },
        })
    };
    Ok(positions.into_iter().zip(columns).filter_map(output).collect())
}

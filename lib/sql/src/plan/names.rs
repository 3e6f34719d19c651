//! What a name stands for: a column of FROM, a named expression or an alias.

use quadrat_core::expr::Expr;
use quadrat_core::{Error, Flaw, Result, did_you_mean, invalid, same_name};

use super::bind::{Binder, ExprPlace, terms};
use super::distinct;
use super::operand::Operand;
use super::source::{Named, find_name};
use crate::parse::{Label, Syntax, excerpt};

impl<'a> Binder<'a> {
    pub fn name(&mut self, parts: &[String], place: ExprPlace) -> Result<Operand> {
        if let Some(position) = self.find_column(parts)? {
            return self.named(position).map(Operand::Typed);
        } else if let Some(defined) = self.find_definition(parts) {
            return self.expand(defined, place);
        }
        // A name of the SELECT around it would come first in PostgreSQL.
        let is_free = !self.definitions.is_expanding()
            && matches!(find_name(self.around.outer_names, parts, true), Ok(None));
        let alias = if is_free { self.find_alias(&parts.join("."))? } else { None };
        let Some(syntax) =
            alias.filter(|it| !self.open_aliases.iter().any(|open| std::ptr::eq(*open, *it)))
        else {
            return Err(self.unknown_name(parts));
        };
        self.open_aliases.push(syntax);
        let operand = self.bind(syntax, place);
        self.open_aliases.pop();
        operand
    }

    fn unknown_name(&self, parts: &[String]) -> Error {
        let name = parts.join(".");
        let shown = excerpt(&name);
        if !matches!(find_name(self.around.outer_names, parts, true), Ok(None)) {
            return invalid!(
                "a correlated subquery is not supported: `{shown}` belongs to the SELECT around it; write a JOIN, or x IN (SELECT ...)"
            ).of_kind(Flaw::Unsupported);
        }
        let known = self.source.names.iter().map(|named| named.name.as_str());
        let mut hint =
            did_you_mean(parts.last().unwrap_or(&name), known.chain(self.definitions.names()));
        if hint.is_empty() && !self.definitions.is_expanding() {
            hint = "; if it is a value, put it in single quotes".into();
        }
        invalid!("no column `{shown}` in {}{hint}", self.source.title).of_kind(Flaw::UnknownColumn)
    }

    /// What the name at a position of FROM stands for.
    pub fn named(&self, position: usize) -> Result<Expr> {
        let expr = &self.source.names[position].expr;
        self.charge(terms(expr) - 1).map(|()| expr.clone())
    }

    /// A definition knows nothing of the query's FROM, so no name in one starts with an item's.
    pub fn find_column(&self, parts: &[String]) -> Result<Option<usize>> {
        find_name(&self.source.names, parts, !self.definitions.is_expanding())
    }

    /// The rest of a name that starts with that of FROM's first item.
    pub fn after_table<'p>(&self, parts: &'p [String]) -> Option<&'p [String]> {
        let (first, rest) = parts.split_first()?;
        let is_item = self.source.names.first().is_some_and(|named| named.is_of(first));
        (!rest.is_empty() && is_item && !self.definitions.is_expanding()).then_some(rest)
    }

    pub fn find_alias(&self, name: &str) -> Result<Option<&'a Syntax>> {
        let mut found = self.statement.outputs.iter().filter_map(|output| match &output.label {
            Label::Alias(alias) if same_name(alias, name) => Some(&output.syntax),
            _ => None,
        });
        let first = found.next();
        if found.any(|other| Some(other) != first) {
            return Err(invalid!(
                "`{}` is the alias of more than one column; rename one",
                excerpt(name)
            ));
        }
        Ok(first)
    }

    /// The output with this alias. Or, if FROM has several columns of this name, the one that is selected.
    pub fn find_output(&self, name: &[String]) -> Result<Option<&'a Syntax>> {
        let alias = self.find_alias(&name[0])?;
        if alias.is_some() || self.find_column(name).is_ok() {
            return Ok(alias);
        }
        let mut named =
            self.statement.outputs.iter().filter(|it| same_name(&self.name_of(it), &name[0]));
        Ok(named.next().filter(|_| named.next().is_none()).map(|output| &output.syntax))
    }

    /// The columns of FROM that any clause names, in FROM's order. They break ties, so that the order
    /// of loading never does.
    pub fn columns_read(&mut self) -> Vec<Expr> {
        let named = self.positions_named(self.statement.clauses(), Vec::new());
        let is_read = |(at, it): &(usize, &Named)| it.is_read || named.binary_search(at).is_ok();
        self.source
            .names
            .iter()
            .enumerate()
            .filter(is_read)
            .map(|(_, it)| it.expr.clone())
            .collect()
    }

    /// The same for the definition that is being written out. They come first, so that a property has
    /// one value for an actor whatever else a query reads.
    pub fn property_ties(&mut self) -> Vec<Expr> {
        let own = self.positions_named([], Vec::from_iter(self.definitions.innermost()));
        let own = Vec::from_iter(own.iter().map(|at| self.source.names[*at].expr.clone()));
        distinct(own.into_iter().chain(self.columns_read()))
    }

    /// The columns that some `syntax` names, and the `defined` names, also through other definitions.
    pub fn positions_named(
        &mut self,
        syntax: impl IntoIterator<Item = &'a Syntax>,
        mut defined: Vec<&'a str>,
    ) -> Vec<usize> {
        let (mut is_read, mut expanded) = (vec![false; self.source.names.len()], 0);
        let mut note = |binder: &Self, syntax: &Syntax, defined: &mut Vec<&'a str>| match syntax {
            Syntax::Listed(position) => is_read[*position] = true,
            Syntax::Name(parts) => match find_name(&binder.source.names, parts, true) {
                Ok(Some(position)) => is_read[position] = true,
                _ => defined
                    .extend(binder.find_definition(parts).filter(|name| !defined.contains(name))),
            },
            _ => {}
        };
        syntax.into_iter().for_each(|it| it.visit(&mut |part| note(self, part, &mut defined)));
        while let Some(name) = defined.get(expanded) {
            // One that doesn't parse is refused where it is used.
            if let Ok(syntax) = self.definitions.syntax(name) {
                syntax.visit(&mut |syntax| note(self, syntax, &mut defined));
            }
            expanded += 1;
        }
        (0..is_read.len()).filter(|at| is_read[*at]).collect()
    }
}

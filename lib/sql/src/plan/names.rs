//! What a name stands for: a column of FROM, a named expression or an alias.

use quadrat_core::expr::Expr;
use quadrat_core::{Error, Result, did_you_mean, invalid, same_name};

use super::bind::{Binder, ExprPlace, terms};
use super::operand::Operand;
use super::source::find_name;
use crate::parse::{Label, Syntax, excerpt};

impl<'a> Binder<'a> {
    pub fn name(&mut self, parts: &[String], place: ExprPlace) -> Result<Operand> {
        if let Some(position) = self.find_column(parts)? {
            return self.named(position).map(Operand::Typed);
        } else if let Some(defined) = self.find_definition(parts) {
            return self.expand(defined, place);
        }
        let name = parts.join(".");
        let alias = if self.definitions.is_expanding() { None } else { self.find_alias(&name)? };
        match alias {
            Some(syntax) if place.aliases => {
                self.bind(syntax, ExprPlace { aliases: false, ..place })
            }
            Some(_) => {
                let shown = excerpt(&name);
                Err(invalid!("{} can't use the alias `{shown}`; repeat its expression", place.name))
            }
            None => Err(self.unknown_name(parts)),
        }
    }

    fn unknown_name(&self, parts: &[String]) -> Error {
        let name = parts.join(".");
        let shown = excerpt(&name);
        if !matches!(find_name(self.around.outer_names, parts, true), Ok(None)) {
            return invalid!(
                "a correlated subquery is not supported: `{shown}` belongs to the SELECT around it; write a JOIN"
            );
        }
        let known = self.source.names.iter().map(|named| named.name.as_str());
        let mut hint =
            did_you_mean(parts.last().unwrap_or(&name), known.chain(self.definitions.names()));
        if hint.is_empty() && !self.definitions.is_expanding() {
            hint = "; if it is a value, put it in single quotes".into();
        }
        invalid!("no column `{shown}` in {}{hint}", self.source.title)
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

    pub fn time_column(&self, taker: &str) -> Result<usize> {
        self.source.schema.time.ok_or_else(|| {
            let title = &self.source.title;
            let way_out = match self.around.question.facts_of(self.source.table).schema.time {
                None => "name one with --time at a table's first load",
                Some(_) => "have it select the table's time, or the MIN or MAX of that",
            };
            invalid!("{taker} needs a time column, and {title} has none; {way_out}")
        })
    }

    /// The columns of FROM that any clause names, in FROM's order. They break ties, so that the order
    /// of loading never does.
    pub fn columns_read(&mut self) -> Vec<Expr> {
        let mut is_read = vec![false; self.source.names.len()];
        let (mut defined, mut expanded) = (Vec::new(), 0);
        let mut note = |binder: &Self, syntax: &Syntax, defined: &mut Vec<&'a str>| match syntax {
            Syntax::Listed(position) => {
                is_read.iter_mut().skip(*position).take(1).for_each(|it| *it = true)
            }
            Syntax::Name(parts) => match find_name(&binder.source.names, parts, true) {
                Ok(Some(position)) => is_read[position] = true,
                _ => defined
                    .extend(binder.find_definition(parts).filter(|name| !defined.contains(name))),
            },
            _ => {}
        };
        self.statement.visit(&mut |syntax| note(self, syntax, &mut defined));
        while let Some(name) = defined.get(expanded) {
            // One that doesn't parse is refused where it is used.
            if let Ok(syntax) = self.definitions.syntax(name) {
                syntax.visit(&mut |syntax| note(self, syntax, &mut defined));
            }
            expanded += 1;
        }
        let read = self.source.names.iter().zip(is_read).filter(|(_, is_read)| *is_read);
        read.map(|(named, _)| named.expr.clone()).collect()
    }
}

//! Binds `FROM` and `WHERE`. Each condition goes as far down as it can, and an equality between the
//! sides of a join becomes its key.

use std::mem::take;
use std::sync::Arc;

use quadrat_core::expr::Comparison;
use quadrat_core::shown;
use sqlparser::ast::{self, BinaryOperator, JoinConstraint, JoinOperator, TableFactor};

use super::bind_expr::operands_of;
use super::bind_query::renamed;
use super::binder::{Binder, Item, name_of, not_supported, path_of};
use super::contents::lists_user_tables;
use super::plan::{Expr, Join, Node, Rows, Slots, Source, slots_in};
use super::schema::{PUBLIC, SCHEMAS, SYSTEM_TABLES};
use crate::{Base, Field, Result, refusal};

struct Condition {
    expr: Expr,
    reads: Slots,
    /// For an equality, what each side reads.
    sides: Option<[Slots; 2]>,
}

impl Binder {
    pub fn from(
        &mut self,
        from: &[ast::TableWithJoins],
        filter: Option<&ast::Expr>,
    ) -> Result<Source> {
        let mut source = match from.first() {
            Some(first) => self.joined(first)?,
            None => Source { rows: Rows::Unit, slots: 0..0, needs: 0, filters: Vec::new() },
        };
        for next in from.iter().skip(1) {
            source = join([source, self.joined(next)?], [false; 2]);
        }
        for condition in filter.map(|it| self.conditions(it)).transpose()?.into_iter().flatten() {
            source.filter(condition);
        }
        Ok(source)
    }

    fn joined(
        &mut self,
        ast::TableWithJoins { relation, joins }: &ast::TableWithJoins,
    ) -> Result<Source> {
        let mut source = self.nested(|binder| binder.item(relation))?;
        for ast::Join { relation, join_operator, .. } in joins {
            let (keeps, constraint) = match join_operator {
                JoinOperator::Join(it) | JoinOperator::Inner(it) | JoinOperator::CrossJoin(it) => {
                    ([false; 2], it)
                }
                JoinOperator::Left(it) | JoinOperator::LeftOuter(it) => ([true, false], it),
                JoinOperator::Right(it) | JoinOperator::RightOuter(it) => ([false, true], it),
                JoinOperator::FullOuter(it) => ([true; 2], it),
                _ => return Err(not_supported("this kind of JOIN")),
            };
            let right = self.nested(|binder| binder.item(relation))?;
            let conditions = match constraint {
                JoinConstraint::On(condition) => self.conditions(condition)?,
                JoinConstraint::Using(names) if !keeps[1] => names
                    .iter()
                    .map(|name| self.using(name, [&source, &right]))
                    .collect::<Result<_>>()?,
                JoinConstraint::None => Vec::new(),
                _ => return Err(not_supported("this kind of JOIN")),
            };
            if keeps[1] && right.needs & slots_in(&source.slots) != 0 {
                return Err(not_supported("LATERAL in a RIGHT or FULL JOIN"));
            }
            source = join([source, right], keeps);
            if let Rows::Join(join) = &mut source.rows {
                conditions.into_iter().for_each(|condition| join.match_on(condition));
            }
        }
        Ok(source)
    }

    fn using(&mut self, name: &ast::ObjectName, sides: [&Source; 2]) -> Result<Condition> {
        let (name, level) = (path_of(name).join("."), self.scopes.len() - 1);
        let items = &mut self.scope()?.items;
        let find = |side: &Source| {
            let position = |slot: usize| items[slot].fields.iter().position(|it| it.name == name);
            side.slots.clone().find_map(|slot| Some((slot, position(slot)?)))
        };
        let [Some(left), Some(right)] = sides.map(find) else {
            return Err(refusal!(NO_COLUMN, "no column {} on both sides of USING", shown(&name)));
        };
        items[right.0].merged.push(right.1);
        let operands =
            [left, right].map(|(slot, column)| (self.column(level, slot, column), 1 << slot));
        Ok(self.equality(operands))
    }

    fn equality(&mut self, [(left, on_left), (right, on_right)]: [(Expr, Slots); 2]) -> Condition {
        let expr = Node::Compare(Comparison::Equal, self.unify_pair([left, right])).test();
        Condition { expr, reads: on_left | on_right, sides: Some([on_left, on_right]) }
    }

    fn conditions(&mut self, written: &ast::Expr) -> Result<Vec<Condition>> {
        let condition = |operand: &ast::Expr| match operand {
            ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                let operands =
                    [self.tracked(|it| it.expr(left))?, self.tracked(|it| it.expr(right))?];
                Ok(self.equality(operands))
            }
            other => {
                let (expr, reads) = self.tracked(|it| it.typed(other, Base::Bool))?;
                Ok(Condition { expr, reads, sides: None })
            }
        };
        operands_of(written, &BinaryOperator::And).into_iter().map(condition).collect()
    }

    fn item(&mut self, factor: &TableFactor) -> Result<Source> {
        match factor {
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                self.joined(table_with_joins)
            }
            TableFactor::Table { name, alias, args, with_ordinality, sample: None, .. } => {
                let path = path_of(name);
                match args.as_ref().filter(|it| {
                    !it.args.is_empty() || !SYSTEM_TABLES.iter().any(|it| it.is_named(&path))
                }) {
                    Some(list) => {
                        self.call_item(path, alias, *with_ordinality, |it| it.arguments(&list.args))
                    }
                    None => self.table(path, alias.as_ref()),
                }
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } => {
                self.call_item(path_of(name), alias, *with_ordinality, |it| it.arguments(args))
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, .. } => {
                self.call_item(vec!["unnest".into()], alias, *with_ordinality, |it| {
                    it.exprs(array_exprs)
                })
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let hidden = if *lateral { Vec::new() } else { take(&mut self.scope()?.items) };
                let (query, needs) = self.tracked(|binder| binder.query(subquery))?;
                self.scope()?.items.extend(hidden);
                let fields = renamed(&query.fields, alias.as_ref());
                self.add_item(
                    Rows::Query { query: Arc::new(query), up: 0 },
                    needs,
                    String::new(),
                    fields,
                    alias.as_ref(),
                )
            }
            _ => Err(not_supported("this kind of FROM")),
        }
    }

    fn table(&mut self, path: Vec<String>, alias: Option<&ast::TableAlias>) -> Result<Source> {
        let (rows, fields) = if let Some(named) =
            self.named.iter().rfind(|it| path == [it.name.as_str()])
        {
            // It may read any select that was around it.
            self.outermost_read = 0;
            self.working_reads += usize::from(named.query.is_err());
            let up = self.scopes.len() - named.depth;
            (
                named.query.clone().map_or_else(Rows::Working, |query| Rows::Query { query, up }),
                &named.fields,
            )
        } else if let Some(table) = SYSTEM_TABLES.iter().find(|it| it.is_named(&path)) {
            self.reads_catalog = true;
            self.needs_user_tables |= lists_user_tables(table);
            (Rows::Table(table), &table.fields)
        } else {
            let is_system =
                |schema: &String| SCHEMAS.iter().any(|it| it.1 == schema && it.0 != PUBLIC);
            self.reads_catalog |= path.iter().rev().nth(1).is_some_and(is_system);
            let name = shown(&path.join("."));
            return Err(refusal!(
                NO_TABLE,
                "no table {name} in the catalog, and a query of the catalog reads no other"
            ));
        };
        let fields = renamed(fields, alias);
        self.add_item(rows, 0, path.last().cloned().unwrap_or_default(), fields, alias)
    }

    /// As in PostgreSQL, its alias also names its column.
    fn call_item(
        &mut self,
        mut path: Vec<String>,
        alias: &Option<ast::TableAlias>,
        has_position: bool,
        arguments: impl FnOnce(&mut Self) -> Result<Vec<Expr>>,
    ) -> Result<Source> {
        let name = path.pop().unwrap_or_default();
        let (arguments, needs) = self.tracked(arguments)?;
        let call = self.function(&name, arguments);
        let column = alias.as_ref().map_or(name.clone(), |it| name_of(&it.name));
        let mut fields = vec![Field { name: column, of: call.of }];
        fields.extend(
            has_position.then(|| Field { name: "ordinality".into(), of: Base::Int8.one() }),
        );
        self.add_item(
            Rows::Call(call),
            needs,
            name,
            renamed(&fields, alias.as_ref()),
            alias.as_ref(),
        )
    }

    fn add_item(
        &mut self,
        rows: Rows,
        needs: Slots,
        name: String,
        fields: Vec<Field>,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Source> {
        self.charge(fields.len())?;
        let items = &mut self.scope()?.items;
        let slot = items.len();
        if slot == Slots::BITS as usize {
            return Err(refusal!(OVER_LIMIT, "a FROM has more than {slot} items"));
        }
        let name = alias.map_or(name, |it| name_of(&it.name));
        items.push(Item { name, fields, merged: Vec::new() });
        Ok(Source { rows, slots: slot..slot + 1, needs, filters: Vec::new() })
    }
}

fn join(sides: [Source; 2], keeps: [bool; 2]) -> Source {
    let slots = sides[0].slots.start..sides[1].slots.end;
    let needs = (sides[0].needs | sides[1].needs) & !slots_in(&slots);
    let join = Join { sides, keeps, keys: Default::default(), conditions: Vec::new() };
    Source { rows: Rows::Join(join.into()), slots, needs, filters: Vec::new() }
}

impl Source {
    fn covers(&self, reads: Slots) -> bool {
        reads & !slots_in(&self.slots) == 0
    }

    /// Keeps only the tuples for which the condition holds.
    fn filter(&mut self, condition: Condition) {
        match &mut self.rows {
            Rows::Join(join) if join.keeps == [false; 2] => join.match_on(condition),
            Rows::Join(join) if !join.keeps[1] && join.sides[0].covers(condition.reads) => {
                join.sides[0].filter(condition)
            }
            _ => self.filters.push(condition.expr),
        }
    }
}

impl Join {
    /// Matches only the pairs for which the condition holds.
    fn match_on(&mut self, condition: Condition) {
        let is_alone =
            |side: &usize| !self.keeps[*side] && self.sides[*side].covers(condition.reads);
        if let Some(side) = (0..2).find(is_alone) {
            return self.sides[side].filter(condition);
        }
        let is_key = |reads: [Slots; 2]| (0..2).all(|side| self.sides[side].covers(reads[side]));
        match (condition.expr.node, condition.sides) {
            (Node::Compare(_, operands), Some([left, right]))
                if is_key([left, right]) || is_key([right, left]) =>
            {
                let first = usize::from(!is_key([left, right]));
                (first..).zip(*operands).for_each(|(side, key)| self.keys[side % 2].push(key));
            }
            (node, _) => self.conditions.push(node.test()),
        }
    }
}

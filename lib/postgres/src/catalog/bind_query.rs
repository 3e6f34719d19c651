//! Binds `WITH`, unions, and the clauses of a `SELECT` other than its `FROM`.

use std::collections::BTreeSet;
use std::sync::Arc;

use quadrat_core::shown;
use quadrat_sql::parse::check_terms;
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::binder::{Binder, NamedQuery, Scope, common_type, name_of, not_supported, path_of};
use super::plan::{Body, Combination, Direction, Expr, Query, Select};
use crate::{Base, Field, Result, refusal};

/// A column of a select, with what was written for it unless that was `*`.
struct Output<'a> {
    name: String,
    expr: Expr,
    written: Option<&'a ast::Expr>,
}

impl Binder {
    pub fn query(&mut self, query: &ast::Query) -> Result<Query> {
        let named = self.named.len();
        let bound = self.nested(|binder| binder.clauses(query));
        self.named.truncate(named);
        bound
    }

    fn clauses(&mut self, query: &ast::Query) -> Result<Query> {
        if !query.locks.is_empty()
            || query.for_clause.is_some()
            || query.fetch.as_ref().is_some_and(|it| it.with_ties || it.percent)
        {
            return Err(not_supported("FOR, WITH TIES or PERCENT"));
        }
        for with in query.with.iter() {
            with.cte_tables.iter().try_for_each(|it| self.name_query(it, with.recursive))?;
        }
        let order = match query.order_by.as_ref().map(|it| &it.kind) {
            None => &[][..],
            Some(ast::OrderByKind::Expressions(terms)) => terms,
            Some(_) => return Err(not_supported("ORDER BY ALL")),
        };
        let mut bound = self.body(&query.body, order)?;
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by })
                if limit_by.is_empty() =>
            {
                (limit.as_ref(), offset.as_ref().map(|it| &it.value))
            }
            Some(_) => return Err(not_supported("this LIMIT")),
        };
        let one = ast::Expr::value(ast::Value::Number("1".into(), false));
        let limit = limit.or(query.fetch.as_ref().map(|it| it.quantity.as_ref().unwrap_or(&one)));
        bound.limit = limit.map(|it| self.typed(it, Base::Int8)).transpose()?;
        bound.offset = offset.map(|it| self.typed(it, Base::Int8)).transpose()?;
        Ok(bound)
    }

    fn name_query(&mut self, named: &ast::Cte, may_recurse: bool) -> Result<()> {
        let (name, depth) = (name_of(&named.alias.name), self.scopes.len());
        let query = match &*named.query.body {
            SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right }
                if may_recurse =>
            {
                if named.query.with.is_some()
                    || named.query.order_by.is_some()
                    || named.query.limit_clause.is_some()
                {
                    return Err(not_supported("WITH, ORDER BY or LIMIT in a recursive query"));
                }
                let (first, number) = (Box::new(self.body(left, &[])?), self.new_number());
                let fields = renamed(&first.fields, Some(&named.alias));
                self.named.push(NamedQuery {
                    name: name.clone(),
                    fields: fields.clone(),
                    depth,
                    query: Err(number),
                });
                let reads = self.working_reads;
                let step = Box::new(self.body(right, &[])?);
                self.named.pop();
                check_widths(&first, &step)?;
                let is_distinct = *set_quantifier != SetQuantifier::All;
                match self.working_reads == reads {
                    true => self.query(&named.query)?,
                    false => plain(Body::Recursive { number, first, step, is_distinct }, fields),
                }
            }
            _ => self.query(&named.query)?,
        };
        let fields = renamed(&query.fields, Some(&named.alias));
        self.named.push(NamedQuery { name, fields, depth, query: Ok(Arc::new(query)) });
        Ok(())
    }

    fn body(&mut self, body: &SetExpr, order: &[ast::OrderByExpr]) -> Result<Query> {
        let mut query = match body {
            SetExpr::Select(select) => {
                self.scopes.push(Scope::default());
                let query = self.select(select, order);
                self.scopes.pop();
                return query;
            }
            SetExpr::Values(values) => self.values(values)?,
            SetExpr::Query(_) | SetExpr::SetOperation { .. } => {
                self.nested(|it| it.combined(body))?
            }
            _ => return Err(not_supported("anything but SELECT or VALUES")),
        };
        for term in order {
            let names = query.fields.iter().map(|field| field.name.as_str());
            let column = output_named(&term.expr, names)?;
            let column =
                column.ok_or_else(|| not_supported("ORDER BY an expression after UNION"))?;
            query.order.push((column, direction(term)));
        }
        Ok(query)
    }

    /// The parser nests `a UNION b UNION c` to the left, as deep as it is long.
    fn combined(&mut self, mut body: &SetExpr) -> Result<Query> {
        let mut written = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            let how = match (op, set_quantifier) {
                (SetOperator::Union, SetQuantifier::All) => Combination::UnionAll,
                (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => {
                    Combination::Union
                }
                (SetOperator::Except, SetQuantifier::None) => Combination::Except,
                (SetOperator::Intersect, SetQuantifier::None) => Combination::Intersect,
                _ => return Err(not_supported(format!("{op} {set_quantifier}"))),
            };
            written.push((how, &**right));
            body = left;
        }
        let mut parts = Vec::<(Combination, Query)>::new();
        for (how, part) in
            [(Combination::UnionAll, body)].into_iter().chain(written.into_iter().rev())
        {
            let part = match part {
                SetExpr::Query(inner) => self.query(inner)?,
                other => self.body(other, &[])?,
            };
            parts.first().map(|(_, first)| check_widths(first, &part)).transpose()?;
            parts.push((how, part));
        }
        let field = |(column, field): (usize, &Field)| {
            let of = common_type(parts.iter().map(|(_, part)| part.fields[column].of))?;
            Ok(Field { name: field.name.clone(), of })
        };
        let fields = parts[0].1.fields.iter().enumerate().map(field).collect::<Result<_>>()?;
        Ok(plain(Body::Combined(parts), fields))
    }

    fn values(&mut self, values: &ast::Values) -> Result<Query> {
        let width = values.rows.first().map_or(0, |row| row.content.len());
        if values.rows.iter().any(|row| row.content.len() != width) {
            return Err(refusal!(SYNTAX, "the rows of VALUES differ in length"));
        }
        let (mut rows, mut fields) =
            (Vec::from_iter(values.rows.iter().map(|_| Vec::new())), Vec::new());
        for column in 0..width {
            let cells = self.exprs(values.rows.iter().map(|row| &row.content[column]))?;
            let (cells, of) = self.unify(cells);
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            fields.push(Field { name: format!("column{}", column + 1), of });
        }
        check_terms("VALUES", width)?;
        Ok(plain(Body::Values(rows), fields))
    }

    fn select(&mut self, select: &ast::Select, order: &[ast::OrderByExpr]) -> Result<Query> {
        let from = self.from(&select.from, select.selection.as_ref())?;
        let is_distinct = match &select.distinct {
            None | Some(ast::Distinct::All) => false,
            Some(ast::Distinct::Distinct) => true,
            Some(ast::Distinct::On(_)) => return Err(not_supported("DISTINCT ON")),
        };
        let ast::GroupByExpr::Expressions(keys, _) = &select.group_by else {
            return Err(not_supported("GROUP BY ALL"));
        };
        if select.into.is_some() || select.qualify.is_some() || select.top.is_some() {
            return Err(not_supported("INTO, QUALIFY or TOP"));
        }
        self.scope()?.bare.clear();
        let mut outputs = Vec::new();
        for item in &select.projection {
            self.add_outputs(item, &mut outputs)?;
            check_terms("SELECT", outputs.len())?;
        }
        let before_keys = self.scope()?.bare.len();
        let keys: Vec<_> =
            keys.iter().map(|key| self.group_key(key, &outputs)).collect::<Result<_>>()?;
        let grouped = self.scope()?.bare.drain(before_keys..).collect();
        let having = select.having.as_ref().map(|it| self.typed(it, Base::Bool)).transpose()?;
        let field = |it: Output| (Field { name: it.name, of: it.expr.of }, it.expr);
        let (fields, mut outputs): (Vec<_>, Vec<_>) = outputs.into_iter().map(field).unzip();
        let mut sort_key = |term: &ast::OrderByExpr| {
            let column = output_named(&term.expr, fields.iter().map(|it| it.name.as_str()))?;
            if column.is_none() {
                outputs.push(self.expr(&term.expr)?);
            }
            Ok((column.unwrap_or_else(|| outputs.len() - 1), direction(term)))
        };
        let order = order.iter().map(&mut sort_key).collect::<Result<_>>()?;
        let scope = std::mem::take(self.scope()?);
        let groups = (scope.has_aggregate || having.is_some() || !keys.is_empty()).then_some(keys);
        if groups.is_some() {
            check_grouped(&scope, &grouped)?;
        }
        let windows = scope.windows;
        let select = Select { from, groups, having, windows, outputs, is_distinct };
        Ok(Query { order, ..plain(Body::Select(select.into()), fields) })
    }

    fn add_outputs<'a>(
        &mut self,
        item: &'a ast::SelectItem,
        outputs: &mut Vec<Output<'a>>,
    ) -> Result<()> {
        use ast::SelectItem::{ExprWithAlias, QualifiedWildcard, UnnamedExpr, Wildcard};
        let (written, name) = match item {
            UnnamedExpr(expr) => (expr, label(expr).unwrap_or_else(|| "?column?".into())),
            ExprWithAlias { expr, alias } => (expr, name_of(alias)),
            Wildcard(_) => return self.add_all(None, outputs),
            QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                return self.add_all(path_of(name).pop(), outputs);
            }
            _ => return Err(not_supported("this kind of column")),
        };
        let expr = match written {
            ast::Expr::Function(call) => self.nested(|binder| binder.call(call))?,
            other => self.expr(other)?,
        };
        outputs.push(Output { name, expr, written: Some(written) });
        Ok(())
    }

    fn add_all(&mut self, only: Option<String>, outputs: &mut Vec<Output>) -> Result<()> {
        let mut columns = Vec::new();
        for (slot, item) in self.scope()?.items.iter().enumerate() {
            let is_listed =
                |at: &usize| only.as_ref().map_or(!item.merged.contains(at), |it| *it == item.name);
            columns.extend(
                (0..item.fields.len())
                    .filter(is_listed)
                    .map(|at| (slot, at, item.fields[at].name.clone())),
            );
        }
        if columns.is_empty() {
            return Err(refusal!(NO_TABLE, "`*` stands for no column here"));
        }
        self.charge(columns.len())?;
        let level = self.scopes.len() - 1;
        outputs.extend(columns.into_iter().map(|(slot, at, name)| Output {
            name,
            expr: self.column(level, slot, at),
            written: None,
        }));
        Ok(())
    }

    /// A name is a column of `FROM` before it is an alias.
    fn group_key(&mut self, key: &ast::Expr, outputs: &[Output]) -> Result<Expr> {
        let is_column = matches!(key, ast::Expr::Identifier(name) if self.find(None, &name_of(name))?.is_some());
        let output = output_named(key, outputs.iter().map(|it| it.name.as_str()))?;
        match output.filter(|_| !is_column).map(|column| outputs[column].written) {
            None => self.expr(key),
            Some(written) => {
                self.expr(written.ok_or_else(|| not_supported("GROUP BY a column of `*`"))?)
            }
        }
    }
}

/// As in PostgreSQL, grouping by a table's `oid` groups by all of its columns.
fn check_grouped(scope: &Scope, grouped: &BTreeSet<(usize, usize)>) -> Result<()> {
    for &(slot, column) in &scope.bare {
        let fields = &scope.items[slot].fields;
        let is_keyed = fields[0].name == "oid" && grouped.contains(&(slot, 0));
        if !is_keyed && !grouped.contains(&(slot, column)) {
            let name = quadrat_core::shown(&fields[column].name);
            return Err(refusal!(
                NOT_GROUPED,
                "{name} must be in GROUP BY, or inside an aggregate"
            ));
        }
    }
    Ok(())
}

fn plain(body: Body, fields: Vec<Field>) -> Query {
    Query { body, fields, order: Vec::new(), offset: None, limit: None }
}

fn check_widths(first: &Query, other: &Query) -> Result<()> {
    match first.fields.len() == other.fields.len() {
        true => Ok(()),
        false => Err(refusal!(SYNTAX, "the sides of a UNION differ in their number of columns")),
    }
}

pub fn direction(term: &ast::OrderByExpr) -> Direction {
    let descending = term.options.sort == Some(ast::OrderBySort::Desc);
    Direction { descending, nulls_first: term.options.nulls_first.unwrap_or(descending) }
}

/// A subquery's columns, as the select around it sees them.
pub fn renamed(fields: &[Field], alias: Option<&ast::TableAlias>) -> Vec<Field> {
    let mut names = alias.iter().flat_map(|it| &it.columns).map(|it| name_of(&it.name));
    let field = |Field { name, of }: &Field| Field {
        name: names.next().unwrap_or_else(|| name.clone()),
        of: if of.is_unknown() { Base::Text.one() } else { *of },
    };
    fields.iter().map(field).collect()
}

/// The output that a term gives by its name or its position.
fn output_named<'a>(
    term: &ast::Expr,
    mut names: impl ExactSizeIterator<Item = &'a str>,
) -> Result<Option<usize>> {
    match term {
        ast::Expr::Identifier(name) => {
            let name = name_of(name);
            Ok(names.position(|it| it == name))
        }
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
            match digits.parse().ok().filter(|it| (1..=names.len()).contains(it)) {
                Some(position) => Ok(Some(position - 1)),
                None => {
                    Err(refusal!(NO_COLUMN, "there is no column at position {}", shown(digits)))
                }
            }
        }
        _ => Ok(None),
    }
}

/// What PostgreSQL calls a column that has no alias.
fn label(mut expr: &ast::Expr) -> Option<String> {
    while let ast::Expr::Cast { expr: inner, .. } | ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    match expr {
        ast::Expr::Identifier(name) => Some(name_of(name)),
        ast::Expr::CompoundIdentifier(path) => path.last().map(name_of),
        ast::Expr::Function(call) => path_of(&call.name).pop(),
        ast::Expr::Case { .. } => Some("case".into()),
        ast::Expr::Array(_) => Some("array".into()),
        ast::Expr::Exists { .. } => Some("exists".into()),
        _ => None,
    }
}

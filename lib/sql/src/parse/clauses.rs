//! The clauses of a `SELECT`. No pattern here hides a field behind `..`, so a clause that a later
//! sqlparser learns breaks the build instead of being ignored.

use std::mem::take;

use quadrat_core::expr::Comparison;
use quadrat_core::{Result, Value, invalid, same_name};
use sqlparser::ast;

use super::expressions::Lowering;
use super::from::plain_name;
use super::{
    Call, Label, OrderTerm, Output, Over, Rows, Star, Statement, Syntax, excerpt, refuse_any,
    series, unions, unsupported,
};

/// Of the SELECT list, of GROUP BY and of ORDER BY, each.
const MAX_TERMS: usize = 1000;

pub fn statement(query: &ast::Query, lowering: &mut Lowering) -> Result<Statement> {
    let ast::Query {
        with,
        body,
        order_by,
        limit_clause,
        fetch,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    refuse_any([
        (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
        (for_clause.is_some(), "FOR"),
        (format_clause.is_some(), "FORMAT"),
        (!pipe_operators.is_empty(), "the pipe operator"),
    ])?;
    lowering.count_selects(1)?;
    let (outer_names, outer_windows) =
        (lowering.named_queries.len(), take(&mut lowering.named_windows));
    if let Some(with) = with {
        lowering.name_queries(with)?;
    }
    let mut statement = lowering.body(body)?;
    if (order_by.is_some() || limit_clause.is_some() || fetch.is_some()) && statement.is_limited() {
        statement = Statement::all_of(Rows::Subquery(statement.into()));
    }
    if let Some(order_by) = order_by {
        statement.order_by = order(order_by, lowering)?;
        if matches!(**body, ast::SetExpr::SetOperation { .. }) {
            unions::order_by_position(&mut statement);
        }
    }
    if let ast::SetExpr::Select(select) = &**body
        && let Some(ast::Distinct::On(keys)) = &select.distinct
    {
        keep_firsts(&mut statement, terms("DISTINCT ON", keys, |key| lowering.lower(key))?)?;
    }
    if let Some(ast::Fetch { with_ties, percent, quantity }) = fetch {
        refuse_any([(*with_ties, "FETCH WITH TIES"), (*percent, "FETCH with PERCENT")])?;
        let count = lowering.optional(quantity.as_ref())?;
        statement.limit = Some(count.unwrap_or(Syntax::integer(1)));
    }
    match limit_clause {
        None => {}
        Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
            refuse_any([(!limit_by.is_empty(), "LIMIT BY")])?;
            refuse_any([(limit.is_some() && fetch.is_some(), "LIMIT beside FETCH")])?;
            statement.limit = lowering.optional(limit.as_ref())?.or(statement.limit);
            let offset = offset.as_ref().map(|ast::Offset { value, rows: _ }| value);
            statement.offset = lowering.optional(offset)?;
        }
        Some(ast::LimitClause::OffsetCommaLimit { .. }) => {
            return Err(unsupported("LIMIT with a comma"));
        }
    }
    for ast::Setting { key, value } in settings.iter().flatten() {
        statement.settings.push((key.value.clone(), lowering.lower(value)?));
    }
    lowering.named_queries.truncate(outer_names);
    lowering.named_windows = outer_windows;
    Ok(statement)
}

/// `DISTINCT ON`, as the first row of each partition.
fn keep_firsts(statement: &mut Statement, keys: Vec<Syntax>) -> Result<()> {
    let orders_by_all =
        statement.order_by.iter().any(|it| matches!(it.syntax, Syntax::AllColumns(_)));
    refuse_any([
        (statement.qualify.is_some(), "DISTINCT ON beside QUALIFY"),
        (orders_by_all, "DISTINCT ON beside ORDER BY ALL"),
    ])?;
    let resolved = |syntax: &Syntax| {
        let output = match syntax {
            Syntax::Literal(Value::Integer(number)) => {
                let earlier = statement.outputs.iter().take(*number as usize);
                let is_listed = earlier.clone().all(|it| !matches!(it.syntax, Syntax::AllColumns(_)));
                let output = earlier.clone().next_back().filter(|_| is_listed && *number as usize <= statement.outputs.len());
                Some(output.ok_or_else(|| invalid!("with DISTINCT ON, write a name in place of the position {number}"))?)
            }
            Syntax::Name(parts) => statement.outputs.iter().find(
                |it| matches!((&it.label, &parts[..]), (Label::Alias(alias), [name]) if same_name(alias, name)),
            ),
            _ => None,
        };
        Ok(output.map_or(syntax, |it| &it.syntax).clone())
    };
    let term = |it: &OrderTerm| Ok(OrderTerm { syntax: resolved(&it.syntax)?, ..*it });
    let over = Over {
        partition: keys.iter().map(resolved).collect::<Result<_>>()?,
        order: statement.order_by.iter().map(term).collect::<Result<_>>()?,
        frame: None,
    };
    let number =
        Syntax::Call(Call { name: "row_number".into(), over: Some(over), ..Call::default() });
    let operands = Box::new([number, Syntax::integer(1)]);
    statement.qualify = Some(Syntax::Compare(Comparison::Equal, operands));
    Ok(())
}

pub fn select(select: &ast::Select, lowering: &mut Lowering) -> Result<Statement> {
    let ast::Select {
        select_token: _,
        optimizer_hints,
        distinct,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection,
        exclude,
        into,
        from,
        lateral_views,
        prewhere,
        selection,
        connect_by,
        group_by,
        cluster_by,
        distribute_by,
        sort_by,
        having,
        named_window,
        qualify,
        window_before_qualify: _,
        value_table_mode,
        flavor,
    } = select;
    refuse_any([
        (!optimizer_hints.is_empty(), "an optimizer hint"),
        (select_modifiers.is_some(), "a SELECT modifier"),
        (top.is_some(), "TOP"),
        (exclude.is_some(), "EXCLUDE"),
        (into.is_some(), "SELECT INTO"),
        (!lateral_views.is_empty(), "LATERAL VIEW"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (!cluster_by.is_empty(), "CLUSTER BY"),
        (!distribute_by.is_empty(), "DISTRIBUTE BY"),
        (!sort_by.is_empty(), "SORT BY"),
        (value_table_mode.is_some(), "SELECT AS"),
    ])?;
    let (from, joins) = lowering.from(from)?;
    lowering.name_windows(named_window)?;
    let (keys, modifiers) = match group_by {
        ast::GroupByExpr::All(modifiers) => (&[][..], modifiers),
        ast::GroupByExpr::Expressions(keys, modifiers) => (&keys[..], modifiers),
    };
    refuse_any([(!modifiers.is_empty(), "a GROUP BY modifier")])?;
    let mut outputs = terms("SELECT", projection, |item| output(item, lowering))?;
    if *flavor == ast::SelectFlavor::FromFirstNoSelect {
        outputs.push(Output::unnamed(Syntax::AllColumns(Star::default())));
    }
    let (keys, groupings) = lowering.group_by(keys)?;
    let mut statement = Statement {
        distinct: matches!(distinct, Some(ast::Distinct::Distinct)),
        outputs,
        from,
        joins,
        filter: lowering.optional(selection.as_ref())?,
        group_by: keys,
        groups_by_all: matches!(group_by, ast::GroupByExpr::All(_)),
        groupings,
        having: lowering.optional(having.as_ref())?,
        qualify: lowering.optional(qualify.as_ref())?,
        ..Statement::default()
    };
    series::move_into_from(&mut statement);
    Ok(statement)
}

pub fn terms<T, U>(
    clause: &str,
    terms: &[T],
    lower: impl FnMut(&T) -> Result<U>,
) -> Result<Vec<U>> {
    check_terms(clause, terms.len())?;
    terms.iter().map(lower).collect()
}

pub fn check_terms(clause: &str, count: usize) -> Result<()> {
    if count > MAX_TERMS {
        return Err(invalid!("{clause} has {count} terms, and the limit is {MAX_TERMS}"));
    }
    Ok(())
}

fn output(item: &ast::SelectItem, lowering: &mut Lowering) -> Result<Output> {
    match item {
        ast::SelectItem::UnnamedExpr(expr) => {
            Ok(Output { syntax: lowering.lower(expr)?, label: Label::Text(expr.to_string()) })
        }
        ast::SelectItem::ExprWithAlias { expr, alias } => {
            Ok(Output { syntax: lowering.lower(expr)?, label: Label::Alias(alias.value.clone()) })
        }
        ast::SelectItem::ExprWithAliases { .. } => Err(unsupported("more than one alias")),
        ast::SelectItem::Wildcard(options) => lowering.star(None, options),
        ast::SelectItem::QualifiedWildcard(
            ast::SelectItemQualifiedWildcardKind::ObjectName(name),
            options,
        ) => lowering.star(Some(plain_name(name)?), options),
        ast::SelectItem::QualifiedWildcard(..) => {
            Err(invalid!("`{}` is not supported; write `*` alone", excerpt(&item.to_string())))
        }
    }
}

fn order(order_by: &ast::OrderBy, lowering: &mut Lowering) -> Result<Vec<OrderTerm>> {
    let ast::OrderBy { kind, interpolate } = order_by;
    refuse_any([(interpolate.is_some(), "INTERPOLATE")])?;
    match kind {
        ast::OrderByKind::Expressions(list) => order_terms(list, lowering),
        ast::OrderByKind::All(options) => {
            Ok(vec![order_term(Syntax::AllColumns(Star::default()), options)?])
        }
    }
}

pub fn order_terms(list: &[ast::OrderByExpr], lowering: &mut Lowering) -> Result<Vec<OrderTerm>> {
    terms("ORDER BY", list, |ast::OrderByExpr { expr, options, with_fill }| {
        refuse_any([(with_fill.is_some(), "WITH FILL")])?;
        order_term(lowering.lower(expr)?, options)
    })
}

fn order_term(syntax: Syntax, options: &ast::OrderByOptions) -> Result<OrderTerm> {
    let ast::OrderByOptions { sort, nulls_first } = options;
    let descending = match sort {
        None | Some(ast::OrderBySort::Asc) => false,
        Some(ast::OrderBySort::Desc) => true,
        Some(ast::OrderBySort::Using(_)) => return Err(unsupported("ORDER BY with USING")),
    };
    Ok(OrderTerm { syntax, descending, nulls_first: nulls_first.unwrap_or(descending) })
}

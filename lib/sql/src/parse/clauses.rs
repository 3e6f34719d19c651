//! The clauses of a `SELECT`. No pattern here hides a field behind `..`, so a clause that a later
//! sqlparser learns breaks the build instead of being ignored.

use std::mem::take;

use quadrat_core::{Result, invalid};
use sqlparser::ast;

use super::expressions::Lowering;
use super::from::plain_name;
use super::{Label, OrderTerm, Output, Statement, Syntax, excerpt, refuse_any, unsupported};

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
        (fetch.is_some(), "FETCH"),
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
    let mut statement = match &**body {
        ast::SetExpr::Select(body) => select(body, lowering)?,
        ast::SetExpr::SetOperation { op, .. } => return Err(unsupported(op)),
        ast::SetExpr::Query(_) => return Err(unsupported("a query in parentheses")),
        _ => return Err(unsupported("a statement other than SELECT")),
    };
    if let Some(order_by) = order_by {
        statement.order_by = order(order_by, lowering)?;
    }
    match limit_clause {
        None => {}
        Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
            refuse_any([(!limit_by.is_empty(), "LIMIT BY")])?;
            statement.limit = lowering.optional(limit.as_ref())?;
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

fn select(select: &ast::Select, lowering: &mut Lowering) -> Result<Statement> {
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
        (matches!(distinct, Some(ast::Distinct::On(_))), "DISTINCT ON"),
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
        (*flavor != ast::SelectFlavor::Standard, "FROM before SELECT"),
    ])?;
    let (from, joins) = lowering.from(from)?;
    lowering.name_windows(named_window)?;
    let keys = match group_by {
        ast::GroupByExpr::All(_) => return Err(unsupported("GROUP BY ALL")),
        ast::GroupByExpr::Expressions(keys, modifiers) => {
            refuse_any([(!modifiers.is_empty(), "a GROUP BY modifier")])?;
            keys
        }
    };
    Ok(Statement {
        distinct: matches!(distinct, Some(ast::Distinct::Distinct)),
        outputs: terms("SELECT", projection, |item| output(item, lowering))?,
        from,
        joins,
        filter: lowering.optional(selection.as_ref())?,
        group_by: terms("GROUP BY", keys, |key| lowering.lower(key))?,
        having: lowering.optional(having.as_ref())?,
        qualify: lowering.optional(qualify.as_ref())?,
        ..Statement::default()
    })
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
        ast::SelectItem::Wildcard(options) if *options == Default::default() => {
            Ok(Output::unnamed(Syntax::AllColumns(None)))
        }
        ast::SelectItem::QualifiedWildcard(
            ast::SelectItemQualifiedWildcardKind::ObjectName(name),
            options,
        ) if *options == Default::default() => {
            Ok(Output::unnamed(Syntax::AllColumns(Some(plain_name(name)?))))
        }
        ast::SelectItem::QualifiedWildcard(..) | ast::SelectItem::Wildcard(_) => {
            Err(invalid!("`{}` is not supported; write `*` alone", excerpt(&item.to_string())))
        }
    }
}

fn order(order_by: &ast::OrderBy, lowering: &mut Lowering) -> Result<Vec<OrderTerm>> {
    let ast::OrderBy { kind, interpolate } = order_by;
    refuse_any([(interpolate.is_some(), "INTERPOLATE")])?;
    let ast::OrderByKind::Expressions(list) = kind else {
        return Err(unsupported("ORDER BY ALL"));
    };
    order_terms(list, lowering)
}

pub fn order_terms(list: &[ast::OrderByExpr], lowering: &mut Lowering) -> Result<Vec<OrderTerm>> {
    terms("ORDER BY", list, |ast::OrderByExpr { expr, options, with_fill }| {
        refuse_any([(with_fill.is_some(), "WITH FILL")])?;
        let ast::OrderByOptions { sort, nulls_first } = options;
        let descending = match sort {
            None | Some(ast::OrderBySort::Asc) => false,
            Some(ast::OrderBySort::Desc) => true,
            Some(ast::OrderBySort::Using(_)) => return Err(unsupported("ORDER BY with USING")),
        };
        let nulls_first = nulls_first.unwrap_or(descending);
        Ok(OrderTerm { syntax: lowering.lower(expr)?, descending, nulls_first })
    })
}

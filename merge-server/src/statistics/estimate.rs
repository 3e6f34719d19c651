//! `EstimatePredicate` and `EstimateJoin`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use quadrat_core::time::Zone;
use quadrat_core::{Result, invalid, shown};
use quadrat_proto::v1;
use quadrat_sketch::statistics::{Judge, Method, WHOLE_TEXT_BYTES};
use quadrat_store::{Lease, Table};

use super::predicate::{Doubt, Predicate};
use super::{
    Statistics, correlated, current, deadline_within, position_in, table_named, with_own_advice,
};
use crate::{Backend, query};

/// An estimate is refused if cut text leaves it open by more than this factor.
const MOST_DOUBT: f64 = 1.5;

pub async fn estimate_predicate(
    backend: &Backend,
    request: v1::EstimatePredicateRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::EstimatePredicateResponse> {
    of_predicate(backend, request, caller_deadline).await.map_err(with_own_advice)
}

pub async fn estimate_join(
    backend: &Backend,
    request: v1::EstimateJoinRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::EstimateJoinResponse> {
    of_join(backend, request, caller_deadline).await.map_err(with_own_advice)
}

async fn of_predicate(
    backend: &Backend,
    request: v1::EstimatePredicateRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::EstimatePredicateResponse> {
    let (method, deadline) = (method_named(&request.method)?, deadline_within(caller_deadline));
    let (table, _lease) = table_named(backend, &request.table, deadline).await?;
    let binding = backend.resources.run(deadline, {
        let table = table.clone();
        move |_| query::bind_predicate(&table.name, &query::source_of(&table), &request.predicate)
    });
    let condition = binding.await?;
    let statistics = current(backend, &table, &condition.columns(), deadline).await?;
    let estimating = backend.resources.run(deadline, move |_| {
        let columns = statistics.columns.iter();
        let judges = columns.map(|(at, it)| (*at, Judge::new(&it.summary, method))).collect();
        let rows = |doubt| -> Result<f64> {
            let predicate = Predicate::of([&condition], doubt);
            let share = match method {
                Method::Auto => correlated::share(&statistics, &predicate, &Zone::utc()),
                _ => as_if_independent(&statistics, &judges, &predicate).ok_or_else(|| {
                    invalid!(
                        "`{}` can't judge this predicate: it takes only bare columns tested against \
                         constants with =, <>, <, <=, >, >=, BETWEEN, IN, IS NULL or a LIKE prefix; \
                         use `auto`",
                        method.name()
                    )
                })?,
            };
            Ok(share * table.rows() as f64)
        };
        let most = rows(Doubt::Kept)?;
        let least = if statistics.reads_cut_text(&condition) { rows(Doubt::Dropped)? } else { most };
        if most > MOST_DOUBT * least.max(1.0) {
            return Err(invalid!(
                "`{}` can't judge this predicate: statistics hold only the first {WHOLE_TEXT_BYTES} \
                 bytes of a text, so it may keep from about {least:.0} to {most:.0} rows; \
                 count them with a query",
                method.name()
            ));
        }
        Ok(v1::EstimatePredicateResponse {
            rows: least.midpoint(most).round() as u64,
            method: method.name().into(),
            statistics_bytes: judges.values().map(|judge| judge.size_bytes() as u64).sum(),
            version: table.version,
        })
    });
    estimating.await
}

/// The share of the rows that `predicate` keeps, if no column says anything of another.
fn as_if_independent(
    statistics: &Statistics,
    judges: &BTreeMap<usize, Judge>,
    predicate: &Predicate,
) -> Option<f64> {
    let share = |part| as_if_independent(statistics, judges, part);
    match predicate {
        Predicate::Always(truth) => Some(f64::from(*truth)),
        Predicate::Values(position, set) => {
            let column = &statistics.columns[position];
            let nulls = if set.has_null { column.nulls() } else { 0 };
            Some(column.share_of(judges[position].rows(set) + nulls as f64))
        }
        Predicate::All(parts) => parts.iter().map(share).product(),
        Predicate::Any(parts) => {
            let in_none: Option<f64> = parts.iter().map(|it| Some(1.0 - share(it)?)).product();
            Some(1.0 - in_none?)
        }
        Predicate::Opaque(..) => None,
    }
}

async fn of_join(
    backend: &Backend,
    request: v1::EstimateJoinRequest,
    caller_deadline: Option<Instant>,
) -> Result<v1::EstimateJoinResponse> {
    let (method, deadline) = (method_named(&request.method)?, deadline_within(caller_deadline));
    let (left, left_at, _lease) = column_named(backend, &request.left, deadline).await?;
    let (right, right_at, _lease) = column_named(backend, &request.right, deadline).await?;
    let columns = (&left.schema.columns[left_at], &right.schema.columns[right_at]);
    let reply = |rows: f64| v1::EstimateJoinResponse {
        rows: rows.round() + 0.0,
        method: method.name().into(),
    };
    // A column that holds only NULLs has no settled type.
    if !(left.has_values(columns.0) && right.has_values(columns.1)) {
        return Ok(reply(0.0));
    }
    let (left_type, right_type) = (columns.0.data_type, columns.1.data_type);
    if left_type != right_type && !(left_type.is_number() && right_type.is_number()) {
        return Err(invalid!(
            "can't join {} ({left_type}) with {} ({right_type}); both must be numbers, or of one type",
            shown(&request.left),
            shown(&request.right)
        ));
    }
    let left = current(backend, &left, &[left_at], deadline).await?;
    let right = current(backend, &right, &[right_at], deadline).await?;
    let joining = backend.resources.run(deadline, move |_| {
        Ok(left.columns[&left_at].summary.join_rows(&right.columns[&right_at].summary, method))
    });
    joining.await.map(reply)
}

/// A table's name has no dot, and a column's may.
async fn column_named(
    backend: &Backend,
    name: &str,
    deadline: Instant,
) -> Result<(Arc<Table>, usize, Lease)> {
    let Some((table, column)) = name.split_once('.') else {
        return Err(invalid!("name each side of a join as TABLE.COLUMN, not as {}", shown(name)));
    };
    let (table, lease) = table_named(backend, table, deadline).await?;
    position_in(&table, column).map(|position| (table, position, lease))
}

fn method_named(name: &str) -> Result<Method> {
    let found = Method::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
    found.or(name.is_empty().then_some(Method::Auto)).ok_or_else(|| {
        let known = Method::ALL.map(Method::name).join(", ");
        invalid!("no method {}; the methods are {known}", shown(name))
    })
}

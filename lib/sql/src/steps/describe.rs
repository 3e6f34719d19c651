//! Steps as text for people.

use quadrat_core::expr::Expr;
use quadrat_core::relation::{JoinKind, Reducer, ReducerKind, Relation, Step, WindowFunction};
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Schema, cut_short};

use crate::plan::{SqlWriter, ordered_arguments};

/// One name is made of others, so each is cut to this.
const MAX_NAME_CHARS: usize = 200;

/// A line for each step, inner ones first. `tables` has the statement's, each with its name.
pub fn describe(relation: &Relation, tables: &[(&str, &Schema)], zone: &Zone) -> Vec<String> {
    let mut lines = Vec::new();
    write(relation, tables, zone, &mut lines);
    lines
}

/// Gives the names of the relation's columns.
fn write(
    relation: &Relation,
    tables: &[(&str, &Schema)],
    zone: &Zone,
    lines: &mut Vec<String>,
) -> Vec<String> {
    let inputs =
        Vec::from_iter(relation.inputs().iter().map(|input| write(input, tables, zone, lines)));
    let mut names = inputs.concat();
    let list = |at: &mut dyn Iterator<Item = usize>| {
        Vec::from_iter(at.map(|at| inputs[0][at].as_str())).join(", ")
    };
    let texts =
        |names: &[String], exprs: &[Expr]| {
            let columns =
                names.iter().map(|name| Column { name: name.clone(), data_type: DataType::Text });
            let schema = Schema { columns: columns.collect(), ..Schema::default() };
            Vec::from_iter(exprs.iter().map(|expr| {
                cut_short(&SqlWriter { schema: &schema, zone }.expr(expr), MAX_NAME_CHARS)
            }))
        };
    let mut line = match &relation.step {
        Step::Read(table) => {
            let (name, schema) = tables[*table];
            names = schema.columns.iter().map(|column| column.name.clone()).collect();
            format!("read {name}")
        }
        Step::Group(group) => {
            let reduced = Vec::from_iter(group.reducers.iter().map(|it| reducer(it, &inputs[0])));
            names = group
                .keys
                .iter()
                .map(|key| inputs[0][*key].clone())
                .chain(reduced.iter().cloned())
                .collect();
            let keys = list(&mut group.keys.iter().copied());
            if reduced.is_empty() {
                format!("distinct {keys}")
            } else {
                format!("{} by {keys}", reduced.join(", "))
            }
        }
        Step::Window(window) => {
            let computed =
                Vec::from_iter(window.functions.iter().map(|it| function(it, &inputs[0])));
            names.extend(computed.iter().cloned());
            let order = window.order.iter().map(|it| {
                format!("{}{}", inputs[0][it.key], if it.descending { " DESC" } else { "" })
            });
            let order =
                Vec::from_iter(order.chain(window.ties.iter().map(|tie| inputs[0][*tie].clone())))
                    .join(", ");
            let order = if order.is_empty() { order } else { format!(" ORDER BY {order}") };
            format!(
                "{} OVER (PARTITION BY {}{order})",
                computed.join(", "),
                list(&mut window.partition.iter().copied())
            )
        }
        Step::Join(join) => {
            let equal = join
                .equal
                .iter()
                .map(|[left, right]| format!("{} = {}", inputs[0][*left], inputs[1][*right]));
            let on = Vec::from_iter(equal.chain(texts(&names, &join.conditions))).join(" AND ");
            match join.kind {
                JoinKind::Inner => format!("JOIN ON {on}"),
                JoinKind::Left => format!("LEFT JOIN ON {on}"),
                JoinKind::Full => format!("FULL JOIN ON {on}"),
                JoinKind::Semi | JoinKind::Mark(_) => {
                    let test = format!("{} IN (SELECT ...)", inputs[0][join.equal[0][0]]);
                    names.insert(inputs[0].len(), test.clone());
                    test
                }
            }
        }
    };
    if !relation.conditions.is_empty() {
        line += &format!(", keep {}", texts(&names, &relation.conditions).join(" AND "));
    }
    lines.push(line);
    texts(&names, &relation.columns)
}

fn reducer(reducer: &Reducer, names: &[String]) -> String {
    let arguments = Vec::from_iter(reducer.arguments.iter().map(|at| names[*at].clone()));
    let all = arguments.join(", ");
    let call = match &reducer.kind {
        ReducerKind::Count if all.is_empty() => "count(*)".into(),
        ReducerKind::CountDistinct => format!("count(DISTINCT {all})"),
        ReducerKind::Percentile(percentile) => percentile.call(&all),
        ReducerKind::Deviations(formula) => format!("{}({all})", formula.name()),
        ReducerKind::SumDistinct => format!("sum(DISTINCT {all})"),
        ReducerKind::AvgDistinct => format!("avg(DISTINCT {all})"),
        ReducerKind::Mode { descending: false } => format!("mode({all})"),
        ReducerKind::Mode { .. } => format!("mode() WITHIN GROUP (ORDER BY {all} DESC)"),
        ReducerKind::First { order, .. } => {
            format!("first({})", ordered_arguments(&arguments, None, order))
        }
        ReducerKind::Joined { joining, order } => format!(
            "string_agg({}{})",
            if joining.is_distinct { "DISTINCT " } else { "" },
            ordered_arguments(&arguments, Some(&joining.separator), order)
        ),
        ReducerKind::Funnel(funnel) => format!("funnel('{}', {})", funnel.span, arguments[1]),
        // Any other has the name of its variant.
        kind => format!("{}({all})", format!("{kind:?}").to_lowercase()),
    };
    call + &reducer.filter.map(|at| format!(" FILTER (WHERE {})", names[at])).unwrap_or_default()
}

fn function(function: &WindowFunction, names: &[String]) -> String {
    let nulls = |among: &Option<usize>| if among.is_some() { " IGNORE NULLS" } else { "" };
    match function {
        WindowFunction::RowNumber => "row_number()".into(),
        WindowFunction::Rank => "rank()".into(),
        WindowFunction::DenseRank => "dense_rank()".into(),
        WindowFunction::Ntile(count) => format!("ntile({count})"),
        WindowFunction::PercentRank => "percent_rank()".into(),
        WindowFunction::CumeDist => "cume_dist()".into(),
        WindowFunction::Shift { value, by, among, .. } => {
            let name = if *by < 0 { "lag" } else { "lead" };
            format!("{name}({}, {}){}", names[*value], by.abs(), nulls(among))
        }
        WindowFunction::Pick { value, place, among, .. } => {
            let (value, nulls) = (&names[*value], nulls(among));
            match place {
                None => format!("last_value({value}){nulls}"),
                Some(0) => format!("first_value({value}){nulls}"),
                Some(place) => format!("nth_value({value}, {}){nulls}", place + 1),
            }
        }
        WindowFunction::Reduce(reduced, _) => reducer(reduced, names),
        WindowFunction::Funnel(steps, funnel) => {
            format!("funnel('{}', {})", funnel.span, names[*steps])
        }
        WindowFunction::FunnelTime(steps, funnel) => {
            format!("funnel_time('{}', {})", funnel.span, names[*steps])
        }
        WindowFunction::SessionStart(gap) => format!("session_start('{gap}')"),
    }
}

//! A join of a table's rows with a subquery or another table that has one row for each key.
//!
//! That side is fetched first, and each of its columns becomes a function of the key. So the join
//! adds no step, and the scan stays an ordinary one.

use std::ops::Range;

use quadrat_core::DataType::Integer;
use quadrat_core::expr::{Comparison, Data, Expr, Function, Lookup, Node, State, Vector};
use quadrat_core::key::KeySet;
use quadrat_core::result::{Accuracy, Marks};
use quadrat_core::sub_result::SubResult;
use quadrat_core::{Column, DataType, Error, Result, Value, invalid};

use super::SqlWriter;
use super::bind::Surroundings;
use super::operand::{Operand, Types};
use super::pairing::Pairing;
use super::source::{Named, Source, Visibility, find_name};
use super::subqueries::{evaluated, marked, unknown};
use crate::parse::{FromItem, Join, Output, Star, Statement, Syntax};

/// Of one side of a join, as what to fetch.
pub struct Fetched {
    pub statement: Statement,
    pub columns: Vec<Column>,
    /// The side's names. Each is one of `columns`, or NULL if nothing reads it.
    names: Vec<Named>,
    title: String,
}

impl Fetched {
    /// Of an item with its joins, and only the columns that `reader` names.
    pub fn of((item, joins): (&FromItem, &[Join]), side: &Source, reader: &Statement) -> Self {
        let mut is_read = vec![false; side.names.len()];
        let mut note = |parts: &[String]| match find_name(&side.names, parts, true) {
            Ok(found) => found.into_iter().for_each(|at| is_read[at] = true),
            Err(_) => is_read.fill(true),
        };
        reader
            .joins
            .iter()
            .flat_map(|join| &join.using)
            .for_each(|it| note(std::slice::from_ref(it)));
        let mut lists_all = false;
        reader.visit(&mut |syntax| match syntax {
            Syntax::Name(parts) => note(parts),
            Syntax::AllColumns(Star { item: Some(item), .. }) => {
                lists_all |= side.names.iter().any(|it| it.is_of(item))
            }
            Syntax::AllColumns(_) | Syntax::Listed(_) => lists_all = true,
            _ => {}
        });
        let (mut outputs, mut columns, mut names) = (Vec::new(), Vec::new(), side.names.clone());
        for (at, named) in names.iter_mut().enumerate() {
            let (data_type, is_defined) =
                (named.expr.data_type, named.visibility == Visibility::Unlisted);
            named.expr = Expr::literal(Value::Null, data_type);
            // A SELECT needs some column.
            if is_read[at] || (lists_all && !is_defined) || (at == 0 && !is_read.contains(&true)) {
                named.expr = Expr::column(columns.len(), data_type);
                columns.push(Column { name: named.name.clone(), data_type });
                let by_name = || Syntax::Name(vec![named.name.clone()]);
                outputs.push(Output::unnamed(if is_defined {
                    by_name()
                } else {
                    Syntax::Listed(at)
                }));
            }
        }
        let statement = Statement {
            outputs,
            from: item.clone(),
            joins: joins.to_vec(),
            ..Statement::default()
        };
        Self { statement, columns, names, title: side.title.clone() }
    }

    /// As a source on the merge server.
    pub fn source(&self, around: Surroundings) -> Source {
        let source =
            around.source_of_results(&[self.statement.clone().into()], self.columns.clone());
        Source { names: self.names.clone(), title: self.title.clone(), ..source }
    }
}

/// Two rows of the fetched side that have one key.
pub struct RepeatedKey {
    pub error: Error,
    /// Whether the join has no key at all.
    pub is_empty: bool,
}

/// The join of `scanned` with `fetched`, which is the left side if `is_first`.
pub fn joined(
    scanned: &Source,
    (fetched, is_first): (&Fetched, bool),
    join: &Join,
    statement: &Statement,
    around: Surroundings,
) -> Result<Result<Source, RepeatedKey>> {
    let types = around.types();
    let width = scanned.schema.columns.len();
    let own = width..width + fetched.columns.len();
    let mut names = fetched.names.clone();
    names.iter_mut().for_each(|named| named.expr = named.expr.shifted(width));
    let mut source = scanned.clone();
    source.schema.columns.extend(fetched.columns.iter().cloned());
    let (at, first_right) =
        if is_first { (0, names.len()) } else { (scanned.names.len(), scanned.names.len()) };
    source.names.splice(at..at, names);
    let Pairing { mut source, conditions, using } =
        Pairing::of(source, first_right, join, statement, around)?;
    let Conditions { keys, filters, others } = Conditions::of(conditions, &own, types)?;

    let column_types = Vec::from_iter(fetched.columns.iter().map(|it| it.data_type));
    let result = around.searched(fetched.statement.clone(), &column_types);
    let columns = Vec::from_iter(result.columns.iter().map(|(values, _)| &**values));
    let compute = |expr: &Expr| evaluated(expr, &columns, result.rows, types);
    let truths = compute(&Expr::call(Function::And, filters.clone(), DataType::Boolean))?;
    let known = keys.iter().map(|[_, own]| compute(own)).collect::<Result<Vec<_>>>()?;
    let known = Vec::from_iter(&known);
    let passing = (0..result.rows as u32).filter(|row| truths.is_true(*row as usize));
    let (rows, repeat) = Lookup::distinct_keys(&known, passing);
    if let Some(row) = repeat.filter(|_| !join.only_filters()) {
        return Ok(Err(fetched.repeated(&keys, &known, row as usize, types)));
    }
    let is_inexact = |expr: &Expr| {
        expr.is_marked() || expr.columns().iter().any(|at| result.columns[*at].1.is_some())
    };
    let compares = keys.iter().map(|[_, own]| own).chain(&filters).any(is_inexact);
    let is_in_doubt = result.are_rows_in_doubt || compares;

    let sought = Vec::from_iter(keys.iter().map(|[theirs, _]| theirs.clone()));
    let mut position = match (&sought[..], rows.len()) {
        ([], 0) => Expr::literal(Value::Null, Integer),
        ([], _) => Expr::literal(Value::Integer(0), Integer),
        _ => {
            types.call(Function::Find(Lookup::of(&known, &rows).into()), sought.clone(), Integer)?
        }
    };
    if join.only_filters() {
        if !others.is_empty() {
            return Err(invalid!(
                "in a SEMI or ANTI JOIN, ON takes only equal keys of one type and conditions on the right side"
            ));
        }
        let test = if join.is_outer() {
            types.test(Function::IsNull, vec![position])
        } else {
            types.is_found(position)
        }?;
        let mut source = scanned.clone();
        source.conditions.extend(if is_in_doubt { unknown(test) } else { test }.into_conjuncts());
        return Ok(Ok(Source { is_table: false, ..source }));
    }
    let mut picker = Picker { result: &result, rows: &rows, types, may_be_unmatched: false };
    let others = picker.in_place(&others, &position, &own)?;
    if join.is_outer() {
        picker.may_be_unmatched = is_in_doubt;
        if compares || others.iter().any(Expr::is_marked) {
            // Every row stays, and this only brings the warning.
            source.conditions.push(unknown(Expr::literal(Value::Boolean(true), DataType::Boolean)));
        }
        if !others.is_empty() {
            let arguments = vec![
                types.test(Function::And, others)?,
                position,
                Expr::literal(Value::Null, Integer),
            ];
            position = types.call(Function::Case, arguments, Integer)?;
        }
    } else {
        let is_matched = types.is_among(position.clone(), &sought, &known, &rows)?;
        let is_matched = if is_in_doubt { unknown(is_matched) } else { is_matched };
        source
            .conditions
            .extend([is_matched].into_iter().chain(others).flat_map(Expr::into_conjuncts));
    }
    let exprs = Vec::from_iter(source.names.iter().map(|named| {
        // The scan's own key is cheaper, and may be the actor.
        let is_same = |[_, own]: &&[Expr; 2]| own.shifted(width) == named.expr && !is_inexact(own);
        keys.iter()
            .find(is_same)
            .filter(|_| !join.is_outer())
            .map_or(&named.expr, |[theirs, _]| theirs)
            .clone()
    }));
    let exprs = picker.in_place(&exprs, &position, &own)?;
    source.names.iter_mut().zip(exprs).for_each(|(named, expr)| named.expr = expr);
    source.schema.columns.truncate(width);
    source.list_first(&using);
    Ok(Ok(source))
}

/// A join's conditions, by what they read.
#[derive(Default)]
struct Conditions {
    /// What is equal: of the scanned side, and of the fetched columns.
    keys: Vec<[Expr; 2]>,
    /// Of the fetched columns alone.
    filters: Vec<Expr>,
    others: Vec<Expr>,
}

impl Conditions {
    /// `own` are the positions of the fetched columns.
    fn of(conditions: Vec<Expr>, own: &Range<usize>, types: Types) -> Result<Self> {
        let reads_only = |expr: &Expr, wanted: bool| {
            let columns = expr.columns();
            !columns.is_empty() && columns.iter().all(|at| own.contains(at) == wanted)
        };
        let unshifted = |expr: &Expr| {
            expr.with_columns(&mut |at, data_type| Expr::column(at - own.start, data_type))
        };
        let mut sorted = Self::default();
        for condition in conditions {
            if reads_only(&condition, true) {
                sorted.filters.push(unshifted(&condition));
                continue;
            } else if let Node::Call(Function::Compare(Comparison::Equal), sides) = &condition.node
                && let Some(at) = (0..2)
                    .find(|at| reads_only(&sides[*at], false) && reads_only(&sides[1 - at], true))
            {
                let pair = [sides[at].clone(), unshifted(&sides[1 - at])];
                let alike = types.unify(pair.map(Operand::Typed).into(), "ON")?;
                sorted.keys.push([alike[0].clone(), alike[1].clone()]);
                // An integer that is rounded to a float may find a key that it doesn't equal.
                if sides[0].data_type == sides[1].data_type {
                    continue;
                }
            }
            sorted.others.push(condition);
        }
        Ok(sorted)
    }
}

impl Fetched {
    fn repeated(
        &self,
        keys: &[[Expr; 2]],
        known: &[&Vector],
        row: usize,
        types: Types,
    ) -> RepeatedKey {
        let schema = &quadrat_core::Schema { columns: self.columns.clone(), ..Default::default() };
        let (writer, title) = (SqlWriter { schema, zone: types.zone }, &self.title);
        let part = |([_, key], values): (&[Expr; 2], &&Vector)| {
            format!("{} = {}", writer.expr(key), writer.value(&values.value(row)))
        };
        let error = match Vec::from_iter(keys.iter().zip(known).map(part)).join(" AND ") {
            key if key.is_empty() => invalid!(
                "a join of a table's rows with every row of {title} is not supported; write JOIN ... ON with equal keys"
            ),
            key => invalid!(
                "{title} has more than one row with {key}; a join that is not on the actor needs one row for \
                 each key, so group that side by the key first"
            ),
        };
        RepeatedKey { error, is_empty: keys.is_empty() }
    }
}

/// Text with few values travels as numbers. Gives those, and a row with each value.
fn labels_of(values: &Vector) -> Option<(Vector, Vec<u32>)> {
    const MAX_LABELS: usize = 65_000;
    let Data::Texts(texts) = &values.data else { return None };
    let (mut labels, mut firsts, mut codes) =
        (KeySet::default(), Vec::new(), Vec::with_capacity(values.len()));
    for (row, text) in (0..).zip(texts.iter()) {
        let code =
            if values.states[row as usize] == State::Valid { labels.intern(text) } else { 0 };
        firsts.resize(labels.len(), row);
        codes.push(code.into());
        if labels.len() > MAX_LABELS {
            return None;
        }
    }
    Some((Vector::new(Integer, Data::Integers(codes), values.states.clone()), firsts))
}

/// Groups by a label's number in place of its text, which is put back after the merge.
pub fn as_code(key: Expr) -> Expr {
    match key.node {
        Node::Call(Function::Label(_), mut code) => code.swap_remove(0),
        _ => key,
    }
}

struct Picker<'a> {
    result: &'a SubResult,
    /// Those of the result that the lookup has.
    rows: &'a [u32],
    types: Types<'a>,
    /// Whether a left join may have matched the wrong rows, so that no value of this side is sure.
    may_be_unmatched: bool,
}

impl Picker<'_> {
    /// `exprs` with the value at `position` in place of each fetched column.
    fn in_place(&self, exprs: &[Expr], position: &Expr, own: &Range<usize>) -> Result<Vec<Expr>> {
        let mut picked = vec![None; own.len()];
        for at in exprs.iter().flat_map(Expr::columns).filter_map(|at| at.checked_sub(own.start)) {
            if picked[at].is_none() {
                picked[at] = Some(self.column(at, position)?);
            }
        }
        let mut replace = |at: usize, data_type: DataType| {
            let picked = at.checked_sub(own.start).and_then(|at| picked[at].clone());
            picked.unwrap_or(Expr::column(at, data_type))
        };
        Ok(exprs.iter().map(|expr| expr.with_columns(&mut replace)).collect())
    }

    fn column(&self, at: usize, position: &Expr) -> Result<Expr> {
        let (values, marks) = &self.result.columns[at];
        let pick = |values: &Vector, rows: &[u32], position: Expr| {
            self.types.call(
                Function::Pick(Lookup::of(&[values], rows).into()),
                vec![position],
                values.data_type,
            )
        };
        let value = match labels_of(values) {
            Some((codes, firsts)) => {
                let labels = Function::Label(Lookup::of(&[values], &firsts).into());
                self.types.call(
                    labels,
                    vec![pick(&codes, self.rows, position.clone())?],
                    values.data_type,
                )?
            }
            None => pick(values, self.rows, position.clone())?,
        };
        let Some(marks) = marks else {
            return Ok(if self.may_be_unmatched { unknown(value) } else { value });
        };
        let each = self.rows.iter().map(|row| marks.each[*row as usize]).chain([Accuracy::Exact]);
        let each = each.map(|it| if self.may_be_unmatched { it.in_doubt() } else { it });
        let unmatched = Expr::literal(Value::Integer(self.rows.len() as i64), Integer);
        let position =
            self.types.like_first(Function::Coalesce, vec![position.clone(), unmatched])?;
        Ok(marked(value, position, Marks { each: each.collect(), ..**marks }.into()))
    }
}

//! The part of SQL that Quadrat speaks, before names and types are known.
//!
//! Whatever is in this tree is supported, and the tree is shallow enough to walk by recursion.

use std::sync::Arc;

use quadrat_core::expr::{Comparison, Operator};
use quadrat_core::{DataType, Value, same_name};

/// One `SELECT`. A name of `WITH` is its subquery at each use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub explain: bool,
    pub distinct: bool,
    pub outputs: Vec<Output>,
    pub from: FromItem,
    pub joins: Vec<Join>,
    pub filter: Option<Syntax>,
    pub group_by: Vec<Syntax>,
    /// Whether its keys are its outputs that hold no aggregate.
    pub groups_by_all: bool,
    /// For ROLLUP and its like: the positions of the keys that each grouping leaves out.
    pub groupings: Vec<Vec<usize>>,
    /// Those of the one grouping that it has been cut down to.
    pub dropped_keys: Vec<usize>,
    pub having: Option<Syntax>,
    pub qualify: Option<Syntax>,
    pub order_by: Vec<OrderTerm>,
    pub limit: Option<Syntax>,
    pub offset: Option<Syntax>,
    pub settings: Vec<(String, Syntax)>,
    /// The highest `$n` used.
    pub parameters: usize,
    pub parameter_uses: Vec<(usize, ParameterUse)>,
    /// Whether `exact = true` covers `quantile` too.
    pub has_exact_quantiles: bool,
}

/// What a parameter's text stands for, where a client may rather send it with a type of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterUse {
    Array,
    Span,
    /// A timestamp without a zone.
    Reading,
}

/// The type that a client gave a parameter which reaches the query as text. So only the query's
/// own zone decides which instant a time without an offset is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SentAs {
    Instant,
    Reading,
    ArrayOf(DataType),
}

impl Statement {
    /// A statement with nothing but its FROM.
    pub fn on(table: &str) -> Self {
        Self::reading(Rows::Table(table.into()))
    }

    pub fn reading(rows: Rows) -> Self {
        Self { from: FromItem { rows, ..FromItem::default() }, ..Self::default() }
    }

    /// `SELECT *`.
    pub fn all_of(rows: Rows) -> Self {
        Self {
            outputs: vec![Output::unnamed(Syntax::AllColumns(Star::default()))],
            ..Self::reading(rows)
        }
    }

    /// The tables that it reads, each once, and first those of its FROM.
    pub fn tables(&self) -> Vec<&str> {
        let mut tables = Vec::new();
        self.add_tables(&mut tables);
        tables
    }

    fn add_tables<'s>(&'s self, tables: &mut Vec<&'s str>) {
        let add_subqueries = |syntax: &'s Syntax, tables: &mut Vec<&'s str>| {
            syntax.visit(&mut |part| {
                if let Syntax::InQuery(_, subquery) | Syntax::Scalar(subquery) = part {
                    subquery.add_tables(tables);
                }
            })
        };
        for item in [&self.from].into_iter().chain(self.joins.iter().map(|join| &join.item)) {
            match &item.rows {
                Rows::Table(name) if !tables.iter().any(|it| same_name(it, name)) => {
                    tables.push(name)
                }
                Rows::Subquery(subquery) => subquery.add_tables(tables),
                Rows::Results(parts) => parts.iter().for_each(|part| part.add_tables(tables)),
                Rows::Values(rows) => {
                    rows.iter().flatten().for_each(|it| add_subqueries(it, tables))
                }
                Rows::Series(call) => {
                    call.arguments.iter().for_each(|it| add_subqueries(it, tables))
                }
                Rows::Table(_) => {}
            }
        }
        self.clauses().for_each(|it| add_subqueries(it, tables));
    }

    pub fn is_limited(&self) -> bool {
        self.limit.is_some() || self.offset.is_some()
    }

    /// Visits every part of its own clauses, but not those of its subqueries.
    pub fn visit<'s>(&'s self, visit: &mut dyn FnMut(&'s Syntax)) {
        self.clauses().for_each(|syntax| syntax.visit(visit));
    }

    pub fn clauses(&self) -> impl Iterator<Item = &Syntax> {
        let outputs = self.outputs.iter().map(|output| &output.syntax);
        let joined = self.joins.iter().filter_map(|join| join.on.as_ref());
        let conditions = [&self.filter, &self.having, &self.qualify].into_iter().flatten();
        let order = self.order_by.iter().map(|term| &term.syntax);
        outputs.chain(joined).chain(conditions).chain(&self.group_by).chain(order)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FromItem {
    pub rows: Rows,
    pub alias: Option<String>,
    /// New names for its first columns.
    pub column_aliases: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rows {
    Table(String),
    Subquery(Arc<Statement>),
    /// What each of these gives, one after another, as in `UNION ALL`. With none it is one empty row.
    Results(Vec<Arc<Statement>>),
    /// Rows of one length, and at least one.
    Values(Arc<[Vec<Syntax>]>),
    /// `generate_series` or `range`.
    Series(Arc<Call>),
}

impl Default for Rows {
    fn default() -> Self {
        Self::Results(Vec::new())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub item: FromItem,
    pub kind: JoinType,
    pub on: Option<Syntax>,
    pub using: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinType {
    Inner,
    Left,
    /// A left join whose sides were written the other way round.
    Swapped,
    Full,
    /// These keep the left side's rows that have a match, or that have none, and add no column.
    Semi,
    Anti,
}

impl Join {
    /// Whether it keeps the left side's rows that have no match.
    pub fn is_outer(&self) -> bool {
        !matches!(self.kind, JoinType::Inner | JoinType::Semi)
    }

    pub fn only_filters(&self) -> bool {
        matches!(self.kind, JoinType::Semi | JoinType::Anti)
    }
}

/// `*`, with DuckDB's `EXCLUDE` and `REPLACE`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Star {
    /// The one item of FROM whose columns it lists.
    pub item: Option<String>,
    /// Columns by name, each with what takes its place, if anything does.
    pub changes: Vec<(Vec<String>, Option<Syntax>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub syntax: Syntax,
    pub label: Label,
}

impl Output {
    pub fn unnamed(syntax: Syntax) -> Self {
        Self { syntax, label: Label::Text(String::new()) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Label {
    Alias(String),
    /// The expression as SQL, for an output without an alias.
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct OrderTerm {
    pub syntax: Syntax,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Syntax {
    /// The parts between the dots.
    Name(Vec<String>),
    /// Whichever column holds the table's time. Only the typed call makes this.
    TimeColumn,
    /// Whichever column holds the actor. Only an estimate of rows makes this.
    ActorColumn,
    /// `*` in the SELECT list. In ORDER BY it is `ALL`, which stands for every output.
    AllColumns(Star),
    /// One of the columns that `*` stands for, by its position among those of FROM.
    Listed(usize),
    Tuple(Vec<Syntax>),
    /// Text has no type yet: it takes the one that its place calls for.
    Literal(Value),
    /// Counted from 0.
    Parameter(usize),
    /// A span, or a number of the given unit.
    Interval(Box<Syntax>, Option<String>),
    Cast(Box<Syntax>, DataType),
    And(Vec<Syntax>),
    Or(Vec<Syntax>),
    Not(Box<Syntax>),
    IsNull(Box<Syntax>),
    IsTruth(Box<Syntax>, bool),
    IsSame(Box<[Syntax; 2]>),
    Compare(Comparison, Box<[Syntax; 2]>),
    /// The subject, the low end and the high end.
    Between(Box<[Syntax; 3]>),
    In(Box<Syntax>, Vec<Syntax>),
    InQuery(Box<Syntax>, Arc<Statement>),
    /// A subquery that stands for a value.
    Scalar(Arc<Statement>),
    Like {
        operands: Box<[Syntax; 2]>,
        ignore_case: bool,
        escape: Option<char>,
    },
    Negate(Box<Syntax>),
    Arithmetic(Operator, Box<[Syntax; 2]>),
    Concat(Vec<Syntax>),
    Case {
        subject: Option<Box<Syntax>>,
        branches: Vec<[Syntax; 2]>,
        otherwise: Box<Syntax>,
    },
    Call(Call),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<Syntax>,
    /// Whether `*` stands in place of arguments.
    pub star: bool,
    pub distinct: bool,
    /// Whether WITHIN GROUP says `DESC`. What it orders by is the first argument.
    pub descending: bool,
    /// The ORDER BY between its parentheses.
    pub order: Vec<OrderTerm>,
    pub ignores_nulls: bool,
    pub filter: Option<Box<Syntax>>,
    pub over: Option<Over>,
}

impl Call {
    /// Whether it has nothing but its name and its arguments.
    pub fn is_plain(&self) -> bool {
        *self
            == Self {
                name: self.name.clone(),
                arguments: self.arguments.clone(),
                ..Self::default()
            }
    }
}

/// The calls that name one `WINDOW` share its parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Over {
    pub partition: Arc<[Syntax]>,
    pub order: Arc<[OrderTerm]>,
    pub frame: Option<Arc<WindowFrame>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowFrame {
    /// Whether it is `ROWS`, and not `RANGE`.
    pub counts_rows: bool,
    pub bounds: [FrameBound; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    Unbounded,
    Preceding(Syntax),
    CurrentRow,
    Following(Syntax),
}

impl Syntax {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Literal(Value::Text(text.into()))
    }

    pub fn count_of_rows() -> Self {
        Self::Call(Call { name: "count".into(), star: true, ..Call::default() })
    }

    pub fn integer(number: usize) -> Self {
        Self::Literal(Value::Integer(number as i64))
    }

    pub fn call(name: &str, arguments: Vec<Self>) -> Self {
        Self::Call(Call { name: name.into(), arguments, ..Call::default() })
    }

    /// Visits it and every part of it, but not those of a subquery.
    pub fn visit<'s>(&'s self, visit: &mut dyn FnMut(&'s Self)) {
        visit(self);
        let mut each =
            |parts: &mut dyn Iterator<Item = &'s Self>| parts.for_each(|it| it.visit(visit));
        match self {
            Self::Name(_)
            | Self::TimeColumn
            | Self::ActorColumn
            | Self::Listed(_)
            | Self::Literal(_)
            | Self::Parameter(_)
            | Self::Scalar(_) => {}
            Self::AllColumns(star) => each(&mut star.changes.iter().flat_map(|(_, it)| it)),
            Self::Interval(only, _)
            | Self::Cast(only, _)
            | Self::Not(only)
            | Self::IsNull(only)
            | Self::IsTruth(only, _)
            | Self::InQuery(only, _)
            | Self::Negate(only) => only.visit(visit),
            Self::Tuple(parts) | Self::And(parts) | Self::Or(parts) | Self::Concat(parts) => {
                each(&mut parts.iter())
            }
            Self::IsSame(pair)
            | Self::Compare(_, pair)
            | Self::Arithmetic(_, pair)
            | Self::Like { operands: pair, .. } => each(&mut pair.iter()),
            Self::Between(operands) => each(&mut operands.iter()),
            Self::In(subject, list) => each(&mut list.iter().chain([&**subject])),
            Self::Case { subject, branches, otherwise } => {
                each(
                    &mut branches.iter().flatten().chain(subject.as_deref()).chain([&**otherwise]),
                );
            }
            Self::Call(Call { arguments, order, filter, over, .. }) => {
                let order = order.iter().map(|term| &term.syntax);
                each(&mut arguments.iter().chain(order).chain(filter.as_deref()));
                if let Some(Over { partition, order, .. }) = over {
                    each(&mut partition.iter().chain(order.iter().map(|term| &term.syntax)));
                }
            }
        }
    }

    /// Visits the parts directly in it, but not those of a subquery.
    pub fn change_parts(&mut self, change: &mut dyn FnMut(&mut Self)) {
        match self {
            Self::Name(_)
            | Self::TimeColumn
            | Self::ActorColumn
            | Self::Listed(_)
            | Self::Literal(_)
            | Self::Parameter(_)
            | Self::Scalar(_) => {}
            Self::AllColumns(star) => {
                star.changes.iter_mut().flat_map(|(_, it)| it).for_each(change)
            }
            Self::Interval(only, _)
            | Self::Cast(only, _)
            | Self::Not(only)
            | Self::IsNull(only)
            | Self::IsTruth(only, _)
            | Self::InQuery(only, _)
            | Self::Negate(only) => change(only),
            Self::Tuple(parts) | Self::And(parts) | Self::Or(parts) | Self::Concat(parts) => {
                parts.iter_mut().for_each(change)
            }
            Self::IsSame(pair)
            | Self::Compare(_, pair)
            | Self::Arithmetic(_, pair)
            | Self::Like { operands: pair, .. } => pair.iter_mut().for_each(change),
            Self::Between(operands) => operands.iter_mut().for_each(change),
            Self::In(subject, list) => list.iter_mut().chain([&mut **subject]).for_each(change),
            Self::Case { subject, branches, otherwise } => {
                let others = subject.as_deref_mut().into_iter().chain([&mut **otherwise]);
                branches.iter_mut().flatten().chain(others).for_each(change);
            }
            Self::Call(Call { arguments, order, filter, over, .. }) => {
                let order = order.iter_mut().map(|term| &mut term.syntax);
                arguments
                    .iter_mut()
                    .chain(order)
                    .chain(filter.as_deref_mut())
                    .for_each(&mut *change);
                if let Some(Over { partition, order, .. }) = over {
                    let order = Arc::make_mut(order).iter_mut().map(|term| &mut term.syntax);
                    Arc::make_mut(partition).iter_mut().chain(order).for_each(change);
                }
            }
        }
    }

    /// The parameter that it reads as an array or a span, if it does.
    pub(super) fn parameter_use(&self) -> Option<(usize, ParameterUse)> {
        let (operand, used_as) = match self {
            Self::Not(inner) => return inner.parameter_use(),
            Self::Interval(span, None) => (&**span, ParameterUse::Span),
            Self::Call(call) if call.name == super::ANY_OF => {
                (call.arguments.get(1)?, ParameterUse::Array)
            }
            _ => return None,
        };
        if let Self::Parameter(number) = operand { Some((*number, used_as)) } else { None }
    }

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { Self::Not(Box::new(self)) } else { self }
    }
}

//! `pg_catalog` and `information_schema`, worked out from the real tables, and a small interpreter
//! for the queries that tools send to them.
//!
//! Those queries need arrays, correlated subqueries and `regclass`, which queries of events don't. So
//! they stay out of the planner, and run a row at a time. Most tables here are empty, and an
//! expression on no rows is never evaluated, so one that isn't supported fails only when it is.
//!
//! Binding and running recurse, so call them on a thread with a deep stack.

mod aggregates;
mod bind_calls;
mod bind_expr;
mod bind_from;
mod bind_query;
mod binder;
mod contents;
mod evaluate;
mod functions;
mod objects;
mod plan;
mod run;
mod run_from;
mod schema;

use quadrat_sql::parse::{bounded_parser, check_length, expect_end, syntax_error};
use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use self::binder::Binder;
use self::functions::Function;
pub use self::objects::{Catalog, UserTable};
use self::run::Run;
use crate::{Base, Datum, Field, Result, Type};

/// Whether a query has a word that only the catalog knows. If not, it isn't worth binding here.
pub fn may_be_read_by(sql: &str) -> bool {
    sql.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_').any(|piece| {
        let word =
            piece.trim_end_matches(|it: char| !it.is_alphanumeric() && it != '_').to_lowercase();
        // A column may well be called `version`.
        let may_be_call = piece.ends_with('(') || word.contains('_');
        word.starts_with("pg_")
            || ["information_schema", "regclass", "regtype"].contains(&word.as_str())
            || may_be_call && Function::named(&word).is_some_and(|it| it.is_own)
    })
}

pub struct CatalogQuery {
    query: plan::Query,
    pub fields: Vec<Field>,
    pub parameter_types: Vec<Type>,
    /// If not, the [`Catalog`] that it runs on may lack them.
    pub needs_user_tables: bool,
}

impl CatalogQuery {
    /// `None` if the query reads a user's table, or nothing of the catalog.
    pub fn bind(sql: &str, known: &[Option<Type>]) -> Result<Option<Self>> {
        let names_catalog =
            || ["pg_catalog", "information_schema"].iter().any(|it| sql.contains(it));
        let parsed = match parse(sql) {
            Ok(parsed) => parsed,
            Err(error) if names_catalog() => return Err(error),
            Err(_) => return Ok(None),
        };
        let mut binder = Binder::new(known);
        let query = binder.query(&parsed);
        if !binder.reads_catalog {
            return Ok(None);
        }
        let query = query?;
        let field = |it: &Field| Field { of: as_sent(it.of), ..it.clone() };
        let settled = |it: &Option<Type>| it.unwrap_or(Base::Text.one());
        Ok(Some(Self {
            fields: query.fields.iter().map(field).collect(),
            parameter_types: binder.parameter_types.iter().map(settled).collect(),
            needs_user_tables: binder.needs_user_tables,
            query,
        }))
    }

    /// `meter` is told how many bytes the query holds, and often. Its error ends the query.
    pub fn run(
        &self,
        catalog: &Catalog,
        parameters: &[Datum],
        meter: &dyn Fn(usize) -> quadrat_core::Result<()>,
    ) -> Result<Vec<Vec<Datum>>> {
        let run = Run::new(catalog, parameters, meter);
        let rows = run.query(&self.query, None)?;
        run.converted(rows, &self.query.fields, &self.fields)
    }
}

fn parse(sql: &str) -> Result<Box<ast::Query>> {
    check_length(sql)?;
    let dialect = &PostgreSqlDialect {};
    let tokens = Tokenizer::new(dialect, sql).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| syntax_error(error.into()))?;
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    let mut parser = bounded_parser(dialect, tokens)?;
    let query = parser.parse_query().map_err(syntax_error)?;
    expect_end(&parser)?;
    Ok(query)
}

/// Only the types that both formats can write leave as they are.
fn as_sent(of: Type) -> Type {
    use Base::{Jsonb, Numeric, Timestamp, Trigger, Unknown, Uuid};
    let base = match of.base {
        base if base.is_reference() => Base::Text,
        Jsonb | Numeric | Timestamp | Trigger | Unknown | Uuid => of.base.holds().into(),
        base => base,
    };
    Type { base, ..of }
}

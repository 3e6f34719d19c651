//! `FROM`, `WITH` and subqueries.

use std::sync::Arc;

use quadrat_core::{Result, invalid, same_name};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::expressions::Lowering;
use super::{
    FromItem, Join, JoinType, Rows, Statement, Syntax, clauses, excerpt, refuse_any, refuse_for,
    unsupported,
};

/// Of one statement, with each name of `WITH` written out where it is used. A join counts as one, and so
/// does each grouping of a `ROLLUP`.
const MAX_SELECTS: usize = 64;

/// The one that every table is in, as tools for PostgreSQL expect.
pub const SCHEMA: &str = "public";

/// What a name of `WITH` stands for.
pub struct NamedQuery {
    item: FromItem,
    selects: usize,
}

impl Lowering {
    pub fn count_selects(&mut self, more: usize) -> Result<()> {
        self.allow_selects(more).map(|()| self.selects += more)
    }

    pub fn allow_selects(&self, more: usize) -> Result<()> {
        if self.selects + more > MAX_SELECTS {
            return Err(invalid!(
                "the query has more than {MAX_SELECTS} SELECTs, joined tables and groupings, once each name of WITH \
                 is written out where it is used; simplify it"
            ));
        }
        Ok(())
    }

    pub fn subquery(&mut self, query: &ast::Query) -> Result<Arc<Statement>> {
        let statement = clauses::statement(query, self)?;
        if !statement.settings.is_empty() {
            return Err(invalid!(
                "SETTINGS in a subquery is not supported; put it at the very end"
            ));
        }
        Ok(statement.into())
    }

    pub fn name_queries(&mut self, with: &ast::With) -> Result<()> {
        let ast::With { with_token: _, recursive, cte_tables } = with;
        refuse_for(*recursive, "WITH RECURSIVE", "generate_series for a list of days or numbers")?;
        let first = self.named_queries.len();
        for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
            refuse_any([(from.is_some(), "FROM after a query of WITH")])?;
            let name = &alias.name.value;
            if self.named_query(name).is_some_and(|found| found >= first) {
                return Err(invalid!("WITH names `{}` twice; rename one", excerpt(name)));
            }
            let outer = std::mem::take(&mut self.selects);
            let item =
                FromItem { rows: Rows::Subquery(self.subquery(query)?), ..FromItem::default() };
            let selects = std::mem::replace(&mut self.selects, outer);
            self.named_queries.push(NamedQuery { item: renamed(item, Some(alias))?, selects });
        }
        Ok(())
    }

    fn named_query(&self, name: &str) -> Option<usize> {
        let is_named =
            |it: &NamedQuery| it.item.alias.as_ref().is_some_and(|alias| same_name(alias, name));
        self.named_queries.iter().rposition(is_named)
    }

    pub fn from(&mut self, from: &[ast::TableWithJoins]) -> Result<(FromItem, Vec<Join>)> {
        let Some((first, others)) = from.split_first() else { return Ok(Default::default()) };
        let mut item = self.item(&first.relation)?;
        let mut all: Vec<_> = first.joins.iter().map(|it| self.join(it)).collect::<Result<_>>()?;
        for ast::TableWithJoins { relation, joins } in others {
            all.push(self.joined(relation, JoinType::Inner, None, Vec::new())?);
            joins.iter().try_for_each(|it| self.join(it).map(|join| all.push(join)))?;
        }
        if all.iter().skip(1).any(|join| join.kind == JoinType::Swapped) {
            return Err(invalid!(
                "RIGHT JOIN after another join is not supported; start FROM with its right side, and write LEFT JOIN"
            ));
        } else if let Some(join) = all.first_mut().filter(|join| join.kind == JoinType::Swapped) {
            std::mem::swap(&mut item, &mut join.item);
        }
        Ok((item, all))
    }

    fn join(&mut self, ast::Join { relation, global, join_operator }: &ast::Join) -> Result<Join> {
        refuse_any([(*global, "GLOBAL JOIN")])?;
        let (kind, constraint) = match join_operator {
            JoinOperator::Join(it) | JoinOperator::Inner(it) => (JoinType::Inner, it),
            JoinOperator::Left(it) | JoinOperator::LeftOuter(it) => (JoinType::Left, it),
            JoinOperator::Right(it) | JoinOperator::RightOuter(it) => (JoinType::Swapped, it),
            JoinOperator::FullOuter(it) => (JoinType::Full, it),
            JoinOperator::CrossJoin(JoinConstraint::None) => {
                return self.joined(relation, JoinType::Inner, None, Vec::new());
            }
            JoinOperator::Semi(it) => (JoinType::Semi, it),
            JoinOperator::Anti(it) => (JoinType::Anti, it),
            _ => {
                return Err(unsupported(
                    "any JOIN but INNER, LEFT, RIGHT, FULL, CROSS, SEMI and ANTI",
                ));
            }
        };
        let (on, using) = match constraint {
            JoinConstraint::On(condition) => (Some(self.lower(condition)?), Vec::new()),
            JoinConstraint::Using(names) => {
                (None, names.iter().map(plain_name).collect::<Result<_>>()?)
            }
            JoinConstraint::UsingAlias(..) => return Err(unsupported("an alias after USING")),
            JoinConstraint::Natural => return Err(unsupported("NATURAL JOIN")),
            JoinConstraint::None => return Err(unsupported("JOIN without ON or USING")),
        };
        self.joined(relation, kind, on, using)
    }

    fn joined(
        &mut self,
        relation: &ast::TableFactor,
        kind: JoinType,
        on: Option<Syntax>,
        using: Vec<String>,
    ) -> Result<Join> {
        let item = self.item(relation)?;
        self.count_selects(matches!(item.rows, Rows::Table(_)).into())?;
        Ok(Join { item, kind, on, using })
    }

    fn item(&mut self, factor: &ast::TableFactor) -> Result<FromItem> {
        let (name, alias) = match factor {
            ast::TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                refuse_any([
                    (!with_hints.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a JSON path"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (!index_directives.is_empty(), "an index hint"),
                    (inheritance.is_some(), "table inheritance"),
                ])?;
                if let Some(arguments) = args {
                    let rows = self.series(&plain_name(name)?, arguments)?;
                    // As in PostgreSQL, its alias also names its one column.
                    let column_aliases = alias.iter().map(|it| it.name.value.clone()).collect();
                    return renamed(FromItem { rows, alias: None, column_aliases }, alias.as_ref());
                }
                (name, alias)
            }
            ast::TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse_for(*lateral, "LATERAL", "row_number() with QUALIFY")?;
                refuse_any([(sample.is_some(), "TABLESAMPLE")])?;
                let rows = Rows::Subquery(self.subquery(subquery)?);
                return renamed(FromItem { rows, ..FromItem::default() }, alias.as_ref());
            }
            ast::TableFactor::NestedJoin { .. } => {
                return Err(unsupported("a JOIN in parentheses"));
            }
            ast::TableFactor::Pivot { .. } => return Err(unsupported("PIVOT")),
            ast::TableFactor::Unpivot { .. } => return Err(unsupported("UNPIVOT")),
            ast::TableFactor::UNNEST { .. } => return Err(unsupported("UNNEST")),
            _ => return Err(unsupported("anything but a table or a subquery after FROM")),
        };
        let (is_plain, name) = (name.0.len() == 1, plain_name(name)?);
        let Some(named) = self.named_query(&name).filter(|_| is_plain) else {
            return renamed(
                FromItem { rows: Rows::Table(name), ..FromItem::default() },
                alias.as_ref(),
            );
        };
        self.count_selects(self.named_queries[named].selects)?;
        renamed(self.named_queries[named].item.clone(), alias.as_ref())
    }
}

fn renamed(mut item: FromItem, alias: Option<&ast::TableAlias>) -> Result<FromItem> {
    let Some(ast::TableAlias { explicit: _, name, columns, at }) = alias else { return Ok(item) };
    let has_types = columns.iter().any(|column| column.data_type.is_some());
    refuse_any([(has_types, "a column's type in FROM"), (at.is_some(), "AT")])?;
    let renamed = columns.len().min(item.column_aliases.len());
    item.column_aliases.splice(..renamed, columns.iter().map(|column| column.name.value.clone()));
    Ok(FromItem { alias: Some(name.value.clone()), ..item })
}

pub fn plain_name(name: &ast::ObjectName) -> Result<String> {
    match &name.0[..] {
        [ast::ObjectNamePart::Identifier(only)] => Ok(only.value.clone()),
        [ast::ObjectNamePart::Identifier(schema), ast::ObjectNamePart::Identifier(table)]
            if same_name(&schema.value, SCHEMA) =>
        {
            Ok(table.value.clone())
        }
        _ => {
            let name = excerpt(&name.to_string());
            Err(invalid!(
                "`{name}` names a schema other than `{SCHEMA}`; give the table's name alone"
            ))
        }
    }
}

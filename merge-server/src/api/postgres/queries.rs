//! A session's queries. One goes to the catalog if it reads that, and otherwise the way of any other port's.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quadrat_core::result::{Cell, QueryResult};
use quadrat_core::time::Zone;
use quadrat_core::{Column, DataType, Error, Value};
use quadrat_postgres::catalog::{self, Catalog, CatalogQuery, UserTable};
use quadrat_postgres::{Base, Datum, Field, Result, Settings, SqlError, Type, refusal, text};
use quadrat_service::resources::Job;
use quadrat_sql::parse::{ParameterUse, SentAs};
use quadrat_store::Table;

use super::portals::Rows;
use super::session::Session;
use super::statements::Prepared;
use crate::admin::list;
use crate::api::Api;
use crate::query::{self, Parameters, QueryInput};

const INEXACT: &str = "this result has estimates; low(...) and high(...) give their intervals, and SETTINGS exact = true gives exact counts";
/// How many steps of a query of the catalog pass between looks at the clock.
const STEPS_PER_CHECK: usize = 256;

/// What a query needs of its session. It is a copy, so that the session can watch its connection meanwhile.
pub struct Queries {
    api: Api,
    settings: Settings,
    process_id: i32,
}

pub struct Answer {
    pub rows: Rows,
    pub notices: Vec<String>,
    /// `set_config` may have changed them.
    pub settings: Settings,
}

impl Session {
    pub fn queries(&self) -> Queries {
        Queries {
            api: self.shared.api.clone(),
            settings: self.settings.clone(),
            process_id: self.key.process_id,
        }
    }
}

impl Queries {
    /// For work that has no `SETTINGS` of its own.
    fn deadline(&self) -> Result<Instant> {
        Ok(Instant::now() + self.settings.timeout()?)
    }

    async fn on_catalog(
        &self,
        sql: &str,
        declared: &[Option<Type>],
    ) -> Result<Option<CatalogQuery>> {
        if !catalog::may_be_read_by(sql) {
            return Ok(None);
        }
        let (_place, sql, declared) =
            (self.api.admission.join()?, sql.to_owned(), declared.to_vec());
        self.api
            .backend
            .resources
            .run(self.deadline()?, move |_| Ok(CatalogQuery::bind(&sql, &declared)))
            .await?
    }

    /// The types of the parameters and of the columns. It calls no shard.
    pub async fn describe(
        self,
        sql: &str,
        declared: Vec<Option<Type>>,
    ) -> Result<(Vec<Type>, Vec<Field>)> {
        if let Some(query) = self.on_catalog(sql, &declared).await? {
            return Ok((query.parameter_types, query.fields));
        }
        let (backend, _place) = (&self.api.backend, self.api.admission.join()?);
        // A span goes to the query as text.
        let held = |of: Type| {
            Some(of.base.holds()).filter(|it| *it != DataType::Interval).unwrap_or(DataType::Text)
        };
        let known = Parameters::Types(declared.iter().map(|it| it.map(held)).collect());
        let parsed =
            query::parse(backend, QueryInput::Sql(sql.into()), known, Some(self.deadline()?))
                .await?;
        let uses = parsed.parameter_uses().to_vec();
        let prepared = query::prepare(backend, parsed).await?;
        let mut types =
            Vec::from_iter(prepared.parameter_types.iter().map(|it| Base::from(*it).one()));
        for (number, used_as) in uses {
            types[number] = match (used_as, types[number].base) {
                (ParameterUse::Array, base) => base.array(),
                (ParameterUse::Span, _) => Base::Interval.one(),
                (ParameterUse::Reading, Base::Timestamptz) => Base::Timestamp.one(),
                (ParameterUse::Reading, _) => types[number],
            };
        }
        types.resize(types.len().max(declared.len()), Base::Text.one());
        types.iter_mut().zip(declared).for_each(|(of, declared)| *of = declared.unwrap_or(*of));
        Ok((types, fields_of(&prepared.columns)))
    }

    pub async fn answer(self, prepared: &Prepared, values: Vec<Datum>) -> Result<Answer> {
        let sql = prepared.command.query().unwrap_or_default();
        let declared = Vec::from_iter(prepared.parameters.iter().copied().map(Some));
        let mut answer = match self.on_catalog(sql, &declared).await? {
            None => self.of_events(sql, &prepared.parameters, values).await?,
            Some(query) if query.parameter_types.len() > values.len() => {
                return Err(refusal!(
                    BAD_QUERY,
                    "the query has parameters, but no values came with it"
                ));
            }
            Some(query) => {
                let mut tracked = self.api.monitor.begin(sql);
                let deadline = self.deadline()?;
                let answer = async {
                    let turn = self.api.admission.enter(Some(deadline)).await?;
                    tracked.leave_queue();
                    let (answer, sleep) = self.of_catalog(query, values, deadline).await?;
                    drop(turn);
                    sleep_before(deadline, sleep).await.map(|()| answer)
                };
                let answer = answer.await;
                tracked.end_with(answer.as_ref().map(|_| 0).map_err(|it| it.error.clone()));
                answer?
            }
        };
        if let Some(promised) = prepared.fields.as_ref().filter(|it| **it != answer.rows.fields) {
            answer.rows = as_promised(answer.rows, promised)?;
        }
        Ok(answer)
    }

    async fn of_events(self, sql: &str, types: &[Type], values: Vec<Datum>) -> Result<Answer> {
        let as_value = |datum| match datum {
            Datum::One(value) => value,
            array => Value::Text(text::spelled(&array, &Zone::utc())),
        };
        let sent_as = types.iter().zip(&values).map(|(of, datum)| sent_as(*of, datum)).collect();
        let input = QueryInput::InSession(sql.into(), self.settings.for_queries(), sent_as);
        let deadline = self.settings.statement_timeout().map(|limit| Instant::now() + limit);
        let (mut result, memory) = self
            .api
            .answer(sql, input, values.into_iter().map(as_value).collect(), deadline)
            .await?;
        let mut notices = std::mem::take(&mut result.warnings);
        notices.extend((!result.is_exact()).then(|| INEXACT.into()));
        let rows = result
            .take_rows()
            .map(|row| row.into_iter().map(|Cell { value, .. }| value.into()).collect());
        let QueryResult { columns, zone, .. } = result;
        let rows = Rows::new(fields_of(&columns), rows, zone.into(), Some(memory.into()));
        Ok(Answer { rows, notices, settings: self.settings })
    }

    /// Also gives how long it asks to sleep.
    async fn of_catalog(
        &self,
        query: CatalogQuery,
        values: Vec<Datum>,
        deadline: Instant,
    ) -> Result<(Answer, Duration)> {
        let with_zone = |(datum, of): (Datum, &Type)| match of.base.holds() {
            DataType::Timestamp if !datum.is_null() => {
                text::read(&text::spelled(&datum, &Zone::utc()), *of, self.settings.zone())
            }
            _ => Ok(datum),
        };
        let values = values.into_iter().zip(&query.parameter_types).map(with_zone);
        let values = values.collect::<Result<Vec<_>>>()?;
        let backend = &self.api.backend;
        let (tables, notices) = match query.needs_user_tables {
            true => {
                query::until(deadline, "reading the store", list::tables(&backend.store)).await?
            }
            false => Default::default(),
        };
        let (settings, process_id, memory) =
            (self.settings.clone(), self.process_id, backend.resources.reserve());
        let run = move |job: &Job| {
            let catalog = Catalog::new(
                tables.iter().map(|it| user_table(it)).collect(),
                settings,
                process_id,
            );
            let working = RefCell::new((memory.sibling(), 0));
            let meter = |bytes| {
                let (held, steps) = &mut *working.borrow_mut();
                *steps += 1;
                held.grow_to(bytes)
                    .and_then(|()| if *steps % STEPS_PER_CHECK == 0 { job.check() } else { Ok(()) })
            };
            let rows = query.run(&catalog, &values, &meter)?;
            drop(working);
            memory.grow(rows.iter().flatten().map(Datum::memory_bytes).sum())?;
            let settings = catalog.settings.into_inner();
            let rows =
                Rows::new(query.fields, rows, settings.zone().clone(), Some(Arc::new(memory)));
            Ok((Answer { rows, notices, settings }, catalog.sleep.get()))
        };
        backend.resources.run(deadline, |job| Ok(run(job))).await?
    }
}

fn sent_as(of: Type, datum: &Datum) -> Option<SentAs> {
    match (datum, of.base) {
        (Datum::One(_), _) if of.is_array => None,
        (Datum::One(_), Base::Timestamp) => Some(SentAs::Reading),
        (Datum::One(_), Base::Timestamptz) => Some(SentAs::Instant),
        (Datum::One(_), _) => None,
        // Whole decimals may be ids, which a float would round.
        (Datum::Array(items), Base::Numeric) => items
            .iter()
            .any(|it| matches!(it, Value::Float(_)))
            .then_some(SentAs::ArrayOf(DataType::Float)),
        (Datum::Array(_), base) => {
            let items = base.holds();
            (items.is_time() || items == DataType::Float).then_some(SentAs::ArrayOf(items))
        }
    }
}

async fn sleep_before(deadline: Instant, sleep: Duration) -> Result<()> {
    if sleep.is_zero() {
        return Ok(());
    }
    let late = |_| {
        Error::Timeout("the query ran out of time while it slept; raise `statement_timeout`".into())
    };
    Ok(tokio::time::timeout_at(deadline.into(), tokio::time::sleep(sleep)).await.map_err(late)?)
}

fn user_table(table: &Table) -> UserTable {
    let (name, columns) = (table.name.clone(), table.schema.columns.clone());
    UserTable { name, columns, rows: table.rows(), stored_bytes: table.stored_bytes() }
}

fn fields_of(columns: &[Column]) -> Vec<Field> {
    columns
        .iter()
        .map(|it| Field { name: it.name.clone(), of: Base::from(it.data_type).one() })
        .collect()
}

/// A client reads the rows by the types that it was told. A parameter that is NULL, or a decimal that
/// is whole, can give a column a narrower type. Anything else means that the table has changed.
fn as_promised(rows: Rows, promised: &[Field]) -> Result<Rows> {
    let stale = || {
        let error = refusal!(
            NOT_SUPPORTED,
            "cached plan must not change result type; prepare the statement again"
        );
        SqlError { is_stale: true, ..error }
    };
    if !rows.fields.iter().map(|it| &it.name).eq(promised.iter().map(|it| &it.name)) {
        return Err(stale());
    }
    let Rows { fields, rest, zone, memory } = rows;
    let convert = |(datum, (found, wanted)): (Datum, (&Field, &Field))| match (
        datum,
        found.of.base,
        wanted.of.base,
    ) {
        (Datum::One(value), Base::Int8, to @ Base::Float8)
        | (Datum::One(value), Base::Date, to @ Base::Timestamptz) => {
            quadrat_postgres::cast(value, to.holds(), &zone).map(Datum::One)
        }
        (datum, ..) if datum.is_null() || found.of == wanted.of => Ok(datum),
        _ => Err(stale()),
    };
    let converted =
        rest.map(|row| row.into_iter().zip(fields.iter().zip(promised)).map(convert).collect());
    let converted: Vec<_> = converted.collect::<Result<_>>()?;
    Ok(Rows::new(promised.into(), converted, zone, memory))
}

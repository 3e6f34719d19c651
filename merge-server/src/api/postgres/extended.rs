//! The extended protocol: a statement is parsed, bound to values in a portal, described and executed.

use bytes::Bytes;
use futures::FutureExt;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    PortalSuspended, TARGET_TYPE_BYTE_PORTAL, TARGET_TYPE_BYTE_STATEMENT,
};
use quadrat_postgres::command::Command;
use quadrat_postgres::{Base, Datum, Field, Result, SqlError, Type, binary, refusal, text};

use super::commands::{Outcome, shown_fields};
use super::portals::{Formats, Portal, State};
use super::session::Session;
use super::statements::Prepared;
use super::wire::malformed;

/// That of `unknown`, which like 0 leaves the type to the server.
const UNKNOWN_OID: u32 = 705;

impl Session {
    pub async fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<()> {
        let name = name.unwrap_or_default();
        if name.is_empty() {
            self.statements.remove(&name);
        }
        let Ok([command]) = <[_; 1]>::try_from(self.commands_of(query).await?) else {
            return Err(refusal!(SYNTAX, "a prepared statement can't have several commands"));
        };
        self.check_may_run(&command)?;
        let declared = |(number, oid): (usize, u32)| match Type::of_oid(oid) {
            _ if oid == 0 || oid == UNKNOWN_OID => Ok(None),
            None => Err(refusal!(
                NOT_SUPPORTED,
                "the type of ${number}, with the OID {oid}, is not supported"
            )),
            known => Ok(known),
        };
        let declared: Vec<_> = (1..).zip(type_oids).map(declared).collect::<Result<_>>()?;
        // Most queries are sent whole, and run once. Running one finds all that describing it would.
        let is_sent_whole = name.is_empty() && self.wire.next_letter() == Some(b'B');
        let has_all_types =
            command.query().is_none_or(|sql| highest_parameter(sql) <= declared.len());
        let prepared = match declared.iter().copied().collect() {
            Some(parameters) if is_sent_whole && has_all_types => {
                Prepared { command, parameters, fields: None }
            }
            _ => self.prepare(command, declared).await?,
        };
        self.statements.add(name, prepared)?;
        self.wire.send(ParseComplete::new())
    }

    pub async fn prepare(
        &mut self,
        command: Command,
        declared: Vec<Option<Type>>,
    ) -> Result<Prepared> {
        let Some(sql) = command.query() else {
            let parameters =
                declared.into_iter().map(|it| it.unwrap_or(Base::Text.one())).collect();
            return Ok(Prepared { command, parameters, fields: None });
        };
        let describing = self.queries().describe(sql, declared).boxed();
        let (parameters, fields) = self.unless_cancelled(describing).await?;
        Ok(Prepared { command, parameters, fields: Some(fields) })
    }

    pub fn bind(&mut self, bind: Bind) -> Result<()> {
        let name = bind.portal_name.unwrap_or_default();
        let prepared = self.statements.get(&bind.statement_name.unwrap_or_default())?;
        self.check_may_run(&prepared.command)?;
        self.portals.check_room(&name)?;
        let values =
            values(&prepared, bind.parameters, &Formats::of(&bind.parameter_format_codes)?)?;
        let memory = self.shared.api.backend.resources.reserve();
        memory.grow(
            name.len()
                + prepared.memory_bytes()
                + values.iter().map(Datum::memory_bytes).sum::<usize>(),
        )?;
        let formats = Formats::of(&bind.result_column_format_codes)?;
        self.portals.put(
            name,
            Portal {
                state: State::Bound(prepared, values, memory),
                formats,
                is_held: false,
                depth: self.transaction.depth(),
            },
        );
        self.wire.send(BindComplete::new())
    }

    pub async fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<()> {
        let name = name.unwrap_or_default();
        match target_type {
            TARGET_TYPE_BYTE_STATEMENT => {
                let prepared = self.statements.get(&name)?;
                let fields = self.fields_of(&prepared).await?;
                self.wire.send(ParameterDescription::new(
                    prepared.parameters.iter().map(|it| it.oid()).collect(),
                ))?;
                self.send_fields_or_none(fields, &Formats::default())
            }
            TARGET_TYPE_BYTE_PORTAL => {
                let prepared = match &self.portals.get(&name)?.state {
                    State::Bound(prepared, ..) => Some(prepared.clone()),
                    _ => None,
                };
                let fields = match prepared {
                    Some(it) if it.fields.is_some() || !matches!(it.command, Command::Query(_)) => {
                        self.fields_of(&it).await?
                    }
                    // Its columns come with its rows.
                    _ => {
                        self.start(&name).await?;
                        let State::Open(rows, _) = &self.portals.get(&name)?.state else {
                            return self.wire.send(NoData::new());
                        };
                        Some(rows.fields.clone())
                    }
                };
                let formats = self.portals.get(&name)?.formats.clone();
                self.send_fields_or_none(fields, &formats)
            }
            _ => Err(malformed("it describes neither a statement nor a portal")),
        }
    }

    async fn fields_of(&mut self, prepared: &Prepared) -> Result<Option<Vec<Field>>> {
        Ok(match &prepared.command {
            Command::Query(_) if prepared.fields.is_none() => {
                let declared = prepared.parameters.iter().copied().map(Some).collect();
                self.prepare(prepared.command.clone(), declared).await?.fields
            }
            Command::Query(_) => prepared.fields.clone(),
            Command::Execute { name, .. } => self.statements.get(name)?.fields.clone(),
            Command::Show(name) => Some(shown_fields(name.as_deref())),
            Command::Fetch { name, skips: false, .. } => {
                Some(self.cursor(name).await?.fields.clone())
            }
            _ => None,
        })
    }

    fn send_fields_or_none(&mut self, fields: Option<Vec<Field>>, formats: &Formats) -> Result<()> {
        match fields {
            Some(fields) => self.send_fields(&fields, formats),
            None => self.wire.send(NoData::new()),
        }
    }

    /// Runs a portal's command, unless it has run. Gives its outcome if that is not rows.
    pub async fn start(&mut self, name: &str) -> Result<Option<Outcome>> {
        let state = &mut self.portals.get(name)?.state;
        let (prepared, values, _memory) = match std::mem::replace(state, State::Done) {
            State::Bound(prepared, values, memory) => (prepared, values, memory),
            other => {
                *state = other;
                return Ok(None);
            }
        };
        match self.perform(&prepared, values).await? {
            Outcome::Rows(rows, verb) => {
                self.portals.get(name)?.state = State::Open(rows, verb);
                Ok(None)
            }
            other => Ok(Some(other)),
        }
    }

    pub async fn execute(&mut self, Execute { name, max_rows, .. }: Execute) -> Result<()> {
        let name = name.unwrap_or_default();
        if let Some(outcome) = self.start(&name).await? {
            return self.send_outcome(outcome).await;
        }
        self.check_has_not_failed()?;
        let Some(Portal { state: State::Open(mut rows, verb), formats, is_held, depth }) =
            self.portals.remove(&name)
        else {
            return Err(refusal!(WRONG_STATE, "the portal has already run"));
        };
        let most = usize::try_from(max_rows).ok().filter(|most| *most > 0).unwrap_or(usize::MAX);
        let sent = self.send_rows(&mut rows, &formats, most).await?;
        let is_over = rows.is_over();
        self.portals.put(name, Portal { state: State::Open(rows, verb), formats, is_held, depth });
        if is_over { self.send_count(verb, sent) } else { self.wire.send(PortalSuspended::new()) }
    }

    /// To close what isn't there is no error.
    pub fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<()> {
        match target_type {
            TARGET_TYPE_BYTE_STATEMENT => self.statements.remove(&name.unwrap_or_default()),
            TARGET_TYPE_BYTE_PORTAL => drop(self.portals.remove(&name.unwrap_or_default())),
            _ => return Err(malformed("it closes neither a statement nor a portal")),
        }
        self.wire.send(CloseComplete::new())
    }
}

/// At least that of the query: what looks like a parameter in quotes counts too.
fn highest_parameter(sql: &str) -> usize {
    let number = |rest: &str| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok();
    sql.split('$').skip(1).filter_map(number).max().unwrap_or(0)
}

pub fn values(
    prepared: &Prepared,
    given: Vec<Option<Bytes>>,
    formats: &Formats,
) -> Result<Vec<Datum>> {
    let (count, wanted) = (given.len(), prepared.parameters.len());
    if count != wanted {
        return Err(refusal!(
            PROTOCOL_VIOLATION,
            "{count} values came for a statement with {wanted} parameters"
        ));
    }
    let typed = given.into_iter().zip(&prepared.parameters).zip(formats.each(count)?);
    let read = |(number, ((bytes, of), is_binary)): (usize, ((Option<Bytes>, &Type), bool))| {
        let value = bytes.map_or(Ok(Datum::NULL), |it| value(&it, *of, is_binary));
        value.map_err(|error| SqlError {
            error: error.error.context(format_args!("${number}")),
            ..error
        })
    };
    (1..).zip(typed).map(read).collect()
}

fn value(bytes: &[u8], of: Type, is_binary: bool) -> Result<Datum> {
    match (is_binary, str::from_utf8(bytes)) {
        (true, _) => binary::read(bytes, of),
        (false, Ok(spelled)) => text::read_parameter(spelled, of),
        (false, Err(_)) => Err(refusal!(NOT_UTF8, "it is not in UTF-8")),
    }
}

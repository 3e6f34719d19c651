//! What each command does to its session, in either protocol.

use std::time::{Duration, Instant};

use futures::FutureExt;
use pgwire::messages::response::TransactionStatus;
use quadrat_postgres::command::{Command, read_all};
use quadrat_postgres::copy::CopyFormat;
use quadrat_postgres::error::{IN_TRANSACTION, NO_TRANSACTION};
use quadrat_postgres::{Base, Datum, Field, Result, Settings, refusal};

use super::portals::{Formats, Portal, Portals, Rows, State};
use super::session::Session;
use super::statements::Prepared;

/// A longer message is read on the CPU pool.
const MAX_INLINE_BYTES: usize = 4 << 10;
const MAX_READING: Duration = Duration::from_secs(60);

pub enum Outcome {
    Empty,
    /// The words of its reply.
    Done(String),
    Rows(Rows, &'static str),
    Copy(Rows, CopyFormat),
}

impl Session {
    pub async fn commands_of(&mut self, sql: String) -> Result<Vec<Command>> {
        if sql.len() <= MAX_INLINE_BYTES {
            return read_all(&sql);
        }
        let api = self.shared.api.clone();
        self.unless_cancelled(async {
            let _place = api.admission.join()?;
            api.backend
                .resources
                .run(Instant::now() + MAX_READING, move |_| Ok(read_all(&sql)))
                .await?
        })
        .await
    }

    pub async fn simple_query(&mut self, sql: String) -> Result<()> {
        self.statements.remove("");
        self.portals.remove("");
        for command in self.commands_of(sql).await? {
            let formats = match &command {
                Command::Fetch { name, .. } => {
                    self.portals.get(name).map(|it| it.formats.clone()).unwrap_or_default()
                }
                _ => Formats::default(),
            };
            match self
                .perform(&Prepared { command, parameters: Vec::new(), fields: None }, Vec::new())
                .await?
            {
                Outcome::Rows(mut rows, verb) => {
                    self.send_fields(&rows.fields, &formats)?;
                    let sent = self.send_rows(&mut rows, &formats, usize::MAX).await?;
                    self.send_count(verb, sent)?;
                }
                other => self.send_outcome(other).await?,
            }
            self.send_if_full().await?;
        }
        Ok(())
    }

    pub fn check_may_run(&self, command: &Command) -> Result<()> {
        if !command.ends_failure() {
            self.check_has_not_failed()?;
        }
        if let Command::Refused(error) = command { Err(error.clone()) } else { Ok(()) }
    }

    pub fn check_has_not_failed(&self) -> Result<()> {
        match self.transaction.has_failed() {
            true => Err(refusal!(
                FAILED_TRANSACTION,
                "the transaction has failed, so nothing runs until ROLLBACK"
            )),
            false => Ok(()),
        }
    }

    pub async fn perform(&mut self, prepared: &Prepared, values: Vec<Datum>) -> Result<Outcome> {
        self.check_may_run(&prepared.command)?;
        let done = |words: &str| Outcome::Done(words.into());
        Ok(match &prepared.command {
            Command::Query(_) => Outcome::Rows(self.answer(prepared, values).await?, "SELECT"),
            Command::Copy(_, format) => {
                Outcome::Copy(self.answer(prepared, values).await?, format.clone())
            }
            Command::Declare { name, is_binary, is_held, .. } => {
                if !is_held {
                    self.transaction.require("DECLARE without WITH HOLD")?;
                }
                self.portals.check_room(name)?;
                let state = State::Open(self.answer(prepared, values).await?, "SELECT");
                self.portals.put(
                    name.clone(),
                    Portal {
                        state,
                        formats: Formats::all(*is_binary),
                        is_held: *is_held,
                        depth: self.transaction.depth(),
                    },
                );
                done("DECLARE CURSOR")
            }
            Command::Fetch { name, count, skips } => {
                let cursor = self.cursor(name).await?;
                let taken = Vec::from_iter(cursor.rest.by_ref().take(*count));
                let moved = Outcome::Done(format!("MOVE {}", taken.len()));
                let rows = Rows::new(
                    cursor.fields.clone(),
                    taken,
                    cursor.zone.clone(),
                    cursor.memory.clone(),
                );
                cursor.is_over();
                if *skips { moved } else { Outcome::Rows(rows, "FETCH") }
            }
            Command::Prepare { name, types, query } => {
                let prepared = self.prepare(Command::Query(query.clone()), types.clone()).await?;
                self.statements.add(name.clone(), prepared).map(|()| done("PREPARE"))?
            }
            Command::Execute { name, values } => {
                let named = self.statements.get(name)?;
                if !matches!(named.command, Command::Query(_)) {
                    return Err(refusal!(NOT_SUPPORTED, "EXECUTE runs only a query"));
                }
                let values = values.iter().map(|it| it.clone().map(Into::into)).collect();
                let values = super::extended::values(&named, values, &Formats::default())?;
                Outcome::Rows(self.answer(&named, values).await?, "SELECT")
            }
            Command::Show(name) => {
                let rows = match name {
                    Some(name) => vec![vec![self.settings.get(name)?.into()]],
                    None => self
                        .settings
                        .all()
                        .into_iter()
                        .map(|(name, value)| vec![name.into(), value.into(), Datum::NULL])
                        .collect(),
                };
                Outcome::Rows(
                    Rows::new(
                        shown_fields(name.as_deref()),
                        rows,
                        self.settings.zone().clone(),
                        None,
                    ),
                    "SHOW",
                )
            }
            Command::Empty => Outcome::Empty,
            other => done(self.change(other)?),
        })
    }

    /// Runs a command that has no rows, and gives the words of its reply.
    fn change(&mut self, command: &Command) -> Result<&'static str> {
        Ok(match command {
            Command::Set { name, value, is_local } => {
                self.settings.set(name, value.as_deref(), *is_local).map(|()| "SET")?
            }
            Command::Reset(Some(name)) => self.settings.set(name, None, false).map(|()| "RESET")?,
            Command::Reset(None) => {
                self.settings.reset_all();
                "RESET"
            }
            Command::Close(Some(name)) => match self.portals.remove(name) {
                Some(_) => "CLOSE CURSOR",
                None => self.portals.get(name).map(|_| "CLOSE CURSOR")?,
            },
            Command::Close(None) => {
                self.portals = Portals::default();
                "CLOSE CURSOR ALL"
            }
            Command::Deallocate(Some(name)) => {
                self.statements.get(name)?;
                self.statements.remove(name);
                "DEALLOCATE"
            }
            Command::Deallocate(None) => {
                self.statements.clear();
                "DEALLOCATE ALL"
            }
            Command::DiscardAll if self.transaction.is_open() => {
                return Err(refusal!(IN_TRANSACTION, "DISCARD ALL can't run in a transaction"));
            }
            Command::DiscardAll => {
                for part in [Command::Close(None), Command::Deallocate(None), Command::Reset(None)]
                {
                    self.change(&part)?;
                }
                "DISCARD ALL"
            }
            Command::Begin => {
                if self.transaction.is_open() {
                    self.wire.send_notice(
                        "WARNING",
                        IN_TRANSACTION,
                        "there is already a transaction in progress",
                    )?;
                }
                self.transaction.status = TransactionStatus::Transaction;
                "BEGIN"
            }
            Command::End { commits, begins_again } => {
                if !self.transaction.is_open() {
                    self.wire.send_notice(
                        "WARNING",
                        NO_TRANSACTION,
                        "there is no transaction in progress",
                    )?;
                }
                let commits = *commits && !self.transaction.has_failed();
                self.end_transaction(commits);
                if *begins_again {
                    self.change(&Command::Begin)?;
                }
                if commits { "COMMIT" } else { "ROLLBACK" }
            }
            Command::Savepoint(name) => {
                self.transaction.save(name.clone(), &self.settings).map(|()| "SAVEPOINT")?
            }
            Command::Release(name) => {
                self.transaction.release(name)?;
                self.portals.raise_to(self.transaction.depth());
                "RELEASE"
            }
            Command::RollbackTo(name) => {
                self.transaction.roll_back_to(name, &mut self.settings)?;
                self.portals.close_from(self.transaction.depth());
                "ROLLBACK"
            }
            Command::Done(words) => words,
            _ => {
                return Err(quadrat_core::Error::Internal(
                    "a command with rows was run as one without".into(),
                )
                .into());
            }
        })
    }

    /// A portal of the extended protocol is a cursor too, if it is one of a query.
    pub async fn cursor(&mut self, name: &str) -> Result<&mut Rows> {
        if matches!(&self.portals.get(name)?.state, State::Bound(it, ..) if matches!(it.command, Command::Query(_)))
        {
            self.start_query(name).await?;
        }
        match &mut self.portals.get(name)?.state {
            State::Open(rows, _) => Ok(rows),
            _ => Err(refusal!(WRONG_STATE, "the portal has no rows")),
        }
    }

    async fn start_query(&mut self, name: &str) -> Result<()> {
        if let State::Bound(prepared, values, _memory) =
            std::mem::replace(&mut self.portals.get(name)?.state, State::Done)
        {
            self.portals.get(name)?.state =
                State::Open(self.answer(&prepared, values).await?, "SELECT");
        }
        Ok(())
    }

    /// Runs a statement's query, and sends its notices.
    async fn answer(&mut self, prepared: &Prepared, values: Vec<Datum>) -> Result<Rows> {
        let answering = self.queries().answer(prepared, values).boxed();
        let answer = self.unless_cancelled(answering).await?;
        self.settings = answer.settings;
        for notice in answer.notices.iter().filter(|_| self.settings.wants_notices()) {
            self.wire.send_notice("NOTICE", "00000", notice)?;
        }
        Ok(answer.rows)
    }
}

/// The columns of `SHOW`.
pub fn shown_fields(name: Option<&str>) -> Vec<Field> {
    let names = name.map_or(["name", "setting", "description"].map(String::from).into(), |it| {
        vec![Settings::title(it)]
    });
    names.into_iter().map(|name| Field { name, of: Base::Text.one() }).collect()
}

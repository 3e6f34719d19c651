//! What a statement asks of its session. A query stays text here, for its own parser.

use quadrat_core::shown;
use quadrat_sql::parse::Statements;
use sqlparser::tokenizer::Token;

use crate::copy::CopyFormat;
use crate::error::SYNTAX;
use crate::tokens::Tokens;
use crate::{Result, SqlError, Type, identifiers, refusal};

/// Of a `PREPARE`. Finding each one's text takes a pass over the statement.
const MAX_LISTED_TYPES: usize = 1000;
const MAX_COMMANDS: usize = 10_000;
const WRITES: &str = "alter analyze call cluster comment create delete do drop grant import insert \
    lock merge notify reassign refresh reindex revoke security truncate update vacuum";

#[derive(Clone, Debug)]
pub enum Command {
    Empty,
    Query(String),
    Copy(String, CopyFormat),
    Declare {
        name: String,
        query: String,
        is_binary: bool,
        is_held: bool,
    },
    /// `MOVE` skips the rows.
    Fetch {
        name: String,
        count: usize,
        skips: bool,
    },
    /// Here and below, `None` is `ALL`.
    Close(Option<String>),
    Deallocate(Option<String>),
    Show(Option<String>),
    Reset(Option<String>),
    Prepare {
        name: String,
        types: Vec<Option<Type>>,
        query: String,
    },
    Execute {
        name: String,
        values: Vec<Option<String>>,
    },
    /// Without a value, it goes back to its default.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    DiscardAll,
    Begin,
    End {
        commits: bool,
        begins_again: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// It asks for what already holds, or drops what can't exist. This is its reply.
    Done(&'static str),
    /// It is sound, so the commands before it in its message run, and then it fails.
    Refused(SqlError),
}

/// The commands of one message. There is always one.
pub fn read_all(sql: &str) -> Result<Vec<Command>> {
    quadrat_sql::parse::check_length(sql)?;
    let mut statements = Statements::default();
    let mut texts = statements.push(sql);
    texts.extend(statements.finish());
    let read = |text: &String| match Command::read(text) {
        Err(error) if error.state != SYNTAX => Ok(Command::Refused(error)),
        outcome => outcome,
    };
    match texts.len() {
        0 => Ok(vec![Command::Empty]),
        1..=MAX_COMMANDS => texts.iter().map(read).collect(),
        _ => Err(refusal!(OVER_LIMIT, "a message has more than {MAX_COMMANDS} statements")),
    }
}

impl Command {
    /// Whether it may run in a transaction that has failed.
    pub fn ends_failure(&self) -> bool {
        matches!(self, Self::End { .. } | Self::RollbackTo(_) | Self::Empty)
    }

    /// The query that its parameters are for.
    pub fn query(&self) -> Option<&str> {
        match self {
            Self::Query(query) | Self::Copy(query, _) | Self::Declare { query, .. } => Some(query),
            _ => None,
        }
    }

    /// Roughly.
    pub fn memory_bytes(&self) -> usize {
        let name = |name: &Option<String>| size_of_val(name) + name.as_ref().map_or(0, String::len);
        match self {
            Self::Query(text) | Self::Fetch { name: text, .. } => text.len(),
            Self::Savepoint(text) | Self::Release(text) | Self::RollbackTo(text) => text.len(),
            Self::Copy(query, format) => query.len() + format.null.len(),
            Self::Declare { name, query, .. } | Self::Prepare { name, query, .. } => {
                name.len() + query.len()
            }
            Self::Close(it) | Self::Deallocate(it) | Self::Show(it) | Self::Reset(it) => name(it),
            Self::Execute { name: own, values } => {
                own.len() + values.iter().map(name).sum::<usize>()
            }
            Self::Set { name: own, value, .. } => own.len() + name(value),
            Self::Empty
            | Self::DiscardAll
            | Self::Begin
            | Self::End { .. }
            | Self::Done(_)
            | Self::Refused(_) => 0,
        }
    }

    fn read(sql: &str) -> Result<Self> {
        // Most are queries, and need not be cut into tokens twice.
        if sql.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("select")) {
            return Ok(Self::Query(sql.into()));
        }
        let tokens = &mut Tokens::of(sql)?;
        let verb = tokens.name().unwrap_or_default();
        let command = match verb.as_str() {
            "set" => set(tokens)?,
            "show" => Self::Show(unless_all(tokens, setting_name)?),
            "reset" => Self::Reset(unless_all(tokens, setting_name)?),
            "discard" => discard(tokens)?,
            "begin" | "start" => begin(tokens)?,
            "commit" | "end" => end(tokens, true)?,
            "rollback" | "abort" => end(tokens, false)?,
            "savepoint" => Self::Savepoint(tokens.name()?),
            "release" => Self::Release(savepoint(tokens)?),
            "declare" => declare(tokens)?,
            "fetch" | "move" => fetch(tokens, verb == "move")?,
            "close" => Self::Close(unless_all(tokens, Tokens::name)?),
            "prepare" => prepare(tokens)?,
            "execute" => execute(tokens)?,
            "deallocate" => {
                tokens.skip("prepare");
                Self::Deallocate(unless_all(tokens, Tokens::name)?)
            }
            "copy" => copy(tokens)?,
            "unlisten" if tokens.skip("*") || tokens.name().is_ok() => Self::Done("UNLISTEN"),
            "listen" => return Err(refusal!(NOT_SUPPORTED, "LISTEN is not supported")),
            _ if WRITES.split(' ').any(|it| it == verb) => return Err(write(&verb.to_uppercase())),
            _ => return Ok(Self::Query(sql.into())),
        };
        if tokens.is_over() { Ok(command) } else { Err(tokens.unexpected()) }
    }
}

fn write(verb: &str) -> SqlError {
    refusal!(
        READ_ONLY,
        "can't run {verb}: this port is read-only; change tables with the `quadrat` command, or over HTTP or gRPC"
    )
}

fn unless_all<'a>(
    tokens: &mut Tokens<'a>,
    name: fn(&mut Tokens<'a>) -> Result<String>,
) -> Result<Option<String>> {
    if tokens.skip("all") { Ok(None) } else { name(tokens).map(Some) }
}

fn setting_name(tokens: &mut Tokens) -> Result<String> {
    let phrases = [
        ("time zone", "timezone"),
        ("transaction isolation level", "transaction_isolation"),
        ("session authorization", "session_authorization"),
        ("names", "client_encoding"),
        ("schema", "search_path"),
    ];
    match phrases.into_iter().find(|(phrase, _)| tokens.skip(phrase)) {
        Some((_, name)) => Ok(name.into()),
        None => Ok(tokens.path()?.join(".")),
    }
}

fn set(tokens: &mut Tokens) -> Result<Command> {
    if tokens.skip("session characteristics as transaction") || tokens.skip("transaction") {
        return transaction_modes(tokens).map(|()| Command::Done("SET"));
    }
    let is_local = tokens.skip("local");
    let is_user = tokens.skip("session authorization");
    let name = if is_user {
        "session_authorization".into()
    } else {
        tokens.skip("session");
        setting_name(tokens)?
    };
    let is_assigned = tokens.skip("to") || tokens.skip("=");
    let is_default =
        tokens.skip("default") || name == "timezone" && !is_assigned && tokens.skip("local");
    let value = match is_default {
        true => None,
        false => Some(tokens.list(",", Tokens::value)?),
    };
    let spell =
        |it: &String| if name == "search_path" { identifiers::quoted(it) } else { it.clone() };
    let value = value.map(|items| Vec::from_iter(items.iter().map(spell)).join(", "));
    Ok(Command::Set { name, value, is_local })
}

fn discard(tokens: &mut Tokens) -> Result<Command> {
    Ok(match tokens.name()?.as_str() {
        "all" => Command::DiscardAll,
        "plans" => Command::Done("DISCARD PLANS"),
        "sequences" => Command::Done("DISCARD SEQUENCES"),
        "temp" | "temporary" => Command::Done("DISCARD TEMP"),
        _ => return Err(refusal!(SYNTAX, "DISCARD takes ALL, PLANS, SEQUENCES or TEMP")),
    })
}

fn begin(tokens: &mut Tokens) -> Result<Command> {
    _ = tokens.skip("work") || tokens.skip("transaction");
    transaction_modes(tokens).map(|()| Command::Begin)
}

fn transaction_modes(tokens: &mut Tokens) -> Result<()> {
    while !tokens.is_over() {
        if tokens.skip("isolation level") {
            let levels = ["read committed", "read uncommitted", "repeatable read", "serializable"];
            let level = levels.into_iter().find(|level| tokens.skip(level));
            crate::known_settings::isolation(level.ok_or_else(|| tokens.unexpected())?)
                .map_err(|cause| refusal!(NOT_SUPPORTED, "{cause}"))?;
        } else if !["read only", "read write", "deferrable", "not deferrable", ","]
            .iter()
            .any(|it| tokens.skip(it))
        {
            return Err(tokens.unexpected());
        }
    }
    Ok(())
}

fn end(tokens: &mut Tokens, commits: bool) -> Result<Command> {
    _ = tokens.skip("work") || tokens.skip("transaction");
    if !commits && tokens.skip("to") {
        return savepoint(tokens).map(Command::RollbackTo);
    }
    tokens.skip("and no chain");
    Ok(Command::End { commits, begins_again: tokens.skip("and chain") })
}

fn savepoint(tokens: &mut Tokens) -> Result<String> {
    tokens.skip("savepoint");
    tokens.name()
}

fn declare(tokens: &mut Tokens) -> Result<Command> {
    let (name, mut is_binary) = (tokens.name()?, false);
    while !tokens.skip("cursor") {
        if tokens.skip("binary") {
            is_binary = true;
        } else if tokens.skip("scroll") {
            return Err(refusal!(
                NOT_SUPPORTED,
                "SCROLL is not supported: a cursor only goes forward"
            ));
        } else if !["no scroll", "insensitive", "asensitive"].iter().any(|it| tokens.skip(it)) {
            return Err(tokens.unexpected());
        }
    }
    tokens.skip("without hold");
    let is_held = tokens.skip("with hold");
    tokens.expect("for")?;
    Ok(Command::Declare { name, query: tokens.text_until(&[]).into(), is_binary, is_held })
}

fn fetch(tokens: &mut Tokens, skips: bool) -> Result<Command> {
    let backwards = ["backward", "prior", "first", "last", "absolute", "relative", "-"];
    _ = tokens.skip("forward") || tokens.skip("next");
    if backwards.iter().any(|it| tokens.skip(it)) {
        return Err(refusal!(WRONG_STATE, "a cursor only goes forward; write FETCH 100 FROM name"));
    }
    let count = match tokens.peek() {
        Some(Token::Number(digits, _)) => {
            let count = digits.parse().map_err(|_| tokens.unexpected())?;
            tokens.value().map(|_| count)?
        }
        _ => {
            if tokens.skip("all") {
                usize::MAX
            } else {
                1
            }
        }
    };
    _ = tokens.skip("from") || tokens.skip("in");
    Ok(Command::Fetch { name: tokens.name()?, count, skips })
}

fn prepare(tokens: &mut Tokens) -> Result<Command> {
    let (name, mut types) = (tokens.name()?, Vec::new());
    while tokens.skip(if types.is_empty() { "(" } else { "," }) {
        if types.len() == MAX_LISTED_TYPES {
            return Err(refusal!(OVER_LIMIT, "PREPARE lists more than {MAX_LISTED_TYPES} types"));
        }
        let spelled = tokens.text_until(&[Token::Comma, Token::RParen]);
        let unknown = || refusal!(NO_OBJECT, "the type {} is not supported", shown(spelled));
        types.push(Some(Type::named(spelled).ok_or_else(unknown)?).filter(|it| !it.is_unknown()));
    }
    tokens.expect(if types.is_empty() { "as" } else { ") as" })?;
    Ok(Command::Prepare { name, types, query: tokens.text_until(&[]).into() })
}

fn execute(tokens: &mut Tokens) -> Result<Command> {
    let constant = |tokens: &mut Tokens| match tokens.peek() {
        Some(Token::Word(_)) => match tokens.name()?.as_str() {
            "null" => Ok(None),
            truth @ ("true" | "false") => Ok(Some(truth.into())),
            _ => Err(refusal!(NOT_SUPPORTED, "EXECUTE takes only constants")),
        },
        _ => tokens.value().map(Some),
    };
    let (name, mut values) = (tokens.name()?, Vec::new());
    if tokens.skip("(") {
        values = tokens.list(",", constant)?;
        tokens.expect(")")?;
    }
    Ok(Command::Execute { name, values })
}

fn copy(tokens: &mut Tokens) -> Result<Command> {
    let spell = |names: Vec<String>, between| {
        Vec::from_iter(names.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))))
            .join(between)
    };
    let query = if tokens.skip("(") {
        let query = tokens.text_until(&[Token::RParen]);
        tokens.expect(")").map(|()| query.into())?
    } else {
        let (table, mut columns) = (spell(tokens.path()?, "."), "*".into());
        if tokens.skip("(") {
            columns = spell(tokens.list(",", Tokens::name)?, ", ");
            tokens.expect(")")?;
        }
        format!("SELECT {columns} FROM {table}")
    };
    if tokens.skip("from") {
        return Err(write("COPY FROM"));
    } else if !tokens.skip("to stdout") {
        return Err(refusal!(
            NOT_SUPPORTED,
            "COPY goes only TO STDOUT; in psql, \\copy writes that to a file"
        ));
    }
    Ok(Command::Copy(query, CopyFormat::read(tokens)?))
}

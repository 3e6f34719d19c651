//! Named expressions. A table keeps them as SQL, and each use binds that text where it stands, so
//! a name means just what writing its expression there would. Only a window differs: it sees every row.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use quadrat_core::{Error, Result, invalid, same_name};

use super::bind::{Binder, ExprPlace};
use super::check_depth;
use super::operand::Operand;
use super::source::Source;
use crate::parse::{self, Syntax, excerpt};

const MAX_NAME_BYTES: usize = 128;
/// The longest chain of names that each use the next.
const MAX_NESTING: usize = 32;

pub struct Definitions<'a> {
    texts: &'a BTreeMap<String, String>,
    parsed: HashMap<&'a str, Rc<Syntax>>,
    /// The names being written out, outermost first.
    open: Vec<&'a str>,
}

impl<'a> Definitions<'a> {
    pub fn new(texts: &'a BTreeMap<String, String>) -> Self {
        Self { texts, parsed: HashMap::new(), open: Vec::new() }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.texts.keys().map(String::as_str)
    }

    pub fn innermost(&self) -> Option<&'a str> {
        self.open.last().copied()
    }

    pub fn is_expanding(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn syntax(&mut self, name: &'a str) -> Result<Rc<Syntax>> {
        if let Some(syntax) = self.parsed.get(name) {
            return Ok(syntax.clone());
        }
        let (syntax, parameters) = parse::expression(&self.texts[name])?;
        if parameters > 0 {
            return Err(invalid!(
                "a definition can't use a parameter; write the value in its place"
            ));
        }
        Ok(self.parsed.entry(name).or_insert(Rc::new(syntax)).clone())
    }
}

impl<'a> Binder<'a> {
    /// The name as it was defined.
    pub fn find_definition(&self, parts: &[String]) -> Option<&'a str> {
        let [name] = self.after_table(parts).unwrap_or(parts) else { return None };
        let exact = self.definitions.texts.get_key_value(name).map(|(name, _)| name.as_str());
        exact.or_else(|| self.definitions.names().find(|defined| same_name(defined, name)))
    }

    pub fn expand(&mut self, name: &'a str, place: ExprPlace) -> Result<Operand> {
        let open = &mut self.definitions.open;
        if let Some(first) = open.iter().position(|other| *other == name) {
            let cycle = open[first..].join("` uses `");
            return Err(invalid!("`{cycle}` uses `{name}`, which is a cycle"));
        } else if open.len() == MAX_NESTING {
            return Err(invalid!("named expressions are nested more than {MAX_NESTING} deep"));
        }
        open.push(name);
        let syntax = self.definitions.syntax(name);
        let bound = syntax.and_then(|syntax| self.bind(&syntax, place));
        self.definitions.open.pop();
        // Only the outermost name is one that the caller wrote.
        if self.definitions.is_expanding() { bound } else { bound.map_err(within(name)) }
    }

    /// The names that no query could use, each with the reason.
    pub fn broken_definitions(&mut self) -> BTreeMap<String, Error> {
        let (names, table) = (self.definitions.names(), self.source.clone());
        names
            .filter_map(|name| Some((name.into(), self.check_definition(name, &table).err()?)))
            .collect()
    }

    fn check_definition(&mut self, name: &'a str, table: &Source) -> Result<()> {
        self.source = table.clone();
        self.properties.clear();
        self.requests.clear();
        self.rankings.clear();
        self.ranking_requests.clear();
        self.check_name(name).map_err(within(name))?;
        let operand = self.expand(name, ExprPlace::of_groups("a definition"))?;
        operand.settled().and_then(|expr| check_depth(&expr)).map_err(within(name))
    }

    fn check_name(&self, name: &str) -> Result<()> {
        let is_word = name.len() <= MAX_NAME_BYTES
            && parse::expression(name)
                .is_ok_and(|(read, _)| read == Syntax::Name(vec![name.into()]));
        let mut others = self.definitions.names().filter(|other| *other != name);
        if !is_word {
            Err(invalid!(
                "a name is one word of up to {MAX_NAME_BYTES} bytes (letters, digits and `_`) that \
                 doesn't start with a digit or mean something else in SQL"
            ))
        } else if self.source.schema.position(name).is_some() {
            Err(invalid!("{} has a column of that name; choose another", self.source.title))
        } else if let Some(other) = others.find(|other| same_name(other, name)) {
            Err(invalid!("`{other}` is the same name, since letter case doesn't count"))
        } else {
            Ok(())
        }
    }
}

fn within(name: &str) -> impl FnOnce(Error) -> Error {
    move |error| error.context(format_args!("the definition of `{}`", excerpt(name)))
}

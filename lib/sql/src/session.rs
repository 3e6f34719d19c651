//! Settings that a connection keeps, for a protocol that has no place for a cell's mark. There a
//! query is exact unless it, or its connection, asks for something else.

use std::collections::BTreeMap;

use quadrat_core::Result;

use crate::parse::{Statement, Syntax};
use crate::settings::{Limits, Settings};

/// Each says how exact to be.
const ACCURACY: [&str; 5] = ["exact", "sample", "mode", "max_error", "unique_limit"];
/// Of the settings in one of these, a query can have only one.
const RIVALS: [&[&str]; 2] = [&["exact", "sample", "mode"], &["max_error", "unique_limit"]];

/// Names, in lower case, and values as `SETTINGS` takes them.
#[derive(Clone, Debug, Default)]
pub struct SessionSettings(pub BTreeMap<&'static str, String>);

impl SessionSettings {
    /// Gives a statement each setting that none of its own overrules.
    pub fn apply(&self, statement: &mut Statement) {
        let has = |name: &&str| statement.settings.iter().any(|it| it.0.eq_ignore_ascii_case(name));
        let is_overruled = |name: &&str| {
            has(name)
                || *name == "exact" && ACCURACY.iter().any(has)
                || RIVALS.iter().any(|rivals| rivals.contains(name) && rivals.iter().any(has))
        };
        let is_exact = !ACCURACY.iter().any(|name| has(name) || self.0.contains_key(name));
        let kept = self.0.iter().filter(|(name, _)| !is_overruled(name));
        let kept = kept.map(|(name, text)| (*name, text.as_str()));
        let added = kept.chain(is_exact.then_some(("exact", "true")));
        let added = Vec::from_iter(added.map(|(name, text)| (name.into(), Syntax::text(text))));
        statement.settings.extend(added);
        statement.has_exact_quantiles = true;
    }

    /// What a query without settings of its own runs under.
    pub fn settings(&self, limits: Limits) -> Result<Settings> {
        let mut statement = Statement::default();
        self.apply(&mut statement);
        Settings::of(&statement, &[], limits)
    }

    pub fn shown(&self, name: &str, limits: Limits) -> Result<String> {
        match self.0.get(name) {
            Some(text) => Ok(text.clone()),
            None => Ok(self.settings(limits)?.text(name)),
        }
    }
}

#[cfg(test)]
#[test]
fn a_query_is_exact_unless_it_or_its_session_says_how_exact_to_be() {
    let all = quadrat_sketch::HASH_CODES;
    for (session, own, expected) in [
        (&[][..], "", (true, false, all)),
        (&[], "SETTINGS fill_gaps = true", (true, false, all)),
        (&[], "SETTINGS UNIQUE_LIMIT = 99", (false, false, all)),
        (&[("exact", "false")], "", (false, false, all)),
        (&[("exact", "true")], "SETTINGS max_error = 0.1", (false, false, all)),
        (&[("sample", "0.5")], "", (false, false, all / 2)),
        (&[("sample", "0.5")], "SETTINGS exact = true", (true, false, all)),
        (
            &[("mode", "fast"), ("unique_limit", "9")],
            "SETTINGS max_error = 0.1",
            (false, true, all),
        ),
    ] {
        let mut statement = crate::parse::statement(&format!("SELECT 1 {own}")).unwrap();
        let session = session.iter().map(|(name, text)| (*name, text.to_string()));
        SessionSettings(session.collect()).apply(&mut statement);
        let found = Settings::of(&statement, &[], Limits::default()).unwrap();
        assert_eq!((found.exact, found.fast, found.hash_codes), expected, "{own}");
        assert_eq!(found.exact_quantiles, found.exact);
    }
}

//! The commits that a server has lately made, read or been told of.
//!
//! Servers pass these on to each other, so that none has to ask the store about idle tables. No
//! answer depends on them: a query always looks for commits itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Store;
use crate::objects::Folder;

/// Several rounds of health checks, which carry the news.
const NEW_FOR: Duration = Duration::from_secs(3);
/// Until then, the same version is not news again when another server tells it back.
const KNOWN_FOR: Duration = Duration::from_secs(60);
const MAX_TABLES: usize = 10_000;

/// By table name in lower case: its latest known version, and since when that is known.
#[derive(Default)]
pub struct News(Mutex<HashMap<String, (u64, Instant)>>);

impl News {
    pub fn note(&self, name: &str, version: u64) {
        let mut all = self.0.lock();
        match all.get(name).map(|(known, _)| *known) {
            Some(known) if known >= version => {}
            None if all.len() >= MAX_TABLES => {}
            _ => _ = all.insert(name.to_owned(), (version, Instant::now())),
        }
    }

    fn within(&self, span: Duration) -> HashMap<String, u64> {
        let mut all = self.0.lock();
        all.retain(|_, (_, since)| since.elapsed() < KNOWN_FOR);
        let recent = all.iter().filter(|(_, (_, since))| since.elapsed() < span);
        recent.map(|(name, (version, _))| (name.clone(), *version)).collect()
    }
}

impl Store {
    /// The version of each table that has had a commit in the last few seconds.
    pub fn news(&self) -> HashMap<String, u64> {
        self.news.within(NEW_FOR)
    }

    /// Takes another server's [`Self::news`], or its [`Self::versions_known`].
    pub fn hear(&self, news: &HashMap<String, u64>) {
        for (name, version) in news {
            let Ok(folder) = Folder::of(name) else { continue };
            let head = self.logs.get(&folder).and_then(|log| log.cached(u64::MAX));
            if head.is_none_or(|head| head.version < *version) {
                self.news.note(folder.name(), *version);
            }
        }
    }

    /// The latest version that has been read or heard of, by table name in lower case.
    pub fn versions_known(&self) -> HashMap<String, u64> {
        let mut versions = self.news.within(KNOWN_FOR);
        for log in self.logs.iter() {
            let known = versions.entry(log.key().name().to_owned()).or_default();
            *known = log.cached(u64::MAX).map_or(0, |head| head.version).max(*known);
        }
        versions
    }
}

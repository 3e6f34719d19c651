//! The dashboard's boards. Saving one creates its next version if that is absent, so of two people who
//! change the same version, one is told so. The store doesn't read what a board holds.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use object_store::path::Path;
use quadrat_core::{Error, Result, invalid, shown};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Store;
use crate::format::{seal, unseal};
use crate::log::CONCURRENT_READS;
use crate::objects::{numbered, version_of};

const BOARDS: &str = "boards";
const MAX_BOARDS: usize = 1000;
const MAX_ID_BYTES: usize = 100;
const MAX_NAME_CHARS: usize = 200;
const MAX_CONTENTS_BYTES: usize = 1 << 20;
/// A deleted version could be created again by a slow writer, who would think that it had saved.
const KEPT_VERSIONS: u64 = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    pub version: u64,
    /// Tells a writer whether the version is its own.
    uuid: Uuid,
    pub name: String,
    /// `None` once it is deleted.
    pub contents: Option<String>,
}

fn folder_of(id: &str) -> Result<Path> {
    let is_plain = id.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    match is_plain && (1..=MAX_ID_BYTES).contains(&id.len()) {
        true => Ok(Path::from(BOARDS).join(id)),
        false => Err(invalid!(
            "{} is not a board's id, which is up to {MAX_ID_BYTES} of a-z, 0-9 and -",
            shown(id)
        )),
    }
}

impl Store {
    /// Each board's id and its latest version's place, deleted or not.
    pub(crate) async fn board_paths(&self) -> Result<BTreeMap<String, Path>> {
        let mut paths = Vec::from_iter(
            self.objects.list(&BOARDS.into()).await?.into_iter().map(|it| it.location),
        );
        paths.sort();
        let with_id = |path: Path| {
            let id = path.parts().nth(1)?.as_ref().to_owned();
            (path == numbered(folder_of(&id).ok()?, version_of(&path)?)).then_some((id, path))
        };
        Ok(paths.into_iter().filter_map(with_id).collect())
    }

    pub(crate) async fn board_at(&self, path: &Path) -> Result<Option<Board>> {
        self.objects
            .read(path)
            .await?
            .map(|bytes| unseal(&bytes, &self.objects.place(path)))
            .transpose()
    }

    /// Each board's id and name, and a warning for each that is damaged.
    pub async fn boards(&self) -> Result<(Vec<(String, String)>, Vec<String>)> {
        let read = |(id, path): (String, Path)| async move {
            let board = self.board_at(&path).await;
            (id, board.map(|it| it.filter(|it| it.contents.is_some()).map(|it| it.name)))
        };
        let mut all = stream::iter(self.board_paths().await?).map(read).buffered(CONCURRENT_READS);
        let (mut boards, mut warnings) = (Vec::new(), Vec::new());
        while let Some((id, name)) = all.next().await {
            match name {
                Ok(name) => boards.extend(name.map(|name| (id, name))),
                Err(error @ (Error::Damaged(_) | Error::Conflict(_))) => {
                    warnings.push(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        Ok((boards, warnings))
    }

    async fn latest_board(&self, folder: &Path) -> Result<Option<Board>> {
        loop {
            let Some(&version) = self.objects.versions(folder.clone(), 0).await?.last() else {
                return Ok(None);
            };
            // Otherwise a later version has just taken its place.
            if let Some(board) = self.board_at(&numbered(folder.clone(), version)).await? {
                return Ok(Some(board));
            }
        }
    }

    pub async fn board(&self, id: &str) -> Result<Board> {
        let board = self.latest_board(&folder_of(id)?).await?.filter(|it| it.contents.is_some());
        board.ok_or_else(|| {
            Error::NotFound(format!("no board {}; it may have been deleted", shown(id)))
        })
    }

    /// Replaces the version `seen`, which is 0 for a new board, and gives the new version. Without
    /// contents, it deletes the board.
    pub async fn save_board(
        &self,
        id: &str,
        seen: u64,
        name: String,
        contents: Option<String>,
    ) -> Result<u64> {
        if name.chars().count() > MAX_NAME_CHARS
            || contents.as_ref().is_some_and(|it| it.len() > MAX_CONTENTS_BYTES)
        {
            return Err(invalid!(
                "a board's name has at most {MAX_NAME_CHARS} characters, and its contents 1 MiB"
            ));
        }
        let folder = folder_of(id)?;
        let overtaken = || {
            Error::Conflict(format!(
                "someone else has changed the board {} since version {seen}; read it again",
                shown(id)
            ))
        };
        let latest = self.latest_board(&folder).await?;
        if latest.as_ref().filter(|it| it.contents.is_some()).map_or(0, |it| it.version) != seen {
            return Err(overtaken());
        } else if seen == 0 && contents.is_none() {
            return self.board(id).await.and(Err(overtaken()));
        } else if seen == 0 && self.boards().await?.0.len() >= MAX_BOARDS {
            return Err(invalid!("a store holds at most {MAX_BOARDS} boards; delete one"));
        }
        let version = latest.map_or(0, |it| it.version) + 1;
        let name = if contents.is_some() { name } else { String::new() };
        let (board, path) = (
            Board { version, uuid: Uuid::new_v4(), name, contents },
            numbered(folder.clone(), version),
        );
        if let Err(error) = self.objects.create(&path, seal(&board, &[])?.into()).await {
            // A put can succeed although its reply is lost.
            match self.board_at(&path).await? {
                Some(found) if found == board => {}
                Some(_) => return Err(overtaken()),
                None => return Err(error),
            }
        }
        let versions = self.objects.versions(folder.clone(), 0).await?;
        if versions.last().is_some_and(|last| *last >= version + KEPT_VERSIONS) {
            return Err(overtaken());
        }
        let kept = if board.contents.is_some() { KEPT_VERSIONS } else { 1 };
        for old in versions.into_iter().filter(|old| old + kept <= version) {
            self.objects.discard(&numbered(folder.clone(), old)).await;
        }
        Ok(version)
    }
}

//! A segment, mapped into memory. The system pages it in and out, so a table can exceed memory.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytemuck::Pod;
use memmap2::Mmap;
use quadrat_core::{Error, Result, same_name};
use quadrat_sketch::statistics::Summary;

use super::column::{Cells, Codes, Column, Dictionary, Plain};
use super::layout::{self, Encoding, Extent, SegmentLayout};
use super::order::RowOrder;

pub struct Segment {
    bytes: Mmap,
    layout: SegmentLayout,
    /// Its path, and the stamp that the file had when it was mapped.
    origin: Option<(PathBuf, FileStamp)>,
}

/// A file's size and time, which any write changes.
type FileStamp = (u64, Option<SystemTime>);

impl Segment {
    /// Maps a segment that this process has just written.
    pub fn map(file: &File, path: &Path) -> io::Result<Self> {
        let origin = Some((path.to_owned(), stamp(&file.metadata()?)));
        let bytes = mapped(file)?;
        Ok(Self { layout: SegmentLayout::read(&bytes)?, bytes, origin })
    }

    /// Maps the arrays that a build has written so far.
    pub fn unfinished(file: &File, layout: SegmentLayout) -> io::Result<Self> {
        Ok(Self { bytes: mapped(file)?, layout, origin: None })
    }

    /// Maps a segment that was found in the cache, and checks every byte of it.
    pub fn verify(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let checked = Self::map(&file, path)?;
        layout::verify(&checked.bytes)?;
        // Afresh, so that only the pages that queries read count towards the server's size.
        Ok(Self { bytes: mapped(&file)?, ..checked })
    }

    /// Whether something has written to its file, which shows through the mapping. Deleting the
    /// file leaves the mapping sound.
    pub fn is_tampered(&self) -> bool {
        let Some((path, sound)) = &self.origin else { return false };
        fs::metadata(path).is_ok_and(|now| stamp(&now) != *sound)
    }

    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// `None` if the column is NULL in every row.
    pub fn column(&self, name: &str) -> Option<Column<'_>> {
        let column = self.layout.columns.iter().find(|column| same_name(&column.name, name))?;
        let data_type = column.data_type;
        Some(match &column.encoding {
            Encoding::Dictionary { codes, hashes, words, text, has_nulls, collisions } => {
                Column::Dictionary(Dictionary {
                    data_type,
                    codes: self.codes(codes),
                    hashes: self.array(hashes),
                    words: self.array(words),
                    text: self.array(text),
                    has_nulls: *has_nulls,
                    collisions: *collisions,
                })
            }
            Encoding::Plain { words, nulls, cells } => Column::Plain(Plain {
                data_type,
                words: self.array(words),
                nulls: self.array(nulls),
                cells: cells.as_ref().map(|cells| Cells {
                    codes: self.codes(&cells.codes),
                    occupied: self.array(&cells.occupied),
                    start: cells.start,
                    width: cells.width,
                }),
            }),
        })
    }

    /// `None` if the column is NULL in every row.
    pub fn summary(&self, name: &str) -> Result<Option<Summary>> {
        let column = self.layout.columns.iter().find(|column| same_name(&column.name, name));
        let summary = column.map(|column| Summary::from_bytes(self.array(&column.statistics)));
        let unreadable = || Error::Internal(format!("the statistics of `{name}` can't be read"));
        summary.map(|summary| summary.ok_or_else(unreadable)).transpose()
    }

    pub fn order(&self, actor: &str) -> RowOrder<'_> {
        let actors = match self.column(actor) {
            Some(Column::Dictionary(actors)) => Some(actors),
            _ => None,
        };
        RowOrder { actors, actorless: self.array(&self.layout.actorless), rows: self.rows() }
    }

    fn codes(&self, extent: &Extent) -> Codes<'_> {
        match extent.len() / self.rows() {
            1 => Codes::U8(self.array(extent)),
            2 => Codes::U16(self.array(extent)),
            _ => Codes::U32(self.array(extent)),
        }
    }

    fn array<T: Pod>(&self, extent: &Extent) -> &[T] {
        bytemuck::cast_slice(&self.bytes[extent.clone()])
    }
}

fn stamp(file: &Metadata) -> FileStamp {
    (file.len(), file.modified().ok())
}

fn mapped(file: &File) -> io::Result<Mmap> {
    // SAFETY: segments appear by rename and go by unlink, and a build only ever appends.
    #[allow(unsafe_code)]
    unsafe {
        Mmap::map(file)
    }
}

//! A segment, mapped into memory. The system pages it in and out, so a table can exceed memory.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytemuck::Pod;
use quadrat_core::{Error, Result, same_name};
use quadrat_sketch::statistics::Summary;

use super::codes::Codes;
use super::column::{Column, Dictionary, Plain};
use super::layout::{self, CodesLayout, Encoding, Extent, RowIndexLayout, SegmentLayout};
use super::lists::{CHUNK_ROWS, RowIndex, RowLists};
use super::mapping::Mapping;
use super::order::RowOrder;
use super::sparse::SparseCodes;
use super::times::Times;

pub struct Segment {
    bytes: Mapping,
    layout: SegmentLayout,
    /// Its path, and the stamp that the file had when it was mapped.
    origin: (PathBuf, FileStamp),
}

/// A file's size and time, which any write changes.
type FileStamp = (u64, Option<SystemTime>);

impl Segment {
    /// Maps a segment that this process has just written.
    pub fn map(file: &File, path: &Path) -> io::Result<Self> {
        let origin = (path.to_owned(), stamp(&file.metadata()?));
        let bytes = Mapping::of(file)?;
        Ok(Self { layout: SegmentLayout::read(&bytes)?, bytes, origin })
    }

    /// Maps a segment that was found in the cache, and checks every byte of it.
    pub fn verify(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let checked = Self::map(&file, path)?;
        layout::verify(&checked.bytes)?;
        // Afresh, so that only the pages that queries read count towards the server's size.
        Ok(Self { bytes: Mapping::of(&file)?, ..checked })
    }

    /// Whether something has written to its file, which shows through the mapping, or a page of it
    /// could not be read. Deleting the file leaves the mapping sound.
    pub fn is_tampered(&self) -> bool {
        let (path, sound) = &self.origin;
        self.bytes.has_holes() || fs::metadata(path).is_ok_and(|now| stamp(&now) != *sound)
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
            Encoding::Dictionary {
                codes,
                hashes,
                words,
                text,
                has_nulls,
                collisions,
                common,
                index,
            } => Column::Dictionary(Dictionary {
                data_type,
                codes: self.codes(codes),
                hashes: self.array(hashes),
                words: self.array(words),
                text: self.array(text),
                has_nulls: *has_nulls,
                collisions: *collisions,
                common: self.array(common),
                index: index.as_ref().map(|index| self.row_index(index)),
            }),
            Encoding::Plain { words, nulls } => Column::Plain(Plain {
                data_type,
                words: self.array(words),
                nulls: self.array(nulls),
            }),
            Encoding::Times { codes, starts, width, offsets, has_nulls, index } => {
                Column::Times(Times {
                    data_type,
                    codes: self.codes(codes),
                    starts: self.array(starts),
                    width: *width,
                    offsets: offsets.as_ref().map(|(offsets, step)| (self.codes(offsets), *step)),
                    has_nulls: *has_nulls,
                    index: index.as_ref().map(|index| self.row_index(index)),
                })
            }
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

    fn row_index(&self, layout: &RowIndexLayout) -> RowIndex<'_> {
        let (rows, starts) = (self.array(&layout.rows), self.array(&layout.starts));
        let lists = RowLists { rows, starts, chunks: self.rows().div_ceil(CHUNK_ROWS) };
        RowIndex { lists, first_codes: self.array(&layout.first_codes) }
    }

    fn codes(&self, layout: &CodesLayout) -> Codes<'_> {
        match layout {
            CodesLayout::U8(extent) => Codes::U8(self.array(extent)),
            CodesLayout::U16(extent) => Codes::U16(self.array(extent)),
            CodesLayout::U32(extent) => Codes::U32(self.array(extent)),
            CodesLayout::Rising(extent) => Codes::Rising(self.array(extent)),
            CodesLayout::Sparse { entries, starts, null_code } => Codes::Sparse(SparseCodes {
                entries: self.array(entries),
                starts: self.array(starts),
                null_code: *null_code,
            }),
        }
    }

    fn array<T: Pod>(&self, extent: &Extent) -> &[T] {
        bytemuck::cast_slice(&self.bytes[extent.clone()])
    }
}

fn stamp(file: &Metadata) -> FileStamp {
    (file.len(), file.modified().ok())
}

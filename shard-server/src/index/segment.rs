//! A segment, mapped into memory. The system pages it in and out, so a table can exceed memory.

use std::fs::File;
use std::io;
use std::path::Path;

use bytemuck::Pod;
use memmap2::Mmap;
use quadrat_core::same_name;

use super::column::{Cells, Codes, Column, Dictionary, Plain};
use super::layout::{self, Encoding, Extent, Layout};
use super::order::Order;

pub struct Segment {
    bytes: Mmap,
    layout: Layout,
}

impl Segment {
    /// Maps a segment that this process has just written.
    pub fn map(file: &File) -> io::Result<Self> {
        let bytes = mapped(file)?;
        Ok(Self { layout: Layout::read(&bytes)?, bytes })
    }

    /// Maps the arrays that a build has written so far.
    pub(super) fn unfinished(file: &File, layout: Layout) -> io::Result<Self> {
        Ok(Self { bytes: mapped(file)?, layout })
    }

    /// Maps a segment that was found in the cache, and checks every byte of it.
    pub fn verify(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        layout::verify(&Self::map(&file)?.bytes)?;
        // Afresh, so that only the pages that queries read count towards the server's size.
        Self::map(&file)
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
            Encoding::Dictionary(layout) => Column::Dictionary(Dictionary {
                data_type,
                codes: self.codes(&layout.codes),
                hashes: self.array(&layout.hashes),
                words: self.array(&layout.words),
                text: self.array(&layout.text),
                has_nulls: layout.has_nulls,
                collisions: layout.collisions,
            }),
            Encoding::Plain(layout) => Column::Plain(Plain {
                data_type,
                words: self.array(&layout.words),
                nulls: self.array(&layout.nulls),
                cells: layout.cells.as_ref().map(|cells| Cells {
                    codes: self.codes(&cells.codes),
                    occupied: self.array(&cells.occupied),
                    start: cells.start,
                    width: cells.width,
                }),
            }),
        })
    }

    /// `None` if the column is NULL in every row.
    pub(super) fn statistics(&self, name: &str) -> Option<&[u8]> {
        let column = self.layout.columns.iter().find(|column| same_name(&column.name, name))?;
        Some(self.array(&column.statistics))
    }

    pub fn order(&self, actor: &str) -> Order<'_> {
        let actors = match self.column(actor) {
            Some(Column::Dictionary(actors)) => Some(actors),
            _ => None,
        };
        Order { actors, actorless: self.array(&self.layout.actorless), rows: self.rows() }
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

fn mapped(file: &File) -> io::Result<Mmap> {
    // SAFETY: segments appear by rename and go by unlink, and a build only ever appends.
    #[allow(unsafe_code)]
    unsafe {
        Mmap::map(file)
    }
}

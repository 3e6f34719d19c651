//! Results as messages. Rows are spelled out as the client takes them, a buffer at a time.

use bytes::{Bytes, BytesMut};
use pgwire::messages::copy::{CopyData, CopyDone, CopyOutResponse};
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};
use quadrat_postgres::copy::CopyFormat;
use quadrat_postgres::{Field, Result, binary, text};

use super::commands::Outcome;
use super::portals::{Formats, Rows};
use super::session::{Session, cancelled};
use super::wire::without_zeros;

impl Session {
    pub fn send_fields(&mut self, fields: &[Field], formats: &Formats) -> Result<()> {
        // A column is said to come from no table, so that no driver asks for that table's keys.
        let describe = |(Field { name, of }, is_binary): (&Field, bool)| {
            FieldDescription::new(
                without_zeros(name),
                0,
                0,
                of.oid(),
                of.length(),
                -1,
                is_binary.into(),
            )
        };
        self.wire.send(RowDescription::new(
            fields.iter().zip(formats.each(fields.len())?).map(describe).collect(),
        ))
    }

    /// Gives how many it sent.
    pub async fn send_rows(
        &mut self,
        rows: &mut Rows,
        formats: &Formats,
        most: usize,
    ) -> Result<usize> {
        let are_binary = formats.each(rows.fields.len())?;
        let (mut sent, mut cells, mut cell) = (0, Vec::new(), String::new());
        while let Some(row) = rows.rest.next_if(|_| sent < most) {
            cells.clear();
            for ((datum, field), is_binary) in row.iter().zip(&rows.fields).zip(&are_binary) {
                if *is_binary {
                    binary::write(datum, field.of.base, &mut cells);
                } else {
                    cell.clear();
                    text::write(datum, &rows.zone, &mut cell);
                    binary::with_length(datum.is_null(), &mut cells, |out| {
                        out.extend(cell.as_bytes())
                    });
                }
            }
            self.wire.send(DataRow::new(BytesMut::from(&cells[..]), row.len() as i16))?;
            sent += 1;
            self.send_if_full().await?;
        }
        Ok(sent)
    }

    pub async fn send_if_full(&mut self) -> Result<()> {
        if !self.wire.is_full() {
            return Ok(());
        }
        self.wire.flush().await?;
        // A fast reader never makes a write wait.
        tokio::task::yield_now().await;
        if self.key.token().is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    pub fn send_count(&mut self, verb: &str, rows: usize) -> Result<()> {
        self.wire.send(CommandComplete::new(if verb == "SHOW" {
            verb.into()
        } else {
            format!("{verb} {rows}")
        }))
    }

    /// For any but plain rows, which each protocol sends in its own way.
    pub async fn send_outcome(&mut self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Done(words) => self.wire.send(CommandComplete::new(words)),
            Outcome::Copy(rows, format) => self.send_copy(rows, &format).await,
            Outcome::Empty | Outcome::Rows(..) => self.wire.send(EmptyQueryResponse::new()),
        }
    }

    async fn send_copy(&mut self, mut rows: Rows, format: &CopyFormat) -> Result<()> {
        let (code, width) = (i8::from(format.is_binary()), rows.fields.len());
        self.wire.send(CopyOutResponse::new(code, width as i16, vec![code.into(); width]))?;
        let (mut sent, mut data) = (0, Vec::new());
        format.head(&rows.fields, &mut data);
        // Clients expect a row in each message, and the binary head in the same one as the first.
        if !format.is_binary() {
            self.send_data(&mut data)?;
        }
        for row in rows.rest.by_ref() {
            format.row(&row, &rows.fields, &rows.zone, &mut data);
            self.send_data(&mut data)?;
            sent += 1;
            self.send_if_full().await?;
        }
        data.extend(format.tail());
        self.send_data(&mut data)?;
        self.wire.send(CopyDone::new())?;
        self.send_count("COPY", sent)
    }

    fn send_data(&mut self, data: &mut Vec<u8>) -> Result<()> {
        if !data.is_empty() {
            self.wire.send(CopyData::new(Bytes::copy_from_slice(data)))?;
        }
        data.clear();
        Ok(())
    }
}

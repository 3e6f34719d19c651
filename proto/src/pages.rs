//! A query's result as pages of the public API, and its parameters the other way.

use prost::Message;
use quadrat_core::result::{Accuracy, Cell, QueryResult};
use quadrat_core::time::{Zone, format_date, parse_date};
use quadrat_core::{Column, DataType, Result, Value, invalid};

use crate::v1::{self, value::Kind};

/// Well under the 4 MiB that a stock client accepts.
const PAGE_BYTES: usize = 1 << 20;
/// The most that a row's tag and length add to a page.
const ROW_FRAMING_BYTES: usize = 6;

/// Converts the rows a page at a time, as the pages are taken.
pub fn pages(result: QueryResult) -> Result<impl Iterator<Item = v1::QueryResponse> + Send> {
    let QueryResult { columns, rows, time_zone, complete, warnings, stats } = result;
    let zone = Zone::named(&time_zone)?;
    let mut columns: Vec<_> = columns.iter().map(v1::Column::from).collect();
    let stats = Some(v1::QueryStats {
        version: stats.version,
        elapsed_ms: stats.elapsed_ms,
        rows_scanned: stats.rows_scanned,
        shards: stats.shards,
        hashes_received: stats.hashes_received,
        sample: stats.sample,
    });
    let mut summary = Some(v1::ResultSummary { complete, warnings, stats });
    let to_row = move |cells: Vec<Cell>| {
        let row = v1::Row { values: cells.into_iter().map(|cell| to_value(cell, &zone)).collect() };
        (row.encoded_len() + ROW_FRAMING_BYTES, row)
    };
    let mut rows = rows.into_iter().map(to_row).peekable();

    Ok(std::iter::from_fn(move || {
        summary.as_ref()?;
        let columns = std::mem::take(&mut columns);
        let mut page = v1::QueryResponse { columns, ..Default::default() };
        let mut page_bytes = page.encoded_len();
        while let Some((row_bytes, row)) =
            rows.next_if(|(row_bytes, _)| page_bytes == 0 || page_bytes + row_bytes <= PAGE_BYTES)
        {
            page_bytes += row_bytes;
            page.rows.push(row);
        }
        page.summary = summary.take_if(|_| rows.peek().is_none());
        Some(page)
    }))
}

pub fn to_value(cell: Cell, zone: &Zone) -> v1::Value {
    use v1::accuracy::Kind::{Estimate, LowerBound, Unknown, UpperBound};
    let inexact =
        |kind: v1::accuracy::Kind, low, high| v1::Accuracy { kind: kind.into(), low, high };
    v1::Value {
        kind: match cell.value {
            Value::Null => None,
            Value::Integer(number) => Some(Kind::Integer(number)),
            Value::Float(number) => Some(Kind::Float(number)),
            Value::Text(text) => Some(Kind::Text(text)),
            Value::Boolean(truth) => Some(Kind::Boolean(truth)),
            Value::Date(days) => Some(Kind::Date(format_date(days))),
            Value::Timestamp(micros) => Some(Kind::Timestamp(zone.format(micros))),
        },
        accuracy: match cell.accuracy {
            Accuracy::Exact => None,
            Accuracy::Estimate { low, high } => Some(inexact(Estimate, Some(low), Some(high))),
            Accuracy::LowerBound => Some(inexact(LowerBound, None, None)),
            Accuracy::UpperBound => Some(inexact(UpperBound, None, None)),
            Accuracy::Unknown => Some(inexact(Unknown, None, None)),
        },
    }
}

/// The values of a request's `$1`, `$2` and so on.
pub fn parameters(params: Vec<v1::Value>) -> Result<Vec<Value>> {
    let numbered = params.into_iter().zip(1..);
    numbered
        .map(|(value, n)| {
            parameter(value).map_err(|error| error.context(format!("parameter ${n}")))
        })
        .collect()
}

fn parameter(value: v1::Value) -> Result<Value> {
    if value.accuracy.is_some() {
        return Err(invalid!("a parameter is exact; leave out `accuracy`"));
    }
    Ok(match value.kind {
        None => Value::Null,
        Some(Kind::Integer(number)) => Value::Integer(number),
        Some(Kind::Float(number)) => Value::Float(number),
        Some(Kind::Text(text)) => Value::Text(text),
        Some(Kind::Boolean(truth)) => Value::Boolean(truth),
        Some(Kind::Date(text)) => Value::Date(parse_date(&text)?),
        Some(Kind::Timestamp(text)) => Value::Timestamp(Zone::utc().parse(&text)?),
    })
}

impl From<Kind> for v1::Value {
    fn from(kind: Kind) -> Self {
        Self { kind: Some(kind), accuracy: None }
    }
}

impl From<&Column> for v1::Column {
    fn from(column: &Column) -> Self {
        Self { name: column.name.clone(), r#type: wire_type(column.data_type).into() }
    }
}

impl v1::Column {
    /// `None` for a type of a later release.
    pub fn data_type(&self) -> Option<DataType> {
        DataType::ALL.into_iter().find(|ours| wire_type(*ours) == self.r#type())
    }

    /// The type's name, as SQL and JSON spell it.
    pub fn type_name(&self) -> &'static str {
        self.data_type().map_or("unknown", DataType::name)
    }
}

fn wire_type(data_type: DataType) -> v1::DataType {
    match data_type {
        DataType::Integer => v1::DataType::Integer,
        DataType::Float => v1::DataType::Float,
        DataType::Text => v1::DataType::Text,
        DataType::Boolean => v1::DataType::Boolean,
        DataType::Date => v1::DataType::Date,
        DataType::Timestamp => v1::DataType::Timestamp,
    }
}

#[cfg(test)]
mod tests {
    use quadrat_core::result::Stats;

    use super::*;

    fn pages_of(texts: &[String]) -> Vec<v1::QueryResponse> {
        let cell =
            |text: &String| Cell { value: Value::Text(text.clone()), accuracy: Accuracy::Exact };
        let result = QueryResult {
            columns: vec![Column { name: "v".into(), data_type: DataType::Text }],
            rows: texts.iter().map(|text| vec![cell(text)]).collect(),
            time_zone: "UTC".into(),
            complete: true,
            warnings: Vec::new(),
            stats: Stats::default(),
        };
        pages(result).unwrap().collect()
    }

    #[test]
    fn an_empty_result_is_one_page_with_columns_and_summary() {
        let pages = pages_of(&[]);
        assert_eq!((pages.len(), pages[0].columns.len()), (1, 1));
        assert!(pages[0].summary.is_some());
    }

    #[test]
    fn pages_are_cut_by_bytes_and_keep_every_row_in_order() {
        let sizes = [3_500_000, 10, 900_000, 3_500_000].into_iter().chain(vec![100; 50_000]);
        let texts: Vec<_> =
            sizes.enumerate().map(|(i, n)| format!("{i}{}", "x".repeat(n))).collect();
        let pages = pages_of(&texts);
        for (at, page) in pages.iter().enumerate() {
            assert!(page.encoded_len() < 4 << 20);
            assert_eq!(page.columns.is_empty(), at > 0);
            assert_eq!(page.summary.is_some(), at == pages.len() - 1);
        }
        let read = pages.into_iter().flat_map(|page| page.rows).flat_map(|row| row.values);
        assert!(read.eq(texts.into_iter().map(|text| v1::Value::from(Kind::Text(text)))));
    }
}

//! A query's result to and from pages of the public API, and its parameters.

use prost::Message;
use prost::bytes::Bytes;
use quadrat_core::result::{Accuracy, Cell, QueryResult, ResultBatch, Stats};
use quadrat_core::time::{Zone, format_date, parse_date};
use quadrat_core::{Column, DataType, Result, Value, invalid};

use crate::v1::{self, value::Kind};

/// Well under the 4 MiB that a stock client accepts.
const PAGE_BYTES: usize = 1 << 20;
/// The most that a row's tag and length add to a page.
const ROW_FRAMING_BYTES: usize = 6;

/// Converts the rows a page at a time, as the pages are taken.
pub fn pages(mut result: QueryResult) -> impl Iterator<Item = v1::QueryResponse> + Send {
    let rows = result.take_rows();
    let mut summary = Some(summary_of(&result));
    let QueryResult { columns, zone, .. } = result;
    let mut columns: Vec<_> = columns.iter().map(v1::Column::from).collect();
    let to_row = move |cells: Vec<Cell>| {
        let row = v1::Row { values: cells.into_iter().map(|cell| to_value(cell, &zone)).collect() };
        (row.encoded_len() + ROW_FRAMING_BYTES, row)
    };
    let mut rows = rows.map(to_row).peekable();

    std::iter::from_fn(move || {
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
    })
}

/// Cuts an Arrow IPC stream into pages, which share its bytes.
pub fn arrow_pages(
    mut stream: Bytes,
    summary: v1::ResultSummary,
) -> impl Iterator<Item = v1::QueryArrowResponse> + Send {
    let mut summary = Some(summary);
    std::iter::from_fn(move || {
        summary.as_ref()?;
        let arrow_ipc = stream.split_to(PAGE_BYTES.min(stream.len()));
        Some(v1::QueryArrowResponse { arrow_ipc, summary: summary.take_if(|_| stream.is_empty()) })
    })
}

pub fn summary_of(result: &QueryResult) -> v1::ResultSummary {
    let Stats { version, elapsed_ms, rows_scanned, shards, hashes_received, sample } = result.stats;
    let stats =
        v1::QueryStats { version, elapsed_ms, rows_scanned, shards, hashes_received, sample };
    let (complete, warnings) = (result.complete, result.warnings.clone());
    v1::ResultSummary { complete, warnings, stats: Some(stats) }
}

/// A page as a result, so that a client can print it as the server would.
pub fn from_page(page: v1::QueryResponse) -> QueryResult {
    let v1::ResultSummary { complete, warnings, stats } = page.summary.unwrap_or_default();
    let v1::QueryStats { version, elapsed_ms, rows_scanned, shards, hashes_received, sample } =
        stats.unwrap_or_default();
    let stats = Stats { version, elapsed_ms, rows_scanned, shards, hashes_received, sample };
    let cell = |(value, column): (v1::Value, &v1::Column)| match (to_cell(value), column.r#type()) {
        (Cell { value: Value::Integer(micros), accuracy }, v1::DataType::Interval) => {
            Cell { value: Value::Interval(micros), accuracy }
        }
        (cell, _) => cell,
    };
    let rows = page.rows.into_iter().map(|row| row.values.into_iter().zip(&page.columns).map(cell));
    let batches = vec![ResultBatch::from_rows(page.columns.len(), rows.collect())];
    let column = |column: v1::Column| Column {
        data_type: column.data_type().unwrap_or(DataType::Text),
        name: column.name,
    };
    let columns = page.columns.into_iter().map(column).collect();
    QueryResult { columns, batches, zone: Zone::utc(), complete, warnings, stats }
}

/// A page doesn't name its zone, so dates and timestamps stay the text that the server wrote.
pub fn to_cell(value: v1::Value) -> Cell {
    use v1::accuracy::Kind::{Estimate, LowerBound, Unknown, Unspecified, UpperBound};
    let accuracy = value.accuracy.map_or(Accuracy::Exact, |it| match it.kind() {
        Estimate => Accuracy::Estimate { low: it.low(), high: it.high() },
        LowerBound => Accuracy::LowerBound,
        UpperBound => Accuracy::UpperBound,
        Unknown | Unspecified => Accuracy::Unknown,
    });
    let value = value.kind.map_or(Value::Null, |kind| match kind {
        Kind::Integer(number) => Value::Integer(number),
        Kind::Float(number) => Value::Float(number),
        Kind::Boolean(truth) => Value::Boolean(truth),

        Kind::Text(text) | Kind::Date(text) | Kind::Timestamp(text) => Value::Text(text),
    });
    Cell { value, accuracy }
}

pub fn to_value(cell: Cell, zone: &Zone) -> v1::Value {
    use v1::accuracy::Kind::{Estimate, LowerBound, Unknown, UpperBound};
    let inexact =
        |kind: v1::accuracy::Kind, low, high| v1::Accuracy { kind: kind.into(), low, high };
    v1::Value {
        kind: match cell.value {
            Value::Null => None,
            Value::Integer(number) | Value::Interval(number) => Some(Kind::Integer(number)),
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
    Ok(match &value.kind {
        Some(Kind::Date(text)) => Value::Date(parse_date(text)?),
        Some(Kind::Timestamp(text)) => Value::Timestamp(Zone::utc().parse(text)?),
        _ => to_cell(value).value,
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
        DataType::ALL
            .into_iter()
            .chain([DataType::Interval])
            .find(|ours| wire_type(*ours) == self.r#type())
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
        DataType::Interval => v1::DataType::Interval,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pages_of(texts: &[String]) -> Vec<v1::QueryResponse> {
        let row = |text: &String| [Cell::exact(Value::Text(text.clone()))];
        let batch = |texts: &[String]| ResultBatch::from_rows(1, texts.iter().map(row).collect());
        let result = QueryResult {
            columns: vec![Column { name: "v".into(), data_type: DataType::Text }],
            batches: texts.chunks(1000).map(batch).collect(),
            zone: Zone::utc(),
            complete: true,
            warnings: Vec::new(),
            stats: Stats::default(),
        };
        pages(result).collect()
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

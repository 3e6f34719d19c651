//! `stats`.

use clap::Args;
use quadrat_core::Result;
use quadrat_merge_server::api::render::json;
use quadrat_proto::v1::value::Kind;
use quadrat_proto::v1::{
    Column, ColumnStatistics, GetStatisticsRequest, QueryResponse, Row, TopValue, Value,
};

use crate::client::ClientArgs;
use crate::output::{Format, counted, note, print, print_result};

const SHOWN_VALUES: usize = 10;
/// In a table for people, longer text is cut.
const SHOWN_CHARS: usize = 40;
const BAR_CHARS: usize = 30;

#[derive(Args)]
pub struct StatsArgs {
    /// The table's name
    table: String,
    /// Show only these columns, each with its top values and a histogram
    #[arg(value_name = "COL")]
    columns: Vec<String>,
    #[command(flatten)]
    client: ClientArgs,
}

pub async fn run(StatsArgs { table, columns, client }: StatsArgs) -> Result<()> {
    let request = GetStatisticsRequest { table, columns };
    let reply = client.call_queries(async |it| it.get_statistics(request).await).await?;
    let format = client.format;
    if format == Format::Json {
        return print(&format!("{}\n", json::statistics(&reply)));
    }
    let fields = [
        "name",
        "type",
        "rows",
        "nulls",
        "distinct",
        "min",
        "max",
        "avg_length",
        "max_length",
        "size_bytes",
    ];
    show(format, fields, reply.columns.iter().map(|column| basics(column, format)))?;
    let mut detailed = reply.columns.iter().filter(|column| !column.histogram.is_empty());
    if format == Format::Table {
        detailed.try_for_each(details)?;
    } else if detailed.next().is_some() {
        note("note: CSV leaves out top values and histograms; --format json gives them");
    }
    Ok(())
}

fn basics(it: &ColumnStatistics, format: Format) -> [Value; 10] {
    let column = it.column.clone().unwrap_or_default();
    let count = |count: u64| Value::from(Kind::Integer(count as i64));
    let avg_length = it.avg_length.map(|length| match format {
        Format::Table => Kind::Float((length * 10.0).round() / 10.0).into(),
        _ => Kind::Float(length).into(),
    });
    [
        text(&column.name),
        text(column.type_name()),
        count(it.rows),
        count(it.nulls),
        given(&it.distinct),
        shortened(&it.min, format),
        shortened(&it.max, format),
        avg_length.unwrap_or_default(),
        it.max_length.map(count).unwrap_or_default(),
        count(it.size_bytes),
    ]
}

fn details(column: &ColumnStatistics) -> Result<()> {
    let name = column.column.as_ref().map_or("", |column| &column.name);
    let rows = |rows: &Option<Value>| match given(rows).kind {
        Some(Kind::Integer(rows)) => rows as f64,
        _ => 0.0,
    };
    let most_rows = column.top_values.first().map_or(1.0, |top| rows(&top.rows));
    let top = column.top_values.iter().take(SHOWN_VALUES);
    let top = top.map(|it| {
        [shortened(&it.value, Format::Table), given(&it.rows), bar(rows(&it.rows) / most_rows)]
    });
    if !column.top_values.is_empty() {
        show(Format::Table, [&format!("top values of {name}"), "rows", ""], top)?;
    }
    print(&other_values(column, name))?;
    let buckets = column.histogram.iter();
    let buckets =
        buckets.map(|it| [shortened(&it.last, Format::Table), given(&it.rows), bar(it.density)]);
    show(Format::Table, [&format!("{name} up to"), "rows", "density"], buckets)
}

/// A line on the values that aren't shown, if there are any.
fn other_values(column: &ColumnStatistics, name: &str) -> String {
    let most_rows = |top: &TopValue| match given(&top.rows) {
        Value { accuracy: Some(accuracy), .. } => accuracy.high() as u64,
        Value { kind: Some(Kind::Integer(rows)), .. } => rows as u64,
        _ => 0,
    };
    let unshown = column.top_values.iter().skip(SHOWN_VALUES).map(most_rows);
    match unshown.fold(column.most_unlisted_rows(), u64::max) {
        0 => String::new(),
        rows if column.top_values.is_empty() => {
            format!("{name} has no known top values: none has more than {}\n", counted(rows, "row"))
        }
        rows => format!("no other value has more than {}\n", counted(rows, "row")),
    }
}

fn show<const N: usize>(
    format: Format,
    names: [&str; N],
    rows: impl Iterator<Item = [Value; N]>,
) -> Result<()> {
    let columns = names.map(|name| Column { name: name.into(), ..Column::default() }).into();
    let rows = rows.map(|values| Row { values: values.into() }).collect();
    print_result(QueryResponse { columns, rows, summary: None }, format, false)
}

fn given(value: &Option<Value>) -> Value {
    value.clone().unwrap_or_default()
}

fn text(text: &str) -> Value {
    Kind::Text(text.into()).into()
}

/// For people, long text ends in an ellipsis.
fn shortened(value: &Option<Value>, format: Format) -> Value {
    match given(value) {
        Value { kind: Some(Kind::Text(whole)), .. }
            if format == Format::Table && whole.chars().count() > SHOWN_CHARS =>
        {
            text(&whole.chars().take(SHOWN_CHARS - 1).chain(['…']).collect::<String>())
        }
        other => other,
    }
}

/// In eighths of a character, and never quite empty.
fn bar(share: f64) -> Value {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = ((share * (8 * BAR_CHARS) as f64).round() as usize).clamp(1, 8 * BAR_CHARS);
    text(&("█".repeat(eighths / 8) + PARTS[eighths % 8]))
}

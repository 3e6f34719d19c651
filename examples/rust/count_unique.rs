//! Prints a week's unique users by platform, and those of the week before, with no SQL.

use std::env;
use std::error::Error;
use std::time::Duration;

use tonic::Request;
use tonic::transport::Endpoint;

use self::v1::query_service_client::QueryServiceClient;
use self::v1::{CountUniqueRequest, Value, accuracy, value::Kind};

#[allow(dead_code, reason = "this program makes only one of the calls")]
mod v1 {
    tonic::include_proto!("quadrat.v1");
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let server = env::var("QUADRAT_SERVER").unwrap_or_else(|_| "http://127.0.0.1:7420".into());
    // For an https:// address, this checks the server against the system's certificates.
    let mut client = QueryServiceClient::new(Endpoint::new(server)?.connect().await?);

    let mut request = Request::new(CountUniqueRequest {
        table: "events".into(),
        column: "user_id".into(),
        group_by: vec!["platform".into()],
        start: "2026-01-19".into(),
        end: "2026-01-26".into(),
        time_offset: "1 week".into(),
        ..Default::default()
    });
    request.set_timeout(Duration::from_secs(60));
    if let Ok(token) = env::var("QUADRAT_TOKEN") {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse()?);
    }

    let mut pages = client.count_unique(request).await?.into_inner();
    let mut summary = None;
    while let Some(page) = pages.message().await? {
        if !page.columns.is_empty() {
            print_line(page.columns.into_iter().map(|column| column.name));
        }
        for row in page.rows {
            print_line(row.values.into_iter().map(spell));
        }
        summary = page.summary;
    }
    for warning in summary.ok_or("the result was cut off")?.warnings {
        eprintln!("warning: {warning}");
    }
    Ok(())
}

fn print_line(cells: impl Iterator<Item = String>) {
    println!("{}", cells.collect::<Vec<_>>().join("\t"));
}

fn spell(value: Value) -> String {
    let text = match value.kind {
        None => "NULL".to_owned(),
        Some(Kind::Integer(number)) => number.to_string(),
        Some(Kind::Float(number)) => number.to_string(),
        Some(Kind::Boolean(truth)) => truth.to_string(),
        Some(Kind::Text(text) | Kind::Date(text) | Kind::Timestamp(text)) => text,
    };
    let Some(accuracy) = value.accuracy else { return text };
    match accuracy.kind() {
        accuracy::Kind::Estimate => format!("{text} ({} to {})", accuracy.low(), accuracy.high()),
        accuracy::Kind::LowerBound => format!("at least {text}"),
        accuracy::Kind::UpperBound => format!("at most {text}"),
        accuracy::Kind::Unknown | accuracy::Kind::Unspecified => format!("about {text}"),
    }
}

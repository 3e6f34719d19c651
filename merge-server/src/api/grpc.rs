//! `quadrat.v1.QueryService`.

use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use quadrat_core::result::QueryResult;
use quadrat_proto::v1::query_service_server::QueryService;
use quadrat_proto::v1::{
    self, CountUniqueRequest, CountUniqueResponse, QueryRequest, QueryResponse,
};
use quadrat_proto::{arrow_pages, pages, parameters, summary_of};
use quadrat_service::resources::Reservation;
use quadrat_service::serve::MAX_SILENCE;
use quadrat_service::to_status;
use quadrat_sql::CountUnique;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::render::arrow;
use super::{Api, statistics};
use crate::query::{self, QueryInput};

/// A query gives up this long before its caller would, at most, so that the reason arrives.
const MAX_DEADLINE_MARGIN: Duration = Duration::from_millis(100);

type Reply<T> = Result<Response<T>, Status>;
type Pages<T> = BoxStream<'static, Result<T, Status>>;

#[tonic::async_trait]
impl QueryService for Api {
    type QueryStream = Pages<QueryResponse>;
    type QueryArrowStream = Pages<v1::QueryArrowResponse>;
    type CountUniqueStream = Pages<CountUniqueResponse>;

    async fn query(&self, request: Request<QueryRequest>) -> Reply<Self::QueryStream> {
        let deadline = deadline(&request);
        let QueryRequest { sql, params } = request.into_inner();
        let params = parameters(params).map_err(to_status)?;
        let answer = self.answer(&sql, QueryInput::Sql(sql.clone()), params, deadline);
        Ok(respond(answer.await.map_err(to_status)?, |page| page))
    }

    async fn query_arrow(
        &self,
        request: Request<v1::QueryArrowRequest>,
    ) -> Reply<Self::QueryArrowStream> {
        let deadline = deadline(&request);
        let v1::QueryArrowRequest { sql, params } = request.into_inner();
        let params = parameters(params).map_err(to_status)?;
        let answer = self.answer(&sql, QueryInput::Sql(sql.clone()), params, deadline);
        let encoding = self.encode(answer.await.map_err(to_status)?, |result, memory| {
            Ok((summary_of(&result), arrow::result(result, memory)?))
        });
        let (summary, bytes) = encoding.await.map_err(to_status)?;
        Ok(for_as_long_as_it_is_read(arrow_pages(bytes, summary)))
    }

    async fn count_unique(
        &self,
        request: Request<CountUniqueRequest>,
    ) -> Reply<Self::CountUniqueStream> {
        let deadline = deadline(&request);
        let request = request.into_inner();
        let shown = shown(&request);
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let mut settings: Vec<_> = request.settings.into_iter().collect();
        settings.sort();
        let params = parameters(request.params).map_err(to_status)?;
        let count = CountUnique {
            table: request.table,
            column: request.column,
            group_by: request.group_by,
            start: given(request.start),
            end: given(request.end),
            bucket: given(request.bucket),
            time_offset: given(request.time_offset),
            filter: given(request.filter),
            settings,
        };
        let answer = self.answer(&shown, QueryInput::CountUnique(count.into()), params, deadline);
        Ok(respond(answer.await.map_err(to_status)?, |QueryResponse { columns, rows, summary }| {
            CountUniqueResponse { columns, rows, summary }
        }))
    }

    async fn estimate_rows(
        &self,
        request: Request<v1::EstimateRowsRequest>,
    ) -> Reply<v1::EstimateRowsResponse> {
        let (deadline, request) = (deadline(&request), request.into_inner());
        let counting =
            query::estimate_rows(&self.backend, &request.table, request.percent, deadline);
        let query::RowEstimate { estimate, low, high, hash_codes, rows_scanned, version } =
            self.in_turn(deadline, counting).await.map_err(to_status)?;
        let reply =
            v1::EstimateRowsResponse { estimate, low, high, hash_codes, rows_scanned, version };
        Ok(Response::new(reply))
    }

    async fn get_statistics(
        &self,
        request: Request<v1::GetStatisticsRequest>,
    ) -> Reply<v1::GetStatisticsResponse> {
        let deadline = deadline(&request);
        let work = statistics::report(&self.backend, request.into_inner(), deadline);
        self.statistics_in_turn(deadline, work).await.map(Response::new).map_err(to_status)
    }

    async fn estimate_predicate(
        &self,
        request: Request<v1::EstimatePredicateRequest>,
    ) -> Reply<v1::EstimatePredicateResponse> {
        let deadline = deadline(&request);
        let work = statistics::estimate_predicate(&self.backend, request.into_inner(), deadline);
        self.statistics_in_turn(deadline, work).await.map(Response::new).map_err(to_status)
    }

    async fn estimate_join(
        &self,
        request: Request<v1::EstimateJoinRequest>,
    ) -> Reply<v1::EstimateJoinResponse> {
        let deadline = deadline(&request);
        let work = statistics::estimate_join(&self.backend, request.into_inner(), deadline);
        self.statistics_in_turn(deadline, work).await.map(Response::new).map_err(to_status)
    }
}

/// The typed call, for the log of slow queries. As for SQL, its parameters are left out.
fn shown(request: &CountUniqueRequest) -> String {
    let CountUniqueRequest { table, column, .. } = request;
    let parts = [
        ("group_by", &request.group_by.join(", ")),
        ("start", &request.start),
        ("end", &request.end),
        ("bucket", &request.bucket),
        ("time_offset", &request.time_offset),
        ("filter", &request.filter),
    ];
    let given = parts.iter().filter(|(_, text)| !text.is_empty());
    let given: String = given.map(|(name, text)| format!("; {name}: {text}")).collect();
    format!("CountUnique(table: {table}; column: {column}{given})")
}

fn respond<T: Send + 'static>(
    (result, memory): (QueryResult, Reservation),
    convert: fn(QueryResponse) -> T,
) -> Response<Pages<T>> {
    for_as_long_as_it_is_read(pages(result).map(move |page| {
        let _held_by_the_pages = &memory;
        convert(page)
    }))
}

/// Drops the rest of a result, and so its memory, once the client has stopped taking pages.
fn for_as_long_as_it_is_read<T: Send + 'static>(
    mut pages: impl Iterator<Item = T> + Send + 'static,
) -> Response<Pages<T>> {
    // Most results end within these, and need no task.
    let first = Vec::from_iter(pages.by_ref().take(2));
    if first.len() < 2 {
        return Response::new(stream::iter(first).map(Ok).boxed());
    }
    let (sender, sent) = mpsc::channel(1);
    let sending = tokio::spawn(async move {
        for page in first.into_iter().chain(pages) {
            sender.send_timeout(page, MAX_SILENCE).await.ok()?;
        }
        Some(())
    });
    let failure = stream::once(sending).filter_map(async |outcome| {
        let unread = format!(
            "the client read nothing for {} s, so the rest of the result was dropped",
            MAX_SILENCE.as_secs()
        );
        outcome.ok().flatten().is_none().then(|| Err(Status::deadline_exceeded(unread)))
    });
    Response::new(ReceiverStream::new(sent).map(Ok).chain(failure).boxed())
}

fn deadline<T>(request: &Request<T>) -> Option<Instant> {
    let timeout = parse_timeout(request.metadata().get("grpc-timeout")?.to_str().ok()?)?;
    Instant::now().checked_add(timeout - MAX_DEADLINE_MARGIN.min(timeout / 10))
}

/// The `grpc-timeout` header is digits and a unit. tonic reads it too, but keeps it to itself.
fn parse_timeout(header: &str) -> Option<Duration> {
    let (digits, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_timeouts_that_tonic_writes() {
        for seconds in [0.000_001, 1.5, 600.0, 1e6, 6e8, 3.6e10] {
            let (mut request, timeout) = (Request::new(()), Duration::from_secs_f64(seconds));
            request.set_timeout(timeout);
            let header = request.metadata().get("grpc-timeout").unwrap();
            assert_eq!(parse_timeout(header.to_str().unwrap()), Some(timeout));
        }
        for bad in ["", "S", "5", "-5S", "5s"] {
            assert_eq!(parse_timeout(bad), None);
        }
    }
}

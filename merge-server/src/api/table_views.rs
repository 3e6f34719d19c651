//! Tables, their loads and the cluster's status, as both gRPC and HTTP describe them.

use std::sync::Arc;

use quadrat_core::DataType;
use quadrat_core::time::{Zone, format_date};
use quadrat_proto::v1;
use quadrat_store::{Load, Table};

use crate::cluster::{ClusterStatus, ServerReport};

pub fn listing((tables, warnings): (Vec<Arc<Table>>, Vec<String>)) -> v1::ListTablesResponse {
    v1::ListTablesResponse { tables: tables.iter().map(|it| table(it)).collect(), warnings }
}

pub fn description(described: &Table) -> v1::DescribeTableResponse {
    let definitions = described.definitions.clone().into_iter();
    let definitions = definitions.map(|(name, expression)| v1::Definition { name, expression });
    v1::DescribeTableResponse { table: Some(table(described)), definitions: definitions.collect() }
}

pub fn table(table: &Table) -> v1::Table {
    let columns = &table.schema.columns;
    let times = table.time_range().map(|it| (time(table, *it.start()), time(table, *it.end())));
    let (first_time, last_time) = times.unwrap_or_default();
    let empty = columns.iter().filter(|column| !table.has_values(column));
    v1::Table {
        name: table.name.clone(),
        columns: columns.iter().map(Into::into).collect(),
        actor: columns[table.schema.actor].name.clone(),
        time: table.schema.time.map(|at| columns[at].name.clone()).unwrap_or_default(),
        rows: table.rows(),
        version: table.version,
        stored_bytes: table.stored_bytes(),
        first_time,
        last_time,
        empty_columns: empty.map(|column| column.name.clone()).collect(),
        expiry_hold: table.expiry_hold().unwrap_or_default(),
        expire_after: table.expiry.clone().unwrap_or_default(),
    }
}

/// A value of the table's time column.
pub fn time(table: &Table, value: i64) -> String {
    match table.schema.time.map(|position| table.schema.columns[position].data_type) {
        Some(DataType::Date) => format_date(value as i32),
        _ => Zone::utc().format(value),
    }
}

pub fn load((load, rows): (Arc<Load>, u64)) -> v1::Load {
    v1::Load {
        load_id: load.id.clone(),
        name: load.name.clone(),
        loaded_at: Zone::utc().format(load.committed_micros),
        loaded_rows: load.rows,
        rows,
    }
}

pub fn status(
    ClusterStatus { problem, no_room, shards, skew, servers }: ClusterStatus,
) -> v1::GetStatusResponse {
    let describe = |server: &ServerReport| {
        let is_alone = servers.iter().filter(|other| other.name == server.name).count() == 1;
        v1::ShardServerStatus {
            address: if is_alone { &server.name } else { &server.address }.to_string(),
            name: server.name.to_string(),
            shard: server.shard_id.map(|id| id.shard),
            shards: server.shard_id.map(|id| id.shards),
            ready: server.problem().is_none(),
            in_use: server.is_usable() && server.shard_id.map(|id| id.shards) == shards,
            problem: server.problem().unwrap_or_default().to_owned(),
            rows: server.rows,
            index_bytes: server.index_bytes,
            lag_files: server.lag_files,
        }
    };
    let mut shard_servers: Vec<_> = servers.iter().map(describe).collect();
    shard_servers.sort_by_key(|server| (server.shards.is_none(), server.shards, server.shard));
    let problem = problem.or(no_room);
    let (ready, problem) = (problem.is_none(), problem.unwrap_or_default());
    v1::GetStatusResponse { ready, problem, shards, skew, shard_servers }
}

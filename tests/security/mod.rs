//! Tokens and TLS. The calls and routes come from the API's own descriptions, so a new one is
//! tested without being listed here.

mod manual;
mod tls;
mod tokens;

use std::net::SocketAddr;

use prost::Message;
use prost_types::FileDescriptorSet;
use quadrat_proto::{internal, v1};
use tonic::transport::Channel;
use tonic::{Request, Status};

use crate::harness::{Cluster, Server};

const FULL: &str = "full-5ec2e7";
const READ: &str = "read-5ec2e7";
const TOKENS: [&str; 4] = ["--token", FULL, "--read-token", READ];
const CSV: &str = "a,v\n1,x\n2,x\n3,y\n";

/// The path of every call in some files.
fn calls(descriptors: &[&[u8]]) -> Vec<String> {
    let mut paths = Vec::new();
    for file in descriptors.iter().flat_map(|set| FileDescriptorSet::decode(*set).unwrap().file) {
        for service in &file.service {
            let service_name = format!("{}.{}", file.package(), service.name());
            paths.extend(service.method.iter().map(|it| format!("/{service_name}/{}", it.name())));
        }
    }
    paths
}

fn merge_calls() -> Vec<String> {
    let calls = calls(&[
        v1::DESCRIPTORS,
        tonic_health::pb::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    ]);
    assert!(calls.contains(&"/quadrat.v1.TableService/DropTable".into()));
    calls
}

fn shard_calls() -> Vec<String> {
    let calls = calls(&[internal::DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET]);
    assert!(calls.contains(&"/quadrat.internal.v1.ShardService/Write".into()));
    calls
}

/// The method and path of every route of a merge server.
fn merge_routes() -> Vec<(String, String)> {
    let description = Cluster::up(1).merge.request("GET", "/openapi.json", &[], "").json();
    let mut routes = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let parts = path.split('/').map(|part| if part.starts_with('{') { "t" } else { part });
        let path = Vec::from_iter(parts).join("/");
        let methods = methods.as_object().unwrap().keys().filter(|key| *key != "parameters");
        routes.extend(methods.map(|method| (method.to_uppercase(), path.clone())));
    }
    assert!(routes.contains(&("POST".into(), "/v1/tables/t/events".into())));
    routes
}

fn shard_routes() -> Vec<(String, String)> {
    ["/healthz", "/readyz", "/metrics"].map(|path| ("GET".into(), path.into())).into()
}

/// How a call of any kind starts to answer an empty message, sent in plain text.
fn call(address: SocketAddr, path: &str, token: Option<&str>) -> Status {
    let mut request = Request::new(());
    if let Some(token) = token {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let channel = Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy();
        let mut client = tonic::client::Grpc::new(channel);
        client.ready().await.unwrap();
        let codec = tonic_prost::ProstCodec::<(), ()>::default();
        let answer = client.server_streaming(request, path.parse().unwrap(), codec).await;
        answer.err().unwrap_or(Status::ok(""))
    })
}

/// The only shard server of a store in `folder`.
fn shard_server(folder: &std::path::Path, flags: &[&str]) -> Server {
    Server::shard(&folder.join("store"), &folder.join("cache"), 0, 1, flags)
}

//! Servers of two releases side by side, as in a rolling upgrade.

use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::{CompactRequest, DescribeRequest};

use super::*;

#[test]
fn a_merge_server_uses_only_the_servers_that_speak_its_protocol() {
    let mut cluster = loaded_cluster();
    let newer = Relay::start(&cluster.shards[1], Behaviour::IsNewer);
    reroute(&mut cluster, newer.address);
    let error = cluster.try_query(COUNTS).unwrap_err();
    assert_names(&error, "unavailable", newer.address);
    assert!(error.to_string().contains("is of another release"), "{error}");

    let all =
        Vec::from_iter([newer.address].into_iter().chain(cluster.shards.iter().map(|it| it.grpc)));
    cluster.merge = Server::merge(&cluster.path("store"), &all, &[]);
    (0..6).for_each(|_| assert_whole(&cluster));
    assert_eq!(newer.scans(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_server_refuses_an_older_merge_server_and_is_not_ready_while_one_runs() {
    let cluster = loaded_cluster();
    let shard = &cluster.shards[1];
    let mut older = ShardServiceClient::connect(shard.url()).await.unwrap();
    let described = older.describe(DescribeRequest::default()).await.unwrap().into_inner();
    let identity =
        described.identity.map(|it| quadrat_proto::internal::Identity { protocol: 0, ..it });
    let refusal = older.compact(CompactRequest { identity, table: "t".into() }).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::Unavailable, "{refusal}");

    let deadline = std::time::Instant::now() + crate::harness::PATIENCE;
    while shard.request("GET", "/readyz", &[], "").status == 200 {
        assert!(std::time::Instant::now() < deadline, "it stayed ready");
        older.describe(DescribeRequest::default()).await.unwrap();
    }
    assert_whole(&cluster);
    shard.wait_ready();
}

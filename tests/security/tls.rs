//! TLS from clients to the merge server, and from there to the shards.

use std::error::Error as _;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use quadrat_service::tls::Authorities;
use quadrat_service::{Dialer, from_status};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::*;
use crate::harness::{Output, run, wait_for};

/// The first byte of a TLS record that reports an error.
const TLS_ALERT: u8 = 0x15;

/// An authority, and a certificate from it for one name.
struct Keys {
    folder: TempDir,
    ca: String,
    cert: String,
    key: String,
}

impl Keys {
    fn new(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let write = |file: &str, pem: String| {
            let path = folder.path().join(file);
            fs::write(&path, pem).unwrap();
            path.to_str().unwrap().to_owned()
        };
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let cert = CertificateParams::new([name.into()]).unwrap().signed_by(&key, &ca).unwrap();
        let (ca, cert) = (write("ca.pem", ca.pem()), write("cert.pem", cert.pem()));
        Self { ca, cert, key: write("key.pem", key.serialize_pem()), folder }
    }

    fn flags(&self) -> [&str; 6] {
        ["--tls-cert", &self.cert, "--tls-key", &self.key, "--tls-ca", &self.ca]
    }

    fn merge_server(&self, shard_servers: &str, flags: &[&str]) -> Server {
        let store = crate::harness::store_url(&self.folder.path().join("store"));
        let args = ["--store", &store, "--shard-servers", shard_servers];
        Server::start(&[&["merge-server"], &args[..], flags].concat())
    }

    /// Runs a client command that trusts the authority.
    fn run(&self, server: &Server, args: &[&str]) -> Output {
        let server = format!("https://localhost:{}", server.grpc.port());
        run(&[args, &["--server", &server, "--tls-ca", &self.ca, "--token", FULL]].concat())
    }

    fn query_over_https(&self, server: &Server, sql: &str) -> Value {
        #[allow(deprecated, reason = "it is the provider that the servers use")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let ca = reqwest::Certificate::from_pem(&fs::read(&self.ca).unwrap()).unwrap();
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([ca]);
        let url = format!("https://localhost:{}/v1/query", server.http.port());
        let request = client.build().unwrap().post(url).bearer_auth(READ);
        let response = request.body(json!({ "sql": sql }).to_string()).send().unwrap();
        serde_json::from_str(&response.text().unwrap()).unwrap()
    }
}

#[test]
fn a_cluster_works_over_tls_while_other_handshakes_stall() {
    let keys = Keys::new("localhost");
    let flags = [&keys.flags()[..], &TOKENS].concat();
    let shard = shard_server(keys.folder.path(), &flags);
    let merge = keys.merge_server(&format!("localhost:{}", shard.grpc.port()), &flags);
    let up = Cluster::up_with(2, &flags);
    let file = up.write("t.csv", CSV);

    for server in [&merge, &up.merge] {
        // More than could time out one after another within the test's patience.
        let ports = [server.grpc, server.http, shard.grpc].repeat(10);
        let mut stalled = Vec::from_iter(ports.iter().map(|to| TcpStream::connect(to).unwrap()));
        stalled.iter_mut().step_by(2).for_each(|it| it.write_all(&[0x16, 3]).unwrap());

        wait_for("the cluster", || keys.run(server, &["status"]).code.filter(|code| *code == 0));
        keys.run(server, &["load", "t", &file, "--actor", "a"]).success();
        let sql = "SELECT COUNT(DISTINCT v) FROM t";
        let over_grpc = keys.run(server, &["query", sql, "--format", "json"]).json();
        assert_eq!(over_grpc["rows"], json!([[2]]));
        assert_eq!(keys.query_over_https(server, sql)["rows"], json!([[2]]));
    }
}

#[test]
fn plain_text_is_refused_on_every_call_and_route() {
    let keys = Keys::new("localhost");
    let flags = [&keys.flags()[..], &TOKENS].concat();
    let (shard, up) = (shard_server(keys.folder.path(), &flags), Cluster::up_with(1, &flags));
    let merge = keys.merge_server(&format!("localhost:{}", shard.grpc.port()), &flags);
    let for_merge = (merge_calls(), merge_routes());
    let for_shard = (shard_calls(), shard_routes());
    let bearer = format!("Bearer {FULL}");

    for (server, (calls, routes)) in
        [(&merge, &for_merge), (&up.merge, &for_merge), (&shard, &for_shard)]
    {
        for path in calls {
            let status = call(server.grpc, path, Some(FULL));
            assert!(status.source().is_some(), "{path} was answered: {status}");
        }
        for (method, path) in routes {
            let request = format!("{method} {path} HTTP/1.0\r\nAuthorization: {bearer}\r\n\r\n");
            let (mut stream, mut reply) = (TcpStream::connect(server.http).unwrap(), Vec::new());
            stream.write_all(request.as_bytes()).unwrap();
            // The server may reset the connection, or send a TLS alert and close it.
            _ = stream.read_to_end(&mut reply);
            assert!(reply.first().is_none_or(|byte| *byte == TLS_ALERT), "{path}: {reply:?}");
        }
    }
}

#[test]
fn a_client_is_told_what_is_wrong() {
    let (keys, others) = (Keys::new("localhost"), Keys::new("localhost"));
    let (secure, plain) = (Cluster::up_with(1, &keys.flags()), Cluster::up(1));
    let at = |start: &str, address: SocketAddr| format!("{start}:{}", address.port());
    let Server { grpc, http, .. } = secure.merge;
    for (server, ca, advice) in [
        (at("http://localhost", grpc), None, "call it with https://"),
        (at("http://localhost", grpc), Some(&keys.ca), "write https://"),
        (at("https://localhost", grpc), Some(&others.ca), "its authority with --tls-ca"),
        (at("https://127.0.0.1", grpc), Some(&keys.ca), "check the server's name"),
        (at("https://localhost", http), Some(&keys.ca), "doesn't speak gRPC"),
        (at("https://localhost", plain.merge.grpc), Some(&keys.ca), "doesn't speak TLS"),
        (at("https://localhost", grpc), Some(&keys.key), "not a PEM file of certificates"),
    ] {
        let ca = ca.map_or(vec![], |ca| vec!["--tls-ca", ca]);
        let error = run(&[&["tables", "--server", &server], &ca[..]].concat()).failure();
        assert!(error.contains(advice), "{server}: {error}");
    }
}

#[test]
fn without_an_authority_a_client_trusts_the_systems() {
    let (keys, others) = (Keys::new("localhost"), Keys::new("localhost"));
    let cluster = Cluster::up_with(1, &keys.flags());
    let trusting = |file: &str| {
        let server = format!("https://localhost:{}", cluster.merge.grpc.port());
        let mut tables = crate::harness::quadrat();
        Output::of(tables.args(["tables", "--server", &server]).env("SSL_CERT_FILE", file))
    };
    trusting(&keys.ca).success();
    assert!(trusting(&others.ca).failure().contains("--tls-ca"));
}

#[test]
fn a_merge_server_without_tls_for_its_shards_names_the_one_that_fails() {
    let keys = Keys::new("localhost");
    let shard = shard_server(keys.folder.path(), &keys.flags());
    let merge = keys.merge_server(&shard.grpc.to_string(), &[]);
    let error = run(&["status", "--server", &merge.url()]).failure();
    assert!(error.contains(&shard.grpc.to_string()), "{error}");
    assert!(error.contains("the connection failed"), "{error}");
}

#[tokio::test]
async fn a_server_found_through_a_name_must_prove_that_name() {
    let keys = Keys::new("shards.test");
    let shard = shard_server(keys.folder.path(), &keys.flags());
    let authorities = Some(Authorities::read(keys.ca.as_ref()).unwrap());
    let dialer = Dialer { token: None, authorities };
    let check = async |name: &str| {
        let link = dialer.link(&name.parse().unwrap(), Some(shard.grpc)).unwrap();
        HealthClient::new(link).check(HealthCheckRequest::default()).await.map_err(from_status)
    };
    check("shards.test:7430").await.unwrap();
    let error = check("others.test:7430").await.unwrap_err().to_string();
    assert!(error.contains("not valid for name \"others.test\""), "{error}");
}

#[test]
fn a_server_does_not_start_with_keys_that_it_cannot_use() {
    let (keys, others) = (Keys::new("localhost"), Keys::new("localhost"));
    for (cert, key, cause) in [
        (&*keys.cert, &*others.key, "can't use the certificate"),
        (&keys.key, &keys.key, "--tls-cert: `"),
        (&keys.cert, &keys.cert, "no unencrypted PEM private key"),
        (&keys.cert, "missing", "--tls-key: can't read `missing`"),
    ] {
        let error = run(&["up", "--tls-cert", cert, "--tls-key", key]).failure();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(run(&["up", "--tls-cert", &keys.cert]).code, Some(2));
}

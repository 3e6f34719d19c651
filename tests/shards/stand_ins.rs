//! Things to put between a merge server and a real shard server.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, future};
use quadrat_proto::internal::scan_response::Part;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::shard_service_server::{ShardService, ShardServiceServer};
use quadrat_proto::internal::{
    CompactRequest, CompactResponse, DescribeRequest, DescribeResponse, RewriteRequest,
    RewriteResponse, ScanRequest, ScanResponse, SliceRequest, StatisticsRequest,
    StatisticsResponse, SweepRequest, SweepResponse, WriteRequest, WriteResponse,
};
use tokio::runtime::Runtime;
use tonic::transport::Channel;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use crate::harness::Server;

/// Closes each connection once `target` has sent `bytes` on it.
pub fn cutting_proxy(target: SocketAddr, bytes: u64) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let pipe = |from: &TcpStream, to: &TcpStream, bytes| {
        let (from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || {
            _ = io::copy(&mut from.take(bytes), &mut to);
            _ = to.shutdown(Shutdown::Both);
        });
    };
    thread::spawn(move || {
        for caller in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(target) else { return };
            pipe(&caller, &server, u64::MAX);
            pipe(&server, &caller, bytes);
        }
    });
    address
}

/// What a relay does with a scan.
#[derive(Clone, Copy)]
pub enum Behaviour {
    Faithful,
    /// Of a scan in slices, it drops the third summary and all that follows.
    DropsSummary,
    Hangs,
    /// It says that it speaks another protocol.
    IsNewer,
}

/// A shard server that passes calls on to another.
pub struct Relay {
    pub address: SocketAddr,
    pub calls: Arc<Calls>,
    _runtime: Runtime,
}

pub struct Calls {
    pub describes: AtomicUsize,
    scans: AtomicUsize,
    /// Each scan that hangs holds a clone.
    scan_token: Arc<()>,
    target_url: Mutex<String>,
    behaviour: Behaviour,
}

impl Relay {
    pub fn start(target: &Server, behaviour: Behaviour) -> Self {
        let calls = Arc::new(Calls {
            describes: AtomicUsize::new(0),
            scans: AtomicUsize::new(0),
            scan_token: Arc::default(),
            target_url: Mutex::new(target.url()),
            behaviour,
        });
        let runtime = Runtime::new().unwrap();
        let bind = async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) };
        let incoming = runtime.block_on(bind).unwrap();
        let address = incoming.local_addr().unwrap();
        let service = ShardServiceServer::from_arc(calls.clone());
        runtime.spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
        Self { address, calls, _runtime: runtime }
    }

    pub fn point_at(&self, target: &Server) {
        *self.calls.target_url.lock().unwrap() = target.url();
    }

    pub fn scans(&self) -> usize {
        self.calls.scans.load(Relaxed)
    }

    pub fn open_scans(&self) -> usize {
        Arc::strong_count(&self.calls.scan_token) - 1
    }
}

impl Calls {
    fn target(&self) -> ShardServiceClient<Channel> {
        let url = self.target_url.lock().unwrap().clone();
        ShardServiceClient::new(Channel::from_shared(url).unwrap().connect_lazy())
    }
}

#[tonic::async_trait]
impl ShardService for Calls {
    type ScanStream = BoxStream<'static, Result<ScanResponse, Status>>;
    type ScanSlicesStream = Self::ScanStream;

    async fn describe(
        &self,
        request: Request<DescribeRequest>,
    ) -> Result<Response<DescribeResponse>, Status> {
        self.describes.fetch_add(1, Relaxed);
        let mut reply = self.target().describe(request.into_inner()).await?;
        if let (Behaviour::IsNewer, Some(identity)) =
            (self.behaviour, &mut reply.get_mut().identity)
        {
            identity.protocol += 1;
        }
        Ok(reply)
    }

    async fn scan(
        &self,
        request: Request<ScanRequest>,
    ) -> Result<Response<Self::ScanStream>, Status> {
        self.scans.fetch_add(1, Relaxed);
        if let Behaviour::Hangs = self.behaviour {
            let _open = self.scan_token.clone();
            return future::pending().await;
        }
        let reply = self.target().scan(request.into_inner()).await?.into_inner();
        let mut parts: Vec<_> = reply.collect().await;
        if let Behaviour::DropsSummary = self.behaviour {
            parts.retain(|part| !matches!(part, Ok(ScanResponse { part: Some(Part::Summary(_)) })));
        }
        Ok(Response::new(stream::iter(parts).boxed()))
    }

    async fn scan_slices(
        &self,
        requests: Request<Streaming<SliceRequest>>,
    ) -> Result<Response<Self::ScanStream>, Status> {
        self.scans.fetch_add(1, Relaxed);
        let requests = requests.into_inner().filter_map(|request| future::ready(request.ok()));
        let parts = self.target().scan_slices(requests).await?.into_inner();
        let mut summaries = 0;
        let is_passed_on = move |part: &Result<ScanResponse, Status>| {
            summaries +=
                u32::from(matches!(part, Ok(ScanResponse { part: Some(Part::Summary(_)) })));
            future::ready(summaries < 3)
        };
        Ok(Response::new(match self.behaviour {
            Behaviour::DropsSummary => parts.take_while(is_passed_on).boxed(),
            _ => parts.boxed(),
        }))
    }

    async fn statistics(
        &self,
        request: Request<StatisticsRequest>,
    ) -> Result<Response<StatisticsResponse>, Status> {
        self.target().statistics(request.into_inner()).await
    }

    async fn write(
        &self,
        _: Request<Streaming<WriteRequest>>,
    ) -> Result<Response<WriteResponse>, Status> {
        Err(Status::unimplemented("a relay takes no loads"))
    }

    async fn rewrite(
        &self,
        request: Request<RewriteRequest>,
    ) -> Result<Response<RewriteResponse>, Status> {
        self.target().rewrite(request.into_inner()).await
    }

    async fn compact(
        &self,
        request: Request<CompactRequest>,
    ) -> Result<Response<CompactResponse>, Status> {
        self.target().compact(request.into_inner()).await
    }

    async fn sweep(
        &self,
        request: Request<SweepRequest>,
    ) -> Result<Response<SweepResponse>, Status> {
        self.target().sweep(request.into_inner()).await
    }
}

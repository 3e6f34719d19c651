//! One address of a shard server: its connection, and who last answered there.

use parking_lot::Mutex;
use quadrat_core::Result;
use quadrat_proto::internal::shard_service_client::ShardServiceClient;
use quadrat_proto::internal::{DescribeRequest, SweepRequest};
use quadrat_proto::{Dialer, Link, MAX_MESSAGE_BYTES, from_status};
use tonic::Code;

use super::layout::{Place, Report, State};

pub struct Server {
    address: String,
    client: ShardServiceClient<Link>,
    /// Kept so that a server that has gone can still be named by its shard.
    last_place: Mutex<Option<Place>>,
}

impl Server {
    pub fn new(address: &str, dialer: &Dialer) -> Result<Self> {
        let client = ShardServiceClient::new(dialer.link(&address.parse()?, None)?);
        Ok(Self {
            address: address.to_owned(),
            client: client.max_decoding_message_size(MAX_MESSAGE_BYTES),
            last_place: Mutex::default(),
        })
    }

    pub fn client(&self) -> ShardServiceClient<Link> {
        self.client.clone()
    }

    /// Asks the server who it is. The caller bounds the wait.
    pub async fn describe(&self, store_id: &str) -> Report {
        let answer = match self.client().describe(DescribeRequest {}).await {
            Ok(answer) => answer.into_inner(),
            Err(status) if status.code() == Code::Unimplemented => {
                return self.unusable("is not a shard server".into());
            }
            Err(status) => {
                return self.unusable(format!("can't be reached: {}", from_status(status)));
            }
        };
        let Some(identity) = answer.identity.filter(|it| it.shard < it.shards) else {
            return self.unusable("gave no valid shard number".into());
        };
        *self.last_place.lock() = Some(Place { shard: identity.shard, shards: identity.shards });
        if identity.store_id != store_id {
            return self.unusable("reads another store; give every server the same --store".into());
        }
        Report {
            rows: answer.rows,
            index_bytes: answer.index_bytes,
            ..self.report(if answer.ready { State::Ready } else { State::Indexing })
        }
    }

    pub async fn sweep(&self) -> Result<()> {
        let swept = self.client().sweep(SweepRequest {}).await;
        swept.map(drop).map_err(|status| {
            let label = self.silence().label();
            from_status(status).context(format_args!("the cache of {label} was not cleaned up"))
        })
    }

    /// The report of a server that hasn't answered.
    pub fn silence(&self) -> Report {
        self.unusable("did not answer in time".into())
    }

    fn unusable(&self, why: String) -> Report {
        self.report(State::Unusable(why))
    }

    fn report(&self, state: State) -> Report {
        let place = *self.last_place.lock();
        Report { address: self.address.clone(), place, state, rows: 0, index_bytes: 0 }
    }
}

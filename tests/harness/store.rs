//! The store of a test: a folder or, if `QUADRAT_TEST_S3` gives the address of the server that
//! `.ci/with-s3` starts, a prefix there that is named after the folder.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::runtime::Runtime;

const BUCKET: &str = "quadrat-tests";
pub const ACCESS_KEY: &str = "quadrat-tests";
pub const SECRET_KEY: &str = "not-a-real-secret";

pub fn s3_endpoint() -> Option<String> {
    std::env::var("QUADRAT_TEST_S3").ok().filter(|endpoint| !endpoint.is_empty())
}

/// What a server needs in its environment to reach S3 at `endpoint`.
pub fn s3_variables(endpoint: &str) -> [(&'static str, &str); 4] {
    [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("NO_PROXY", "*"),
    ]
}

/// What `--store` takes for this folder. A URL stays as it is.
pub fn store_url(folder: &Path) -> String {
    let folder = folder.to_str().unwrap();
    if s3_endpoint().is_none() || folder.starts_with("s3://") {
        return folder.into();
    }
    let prefix = folder.trim_matches('/').replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("s3://{BUCKET}/{prefix}")
}

/// A store's files, by their paths from its root.
#[derive(Clone)]
pub struct Store(Arc<dyn ObjectStore>);

impl Store {
    pub fn at(url: &str) -> Self {
        let Some(prefix) = url.strip_prefix(&format!("s3://{BUCKET}/")) else {
            std::fs::create_dir_all(url).unwrap();
            return Self(Arc::new(LocalFileSystem::new_with_prefix(url).unwrap()));
        };
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, as the manual says")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let bucket = AmazonS3Builder::new()
            .with_endpoint(s3_endpoint().unwrap())
            .with_allow_http(true)
            .with_bucket_name(BUCKET)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY);
        Self(Arc::new(PrefixStore::new(bucket.build().unwrap(), prefix)))
    }

    /// The files under a folder, at any depth, in order. Unfinished ones are left out.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let listed = wait(self.0.list(Some(&folder.into())).try_collect::<Vec<_>>()).unwrap();
        let mut paths: Vec<_> = listed.iter().map(|file| file.location.to_string()).collect();
        paths.sort();
        paths
    }

    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        match wait(async { self.0.get(&path.into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => None,
            read => Some(read.unwrap().into()),
        }
    }

    pub fn write(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        wait(self.0.put(&path.into(), bytes.into().into())).unwrap();
    }

    pub fn delete(&self, path: &str) {
        wait(self.0.delete(&path.into())).unwrap();
    }
}

/// On a thread of its own, so that async tests can call it too.
fn wait<T: Send>(work: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(work)).join().unwrap())
}

//! The flags that name a store.

use clap::Args;
use clap::builder::BoolishValueParser;
use quadrat_core::Result;
use quadrat_store::{Credentials, Store};

#[derive(Args)]
pub struct StoreArgs {
    /// The store: a folder, or s3://BUCKET/PREFIX
    #[arg(long, env = "QUADRAT_STORE", value_name = "URL")]
    store: String,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl StoreArgs {
    pub async fn open(&self) -> Result<Store> {
        Store::open_with(&self.store, self.credentials.allowed()).await
    }
}

/// For a command that has a store in its own folder, unless it is given another.
#[derive(Args)]
pub struct OtherStoreArgs {
    /// A store to use in place of the one in --data: a folder, or s3://BUCKET/PREFIX
    #[arg(long, env = "QUADRAT_STORE", value_name = "URL")]
    store: Option<String>,
    #[command(flatten)]
    credentials: CredentialArgs,
}

impl OtherStoreArgs {
    pub async fn open(&self) -> Result<Option<Store>> {
        let Some(url) = &self.store else { return Ok(None) };
        Store::open_with(url, self.credentials.allowed()).await.map(Some)
    }
}

#[derive(Args)]
pub struct CredentialArgs {
    /// Without AWS_ACCESS_KEY_ID, reach S3 with the role of this machine, container or pod
    #[arg(long, env = "QUADRAT_INSTANCE_CREDENTIALS", value_parser = BoolishValueParser::new())]
    instance_credentials: bool,
}

impl CredentialArgs {
    pub fn allowed(&self) -> Credentials {
        if self.instance_credentials { Credentials::KeysOrInstance } else { Credentials::Keys }
    }
}

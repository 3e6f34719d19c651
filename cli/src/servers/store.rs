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
        let store = self.credentials.open(&self.store).await?;
        super::nfs::check_shared_folder(self.store.as_ref()).map(|()| store)
    }
}

#[derive(Args)]
pub struct CredentialArgs {
    /// Without AWS_ACCESS_KEY_ID, reach S3 with the role of this machine, container or pod
    #[arg(long, env = "QUADRAT_INSTANCE_CREDENTIALS", value_parser = BoolishValueParser::new())]
    instance_credentials: bool,
}

impl CredentialArgs {
    pub async fn open(&self, url: &str) -> Result<Store> {
        Store::open_with(url, self.allowed()).await
    }

    pub fn allowed(&self) -> Credentials {
        if self.instance_credentials { Credentials::KeysOrInstance } else { Credentials::Keys }
    }
}

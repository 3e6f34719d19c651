//! Writing a large object in parts.

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectStoreExt, Result, WriteMultipart};

use crate::objects::Objects;

/// The least that S3 takes. All parts but the last are this large, as some servers insist.
pub const PART_BYTES: usize = 5 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// Dropping it takes back the parts, which S3 would keep, unlisted, for ever.
pub struct Upload(Option<WriteMultipart>);

impl Objects {
    pub async fn upload(&self, path: &Path) -> Result<Upload> {
        let upload = self.inner.put_multipart(path).await?;
        Ok(Upload(Some(WriteMultipart::new_with_chunk_size(upload, PART_BYTES))))
    }
}

impl Upload {
    /// Appends any number of bytes. A later call may be the one to report their failure.
    pub async fn put_part(&mut self, mut bytes: Bytes) -> Result<()> {
        while let Some(parts) = self.0.as_mut().filter(|_| !bytes.is_empty()) {
            parts.wait_for_capacity(PARTS_IN_FLIGHT).await?;
            parts.put(bytes.split_to(bytes.len().min(PART_BYTES)));
        }
        Ok(())
    }

    /// Makes the object appear.
    pub async fn complete(&mut self) -> Result<object_store::PutResult> {
        let completed = || object_store::Error::Generic {
            store: "upload",
            source: "it was completed already".into(),
        };
        self.0.take().ok_or_else(completed)?.finish().await
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(parts) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(parts.abort());
        }
    }
}

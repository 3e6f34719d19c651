//! Writing an object, in parts if it is large.

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectStoreExt, Result, WriteMultipart};

use crate::objects::Objects;

/// The least that S3 takes. All parts but the last are this large, as some servers insist.
const PART_BYTES: usize = 5 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// Dropping it takes back the parts, which S3 would keep, unlisted, for ever.
pub struct ObjectWriter {
    objects: Objects,
    path: Path,
    parts: Option<WriteMultipart>,
}

impl ObjectWriter {
    pub fn new(objects: Objects, path: Path) -> Self {
        Self { objects, path, parts: None }
    }

    /// The most that the parts on their way hold.
    pub fn memory_bytes(&self) -> usize {
        if self.parts.is_some() { PARTS_IN_FLIGHT * PART_BYTES } else { 0 }
    }

    /// Appends any number of bytes; a later call may be the one to report their failure. The last
    /// bytes make the object appear.
    pub async fn write(&mut self, bytes: Bytes, is_last: bool) -> quadrat_core::Result<()> {
        let written = self.put(bytes, is_last).await;
        written.map_err(|error| self.objects.failed("write", &self.path, error))
    }

    async fn put(&mut self, mut bytes: Bytes, is_last: bool) -> Result<()> {
        let store = &self.objects.inner;
        let parts = match &mut self.parts {
            Some(parts) => parts,
            // A request has the same time limit whatever its size, so only a small object goes whole.
            None if is_last && bytes.len() <= PART_BYTES => {
                return store.put(&self.path, bytes.into()).await.map(drop);
            }
            none => {
                let upload = store.put_multipart(&self.path).await?;
                none.insert(WriteMultipart::new_with_chunk_size(upload, PART_BYTES))
            }
        };
        while !bytes.is_empty() {
            parts.wait_for_capacity(PARTS_IN_FLIGHT).await?;
            parts.put(bytes.split_to(bytes.len().min(PART_BYTES)));
        }
        if let Some(parts) = self.parts.take_if(|_| is_last) {
            parts.finish().await?;
        }
        Ok(())
    }
}

impl Drop for ObjectWriter {
    fn drop(&mut self) {
        if let Some(parts) = self.parts.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(parts.abort());
        }
    }
}

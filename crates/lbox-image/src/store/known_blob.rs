//! Where a registry has a layer, so that a push need not send it again.

use std::path::Path;

use lbox_base::stored::Stored;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::manifest::Blob;
use crate::source::Endpoint;

const PULLED: &str = "pulled.json";
const PUSHED: &str = "pushed.json";

/// Noted only for bytes that were seen to be the layer, never on a manifest's word. Losing one
/// costs an upload, so a note that cannot be read or written is no error.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KnownBlob {
    pub diff_id: Digest,
    pub digest: Digest,
    pub size: u64,
    pub media_type: String,
    host: String,
    repository: String,
}

impl Stored for KnownBlob {
    const VERSION: u32 = 1;
}

impl KnownBlob {
    pub fn new(diff_id: Digest, blob: &Blob, media_type: &str, place: &Endpoint) -> Self {
        let (host, repository) = (place.host.clone(), place.repository.clone());
        let (digest, media_type) = (blob.digest.clone(), media_type.to_owned());
        Self { diff_id, digest, size: blob.size, media_type, host, repository }
    }

    /// For one of [`Image::layers`](super::Image::layers), the original first.
    pub fn of(tree: &Path) -> Vec<Self> {
        [PULLED, PUSHED].iter().filter_map(|name| Self::load(&tree.with_file_name(name)).ok()?).collect()
    }

    pub fn note_pulled(&self, tree: &Path) {
        let _ = self.save(&tree.with_file_name(PULLED));
    }

    pub fn note_pushed(&self, tree: &Path) {
        let _ = self.save(&tree.with_file_name(PUSHED));
    }

    /// Its repository, if that is another one on the same server.
    pub fn neighbour_of(&self, place: &Endpoint) -> Option<&str> {
        (self.host == place.host && self.repository != place.repository).then_some(&self.repository)
    }
}

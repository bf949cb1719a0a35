//! A volume's name, and who shares it.

use lbox_base::text::short_hash;

use super::Mounter;
use super::wanted::{SHARING, Wanted};
use crate::error::Error;
use crate::{Grant, Volume, VolumeScope, values};

impl Mounter<'_> {
    /// A shared volume that is not granted becomes the project's own.
    pub(super) fn volume(&self, wanted: &Wanted) -> Result<Volume, Error> {
        let Wanted { spec, source, .. } = wanted;
        let seed = !spec.volume_nocopy;
        let Some(name) = &spec.source else {
            return Ok(Volume { name: short_hash(&spec.target, 16), scope: VolumeScope::Anonymous, seed });
        };
        if name.contains('/') {
            return Err(Error::invalid("volume name", name, "`type=bind` to mount a path"));
        }
        if self.options.sibling_volumes.contains(name) {
            return Ok(Volume { name: file_name(name), scope: VolumeScope::Sibling, seed });
        }
        let name = file_name(name);
        let grant = Grant::SharedVolume {
            name: name.clone(),
            target: spec.target.clone(),
            read_only: spec.read_only,
        };
        let shared = wanted.has_option(&SHARING) && self.ledger.granted(grant, *source);
        Ok(Volume { name, scope: if shared { VolumeScope::Shared } else { VolumeScope::Project }, seed })
    }
}

/// Names are often made from the folder's, which can be anything. Distinct names stay distinct.
fn file_name(volume: &str) -> String {
    let plain = volume.replace(|c| !values::is_name_char(c), "_");
    let plain = plain[..plain.len().min(120)].trim_start_matches(['.', '-']);
    if plain == volume { plain.into() } else { format!("{plain}_{}", short_hash(volume, 12)) }
}

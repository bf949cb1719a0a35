//! File capabilities. Each names the root that it is good for, and a change of owners clears it.

use std::path::Path;

use rustix::fs::getxattr;

use super::Owner;

pub(super) const ATTRIBUTE: &str = "security.capability";

const REVISION: usize = 3;
/// Revision 2 ends here, and is good for U0's root. Revision 3 goes on with a uid.
const BEFORE_ROOT: usize = 20;

pub(super) fn read(file: &Path) -> Option<Vec<u8>> {
    let mut value = [0; 64];
    let length = getxattr(file, ATTRIBUTE, &mut value[..]).ok()?;
    Some(value[..length].into())
}

/// The value for a box whose root changes as the owners do.
pub(super) fn follow_root(value: &[u8], new_owner: impl Fn(Owner) -> Owner) -> Vec<u8> {
    let Some((masks, root)) = value.split_at_checked(BEFORE_ROOT) else { return value.into() };
    let root = root.try_into().map_or(0, u32::from_le_bytes);
    let (new_root, _) = new_owner((root, root));
    if new_root == root {
        return value.into();
    }
    let mut value = [masks, &new_root.to_le_bytes()].concat();
    value[REVISION] = 3;
    value
}

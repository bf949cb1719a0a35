//! Whether a service wants a GPU, which Compose has two spellings for.

use lbox_base::Result;

use super::Reading;
use super::fields::Fields;
use super::values::{items, strings};
use crate::Node;

impl Reading<'_> {
    /// Which GPUs and how many is not read: a box gets all or none.
    pub(super) fn gpu(&mut self, service: &mut Fields<'_>, node: &Node) -> Result<bool> {
        let mut wanted =
            service.node("gpus").is_some_and(|gpus| !items(gpus).is_ok_and(|all| all.is_empty()));
        let reserved =
            ["deploy", "resources", "reservations"].into_iter().try_fold(node, |node, key| node.get(key));
        let Some(reserved) = reserved.filter(|node| !node.is_null()) else { return Ok(wanted) };
        let mut reserved = Fields::new(reserved)?;
        for mut device in reserved.each("devices", Fields::new)? {
            if device.or_default("capabilities", strings)?.iter().any(|it| it == "gpu") {
                wanted = true;
            } else {
                self.does_not_honour("deploy.resources.reservations.devices");
            }
        }
        reserved.finish(self, "deploy.resources.reservations.", "cpus generic_resources memory");
        Ok(wanted)
    }
}

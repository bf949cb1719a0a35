//! Capabilities and kernel settings. They stay within the box's namespaces, so need no grant.

use super::ledger::Ledger;
use super::wishes::Wishes;
use crate::error::Error;
use crate::{Kernel, values};

pub(super) fn kernel(wishes: &Wishes<'_>, ledger: &Ledger<'_>) -> Result<Kernel, Error> {
    let mut kernel = wishes.options.kernel.clone();
    kernel.privileged |= wishes.merged.privileged;
    for capability in wishes.merged.cap_add.iter().filter(|name| !name.is_empty()) {
        kernel.cap_add.insert(values::capability(capability)?);
    }
    secured(kernel, &[wishes.merged.security_opt.as_slice(), &wishes.options.security].concat(), ledger)
}

/// Applies the security options, drops the sysctls that are the host's, and names the limits that are capped.
pub(super) fn secured(mut kernel: Kernel, security: &[String], ledger: &Ledger<'_>) -> Result<Kernel, Error> {
    for option in security {
        match option.split_once(['=', ':']).unwrap_or((option, "true")) {
            ("seccomp", "unconfined") => kernel.wide_seccomp = true,
            ("no-new-privileges", switch) => kernel.no_new_privileges = values::boolean(switch)?,
            // A box has no AppArmor profile or SELinux label of its own to turn off.
            ("apparmor", "unconfined") | ("label", "disable") => {}
            _ => ledger.notice(format!("the security option {option} is ignored: lbox does not support it")),
        }
    }
    for key in kernel.resources.beyond(&ledger.host.settings.limits.caps()) {
        ledger.notice(format!(
            "the limit on {key} is lowered to your cap: `{key}` under [limits] in your settings"
        ));
    }
    kernel.sysctls.retain(|key, _| {
        let own = is_namespaced(key);
        if !own {
            ledger.notice(format!("the sysctl {key} is ignored: it is not one of the box's own settings"));
        }
        own
    });
    Ok(kernel)
}

fn is_namespaced(key: &str) -> bool {
    // The key becomes a path under /proc/sys.
    let is_plain = key.chars().all(values::is_name_char) && !key.split('.').any(str::is_empty);
    let prefixes = ["net.", "fs.mqueue.", "kernel.msg", "kernel.shm", "kernel.sem"];
    is_plain && prefixes.iter().any(|prefix| key.starts_with(prefix))
}

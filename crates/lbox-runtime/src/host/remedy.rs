//! The command that fixes each thing a host can lack.

use std::path::Path;
use std::{env, fs};

use lbox_base::text;

/// Families of distributions that differ in how packages are installed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Distro {
    /// Ubuntu too.
    Debian,
    Fedora,
    Arch,
}

impl Distro {
    pub fn of_host() -> Option<Self> {
        Self::from_os_release(&fs::read_to_string("/etc/os-release").ok()?)
    }

    fn from_os_release(text: &str) -> Option<Self> {
        let ids = text.lines().filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
        ids.flat_map(|ids| ids.split([' ', '"', '\''])).find_map(|id| match id {
            "debian" | "ubuntu" => Some(Self::Debian),
            "fedora" | "rhel" => Some(Self::Fedora),
            "arch" => Some(Self::Arch),
            _ => None,
        })
    }
}

/// One program's package under the names that Debian, Fedora and Arch give it.
#[derive(Debug, Clone, Copy)]
pub struct Package(pub [&'static str; 3]);

pub const UIDMAP: Package = Package(["uidmap", "shadow-utils", "shadow"]);
pub const XDG_UTILS: Package = Package(["xdg-utils"; 3]);

impl Package {
    pub fn install(self) -> String {
        let [debian, fedora, arch] = self.0;
        let commands = [
            format!("`sudo apt install {debian}`"),
            format!("`sudo dnf install {fedora}`"),
            format!("`sudo pacman -S {arch}`"),
        ];
        match Distro::of_host() {
            Some(distro) => format!("run {}", commands[distro as usize]),
            None => format!("run {} or what your system has in their place", commands.join(", ")),
        }
    }
}

/// What to change when a user namespace cannot be made, or gives no capabilities.
pub fn user_namespaces() -> String {
    let is = |setting: &str, value| {
        let path = Path::new("/proc/sys").join(setting.replace('.', "/"));
        fs::read_to_string(path).is_ok_and(|current| current.trim() == value)
    };
    let set = |setting| {
        format!("run `echo {setting} | sudo tee -a /etc/sysctl.d/60-lbox.conf && sudo sysctl --system`")
    };
    if is("user.max_user_namespaces", "0") {
        set("user.max_user_namespaces=15000")
    } else if is("kernel.unprivileged_userns_clone", "0") {
        set("kernel.unprivileged_userns_clone=1")
    } else if is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        let lbox = env::current_exe().unwrap_or_else(|_| "lbox".into());
        let file = format!("/etc/apparmor.d/{}", apparmor_name(&lbox));
        let lbox = lbox.to_string_lossy().replace('\'', r"'\''");
        format!(
            "AppArmor restricts user namespaces here (kernel.apparmor_restrict_unprivileged_userns). \
             Install lbox's profile for this binary:\n\
             '{lbox}' doctor --apparmor-profile | sudo tee {file} && sudo apparmor_parser -r {file}"
        )
    } else {
        "something forbids user namespaces here; inside a container or a sandbox, run lbox on its host".into()
    }
}

/// Where the .deb puts the binary, as the profile in `packaging` says.
const PACKAGED: &str = "/usr/bin/lbox";

/// A name for each path, so that the profile of one installation does not replace another's.
fn apparmor_name(binary: &Path) -> String {
    match binary.to_string_lossy() {
        path if path == PACKAGED => "lbox".into(),
        path => format!("lbox-{}", text::short_hash(&*path, 8)),
    }
}

/// The AppArmor profile that lets the binary at this path use user namespaces.
pub fn apparmor_profile(binary: &Path) -> String {
    let mut pattern = String::new();
    for c in binary.to_string_lossy().chars() {
        if r#"\"*?[]{}^@"#.contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    include_str!("../../../../packaging/apparmor/lbox").replace(
        &format!("profile lbox \"{PACKAGED}\""),
        &format!("profile {} \"{pattern}\"", apparmor_name(binary)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derivatives_count_as_their_parent() {
        for (text, distro) in [
            ("NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\n", Some(Distro::Debian)),
            ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", Some(Distro::Fedora)),
            ("ID=endeavouros\nID_LIKE=arch\n", Some(Distro::Arch)),
            ("ID=nixos\nVERSION_ID=debian\n", None),
        ] {
            assert_eq!(Distro::from_os_release(text), distro, "{text}");
        }
    }

    #[test]
    fn each_installation_has_a_profile_of_its_own() {
        let names = [PACKAGED, "/usr/local/bin/lbox", "/home/a/.cargo/bin/lbox"].map(|path| {
            let name = apparmor_name(path.as_ref());
            assert!(apparmor_profile(path.as_ref()).contains(&format!("profile {name} \"{path}\"")));
            name
        });
        assert!(names[0] == "lbox" && names[1] != names[0] && names[2] != names[1], "{names:?}");
    }

    #[test]
    fn the_profile_matches_one_path_literally() {
        let profile = apparmor_profile(Path::new("/opt/my tools/{a,b}*/lbox"));
        assert!(profile.contains(r#" "/opt/my tools/\{a,b\}\*/lbox" flags"#), "{profile}");
    }
}

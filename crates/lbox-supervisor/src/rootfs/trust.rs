//! Has a container's programs trust more certificate authorities than its image does.
//!
//! They are added to the image's own stores, which need no variable and so count under `sudo` too.
//! Programs that bring their own list are led to [`CA_BUNDLE`] by [`CA_VARIABLES`].

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use lbox_base::{Context, Result};
use lbox_plan::Env;
use lbox_runtime::fs::{Mount, Owner, Root, Stage, fd_path};
use rustix::fs::{Mode, OFlags, ResolveFlags, mkdirat, openat2, unlinkat};

/// A link to the image's store, so that later changes to that count. A copy, if that is read-only.
pub const CA_BUNDLE: &str = "/.lbox/ca/bundle.pem";
pub const CA_VARIABLES: [&str; 7] = [
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];
pub const CA_STORES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// What `update-ca-certificates` and `update-ca-trust` make the stores from, also once they are installed.
const ANCHORS: [&str; 2] = ["/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"];
const ANCHOR: &str = "lbox.crt";
const BEGIN: &str = "\n# Added by lbox\n";
const END: &str = "# End of what lbox added\n";
const MAX_STORE: u64 = 16 << 20;

#[derive(Debug)]
pub(crate) struct Trust {
    /// What the container sees as the folder of [`CA_BUNDLE`].
    shelf: PathBuf,
    /// The box's root.
    owner: Owner,
}

impl Trust {
    pub(super) fn create(stage: &Stage, owner: Owner) -> Result<Self> {
        Ok(Self { shelf: stage.dir("ca")?, owner })
    }

    pub(super) fn mount(&self, root: &Root) -> Result<()> {
        root.mount_over("/.lbox/ca", &Mount::bind(&self.shelf)?.read_only()?)
    }

    /// Puts `pem` in place of whatever was added before, and gives notices for the user.
    pub fn set(&self, root: &Root, pem: &str, variables: &Env) -> Result<Vec<String>> {
        let own = OwnFiles { root, owner: self.owner };
        let was_set = || own.open(&Path::new(ANCHORS[0]).join(ANCHOR), OFlags::PATH).is_ok();
        if pem.is_empty() && self.shelf.join("bundle.pem").symlink_metadata().is_err() && !was_set() {
            return Ok(Vec::new());
        }
        // What cannot be changed is passed over: the variables still lead to the certificates.
        for folder in ANCHORS {
            let _ = own.set_anchor(folder.as_ref(), pem);
        }
        let in_image = |path: &str| root.open_at(path, OFlags::PATH).and_then(|file| read(&file.into()));
        let main = CA_STORES.into_iter().find_map(|path| Some((path, in_image(path).ok()?)));
        let (main, text) = main.unwrap_or_else(|| {
            // The variables replace a program's own list, so they must lead to the public authorities too.
            let of_host = CA_STORES.iter().find_map(|path| fs::read_to_string(path).ok()).unwrap_or_default();
            let _ = own.write(CA_STORES[0].as_ref(), &of_host);
            (CA_STORES[0], of_host)
        });
        let extended: Vec<_> = CA_STORES.into_iter().filter(|path| own.extend(path, pem).is_ok()).collect();
        self.publish(|new| {
            if extended.contains(&main) {
                return symlink(main, new);
            }
            fs::write(new, with_added(&text, pem))?;
            fs::set_permissions(new, Permissions::from_mode(0o644))
        })?;

        let named = CA_VARIABLES.iter().filter_map(|name| variables.get_key_value(*name));
        let failed = named.filter(|(_, path)| *path != CA_BUNDLE && own.extend(path, pem).is_err());
        let notice = |(name, path)| {
            format!("{name} names {path}, to which lbox cannot add certificates; set it to {CA_BUNDLE}")
        };
        Ok(failed.filter(|_| !pem.is_empty()).map(notice).collect())
    }

    fn publish(&self, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let new = self.shelf.join("new");
        let _ = fs::remove_file(&new);
        make(&new)
            .and_then(|()| fs::rename(&new, self.shelf.join("bundle.pem")))
            .context("cannot write the box's certificates")
    }
}

/// The container's own files. Whatever links it has made, nothing that is mounted is reached.
struct OwnFiles<'a> {
    root: &'a Root,
    owner: Owner,
}

impl OwnFiles<'_> {
    fn open(&self, path: &Path, flags: OFlags) -> io::Result<File> {
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS | ResolveFlags::NO_XDEV;
        Ok(openat2(self.root, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve)?.into())
    }

    fn extend(&self, path: &str, pem: &str) -> io::Result<()> {
        let place = self.open(path.as_ref(), OFlags::PATH)?;
        let old = read(&place)?;
        let new = with_added(&old, pem);
        if new == old { Ok(()) } else { overwrite(&place, &new) }
    }

    fn set_anchor(&self, folder: &Path, pem: &str) -> io::Result<()> {
        if pem.is_empty() {
            return Ok(unlinkat(self.open(folder, OFlags::PATH)?, ANCHOR, rustix::fs::AtFlags::empty())?);
        }
        if folder != ANCHORS[0] {
            self.open(folder, OFlags::PATH)?;
        }
        self.write(&folder.join(ANCHOR), pem)
    }

    fn write(&self, path: &Path, text: &str) -> io::Result<()> {
        let place = self.ensure(path, false)?;
        if read(&place)? == text { Ok(()) } else { overwrite(&place, text) }
    }

    /// Makes what is missing, as the box's root would.
    fn ensure(&self, path: &Path, is_folder: bool) -> io::Result<File> {
        let (parent, name) = match (self.open(path, OFlags::PATH), path.parent().zip(path.file_name())) {
            (Err(error), Some(parts)) if error.kind() == ErrorKind::NotFound => parts,
            (found, _) => return found,
        };
        let (parent, mode) = (self.ensure(parent, true)?, if is_folder { 0o755 } else { 0o644 });
        let mut flags = OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if is_folder {
            mkdirat(&parent, name, Mode::RWXU)?;
            flags |= OFlags::DIRECTORY;
        } else {
            flags |= OFlags::CREATE | OFlags::EXCL;
        }
        let made = File::from(rustix::fs::openat(&parent, name, flags, Mode::empty())?);
        fchown(&made, Some(self.owner.0), Some(self.owner.1))?;
        made.set_permissions(Permissions::from_mode(mode)).map(|()| made)
    }
}

/// Opens only a regular file, and never waits: the box may have put anything there.
fn reopen(place: &File, access: OFlags) -> io::Result<File> {
    let found = place.metadata()?;
    if !found.is_file() || found.len() > MAX_STORE {
        return Err(ErrorKind::InvalidData.into());
    }
    Ok(rustix::fs::open(fd_path(place), access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

fn read(place: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    reopen(place, OFlags::RDONLY)?.take(MAX_STORE).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Without emptying it first, since programs may be reading it.
fn overwrite(place: &File, text: &str) -> io::Result<()> {
    let file = reopen(place, OFlags::WRONLY)?;
    file.write_all_at(text.as_bytes(), 0)?;
    file.set_len(text.len() as u64)
}

fn with_added(store: &str, pem: &str) -> String {
    let around = store.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) = around.unwrap_or((store, ""));
    if pem.is_empty() { [before, after].concat() } else { [before, after, BEGIN, pem, END].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_added_is_replaced_and_the_rest_stays() {
        let first = with_added("image\n", "one\n") + "later\n";
        assert_eq!(with_added(&first, "two\n"), format!("image\nlater\n{BEGIN}two\n{END}"));
        assert_eq!(with_added(&first, ""), "image\nlater\n");
    }
}

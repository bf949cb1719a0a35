//! A web server with files and git repositories, for `ADD`.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use crate::rig::{Layer, PUBLIC_ADDRESS, Run, Server, World};

pub const SITE: &str = "files.example.org";
/// The `Last-Modified` of every file, in seconds.
pub const MODIFIED: &str = "1445412480";

/// `project.git` has the tag `v1`, and after it `main` and `topic`. The branch `nested` has a submodule.
const REPOSITORIES: &str = "
    export HOME=$PWD
    git config --global user.name Test; git config --global user.email test@example.org
    commit() { echo $1 > version; git add --all; git commit --quiet --message $1; }
    git init --quiet --initial-branch main library.git; cd library.git; commit library
    git init --quiet --initial-branch main ../project.git; cd ../project.git
    mkdir docs; echo guide > docs/guide; echo run > run.sh; chmod 755 run.sh
    ln -s version link; ln -s /etc outside
    commit one; git tag --annotate --message v1 v1
    commit two
    git switch --quiet --create topic; commit topic
    git switch --quiet --create nested
    git -c protocol.file.allow=always submodule --quiet add ../library.git library; commit nested
    git switch --quiet main
";

/// Serves `/hello.txt`, `/archive.tar`, `/project.git` and whatever [`Site::put`] adds. `/to/URL` redirects,
/// and all below `/private` asks for a password.
pub struct Site {
    pub server: Server,
    folder: PathBuf,
}

impl Site {
    /// On the world's internet, as [`SITE`].
    pub fn start(world: &World) -> Self {
        let folder = world.path().join("site");
        world.root.write(&folder.join("hello.txt"), "hello\n");
        world.root.write(&folder.join("archive.tar"), archive());
        Run::new("sh").args(["-ec", REPOSITORIES]).dir(&folder).ok();
        world.dns.add(SITE, PUBLIC_ADDRESS);
        Self { server: world.on_internet(|| serve(&folder, (PUBLIC_ADDRESS, 80))), folder }
    }

    pub fn serve_also(&self, address: (&str, u16)) -> Server {
        serve(&self.folder, address)
    }

    pub fn put(&self, name: &str, content: &str) {
        std::fs::write(self.folder.join(name), content).unwrap();
    }

    /// Runs git in `project.git`.
    pub fn git(&self, arguments: &str) -> String {
        let git = Run::new("git").env("HOME", &self.folder).dir(self.folder.join("project.git"));
        git.args(arguments.split(' ')).ok().stdout.trim().into()
    }
}

pub fn archive() -> Vec<u8> {
    let top = Layer::new().folder("top").mode(0o750).owner(12, 34);
    let files = top.file("top/file", "packed\n").owner(1000, 50).file("top/setuid", "x").mode(0o4755);
    files.symlink("top/link", "file").hard_link("top/same", "top/file").mode(0o644).owner(1000, 50).into_tar()
}

fn serve(folder: &Path, address: (&str, u16)) -> Server {
    let folder = folder.to_owned();
    Server::requests_to(address, move |head, mut stream| {
        let (status, body) = answer(&folder, head, &mut stream)?;
        write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())?;
        stream.write_all(&body)
    })
}

/// A status with any headers, and a body.
fn answer(folder: &Path, head: &str, stream: &mut TcpStream) -> io::Result<(String, Vec<u8>)> {
    let target = head.split(' ').nth(1).unwrap_or_default();
    let path = target.split('?').next().unwrap_or_default().trim_start_matches('/');
    let header = |name: &str| head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let upload_pack = |repository: &str| {
        let git = Run::new("git").env("GIT_PROTOCOL", header("Git-Protocol").unwrap_or_default());
        git.args(["upload-pack", "--stateless-rpc"]).arg(folder.join(repository))
    };
    let of_git = |kind| format!("200 OK\r\nContent-Type: application/x-git-upload-pack-{kind}");

    Ok(if let Some(location) = target.strip_prefix("/to/") {
        (format!("302 Found\r\nLocation: {location}"), Vec::new())
    } else if path.starts_with("private") {
        ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"site\"".into(), Vec::new())
    } else if let Some(repository) = path.strip_suffix("/info/refs") {
        let references = upload_pack(repository).arg("--advertise-refs").output().stdout_bytes;
        (of_git("advertisement"), [b"001e# service=git-upload-pack\n0000".as_slice(), &references].concat())
    } else if let Some(repository) = path.strip_suffix("/git-upload-pack") {
        let mut request = vec![0; header("Content-Length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut request)?;
        (of_git("result"), upload_pack(repository).stdin(request).output().stdout_bytes)
    } else if let Ok(content) = std::fs::read(folder.join(path.replace("%20", " "))) {
        ("200 OK\r\nLast-Modified: Wed, 21 Oct 2015 07:28:00 GMT".into(), content)
    } else {
        ("404 Not Found".into(), Vec::new())
    })
}

//! Debian's `docker-registry`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{Content, User};

/// `me:secret`
pub const LOGIN: &str = "bWU6c2VjcmV0";

pub struct Registry {
    process: Child,
    pub port: u16,
}

impl Registry {
    pub fn start(user: &User, auth: serde_json::Value) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let http = json!({"addr": format!("127.0.0.1:{port}")});
        let mut config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": http});
        if !auth.is_null() {
            config["auth"] = auth;
        }
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(user.write("registry.yml", config.to_string()));
        let process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut registry = Self { process, port };
        let mut log = BufReader::new(registry.process.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("listening on")), "docker-registry did not start");
        std::thread::spawn(move || log.for_each(drop));
        registry
    }

    /// Lets only [`LOGIN`] in.
    pub fn private(user: &User) -> Self {
        // bcrypt of `secret`.
        let passwords =
            user.write("htpasswd", "me:$2y$04$Y2pkbtVoqm4pVJAex1Du7..O/c2ug5VaTgS9Ddm8y7dS5U5sR8BEm\n");
        Self::start(user, json!({"htpasswd": {"realm": "test", "path": passwords}}))
    }

    pub fn push(&self, content: &Content) {
        for (digest, blob) in content.0.iter().filter(|(name, _)| *name != "latest") {
            let reply = self.send("POST /v2/base/blobs/uploads/", "application/octet-stream", b"");
            let location = reply.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
            self.send(&format!("PUT {location}&digest={digest}"), "application/octet-stream", blob);
        }
        let kind = "application/vnd.oci.image.manifest.v1+json";
        self.send("PUT /v2/base/manifests/latest", kind, &content.0["latest"]);
    }

    fn send(&self, request: &str, kind: &str, body: &[u8]) -> String {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        let headers = format!("Host: localhost\r\nAuthorization: Basic {LOGIN}\r\nContent-Type: {kind}");
        write!(socket, "{request} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
        socket.write_all(body).unwrap();
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.0 20"), "{reply}");
        reply
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

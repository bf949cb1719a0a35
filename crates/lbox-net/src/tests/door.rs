use super::*;
use crate::EditorAddress;

struct Editor {
    lbox: TestBox,
    address: EditorAddress,
    heard: servers::Seen,
}

impl Editor {
    /// It echoes WebSockets, never finishes `/stream`, and tries to replace the door's cookie.
    fn new() -> Self {
        let lbox = TestBox::new();
        let path = lbox.files.path().join("editor");
        let (listener, heard) = (UnixListener::bind(&path).unwrap(), servers::Seen::default());
        let requests = heard.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = head(&mut stream);
                let reply = if request.contains("websocket") {
                    "101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"
                } else if request.contains("/stream") {
                    "200 OK\r\nContent-Length: 99\r\n\r\nfirst part\r\n\r\n"
                } else {
                    "204 No Content\r\nSet-Cookie: lbox-editor=x\r\nSet-Cookie: own=1\r\n\r\n"
                };
                requests.lock().unwrap().push(request);
                write!(stream, "HTTP/1.1 {reply}").unwrap();
                thread::spawn(move || io::copy(&mut &stream, &mut &stream));
            }
        });
        let address = lbox.control.publish_editor(path.display().to_string(), None).unwrap();
        Self { lbox, address, heard }
    }

    fn connect(&self) -> TcpStream {
        connect((Ipv4Addr::LOCALHOST, self.address.port)).unwrap()
    }

    /// Sends lines joined by `|`, with the door's own values put in, and returns the reply's head.
    fn send(&self, stream: &mut TcpStream, target: &str, headers: &str) -> String {
        let EditorAddress { name, port, token } = &self.address;
        let request = format!("GET {target} HTTP/1.1|{headers}||")
            .replace("ADMITTED", "Host: NAME:PORT|Cookie: lbox-editor=TOKEN")
            .replace("NAME", name)
            .replace("PORT", &port.to_string())
            .replace("TOKEN", token);
        stream.write_all(request.replace('|', "\r\n").as_bytes()).unwrap();
        head(stream)
    }

    fn get(&self, target: &str, headers: &str) -> String {
        self.send(&mut self.connect(), target, headers)
    }
}

#[test]
fn the_token_becomes_a_cookie_and_neither_reaches_the_box() {
    let editor = Editor::new();
    let EditorAddress { token, .. } = &editor.address;
    let welcome = editor.get("/?a=%2F&tkn=TOKEN&b", "Host: NAME:PORT");
    assert_has(&welcome, &format!("location: {}/?a=%2F&b\r\n", editor.address.origin()));
    assert_has(&welcome, &format!("set-cookie: lbox-editor={token}; Path=/; HttpOnly; SameSite=Lax\r\n"));

    let page = editor.get("/", "Host: NAME:PORT|Cookie: a=1; lbox-editor=TOKEN; b=2|Referer: /?tkn=TOKEN");
    for part in ["204", "set-cookie: own=1", "frame-ancestors 'self'", "referrer-policy: same-origin"] {
        assert_has(&page, part);
    }
    assert!(!page.contains("lbox-editor"), "{page}");
    let heard = editor.heard.lock().unwrap().concat();
    assert_has(&heard, "cookie: a=1; b=2\r\n");
    assert!(!heard.contains(token), "{heard}");
}

#[test]
fn who_passes() {
    let editor = Editor::new();
    let cross_site = "ADMITTED|Sec-Fetch-Site: cross-site|Sec-Fetch-Mode: navigate|Sec-Fetch-Dest:";
    for (target, headers, status) in [
        ("/", "ADMITTED", 204),
        ("/", "ADMITTED|Origin: http://NAME:PORT|Sec-Fetch-Site: same-origin", 204),
        ("/", &format!("{cross_site} document"), 204),
        ("/", &format!("{cross_site} iframe"), 403),
        ("/", "Host: NAME:PORT", 403),
        ("/?tkn=", "Host: NAME:PORT", 403),
        ("/?tkn=TOKEN0", "Host: NAME:PORT", 403),
        ("/", "Host: NAME:PORT|Cookie: lbox-editor=", 403),
        ("/?tkn=TOKEN", "Host: localhost:PORT", 403),
        ("/?tkn=TOKEN", "Host: NAME", 403),
        ("/", "ADMITTED|Host: rebound.test:PORT", 403),
        ("http://rebound.test/", "ADMITTED", 403),
        ("/", "ADMITTED|Origin: null", 403),
        ("/", "ADMITTED|Origin: http://NAME:3000|Upgrade: websocket|Connection: upgrade", 403),
        ("/", "ADMITTED|Sec-Fetch-Site: same-site|Sec-Fetch-Mode: no-cors", 403),
    ] {
        assert_has(&editor.get(target, headers), &format!("HTTP/1.1 {status} "));
        assert_eq!(editor.heard.lock().unwrap().drain(..).count(), usize::from(status == 204), "{headers}");
    }
    assert_eq!(get(([203, 0, 113, 5], editor.address.port), "x"), "ConnectionRefused");
}

#[test]
fn every_request_on_a_connection_is_checked() {
    let editor = Editor::new();
    let mut stream = editor.connect();
    assert_has(&editor.send(&mut stream, "/", "ADMITTED"), "HTTP/1.1 204");
    assert_has(&editor.send(&mut stream, "/", "Host: NAME:PORT"), "HTTP/1.1 403");
}

#[test]
fn replies_are_streamed() {
    let editor = Editor::new();
    let mut stream = editor.connect();
    assert_has(&editor.send(&mut stream, "/stream", "ADMITTED"), "HTTP/1.1 200");
    assert_has(&head(&mut stream), "first part");
}

#[test]
fn websockets_pass_and_are_counted() {
    let editor = Editor::new();
    let windows = || {
        let status = editor.lbox.control.status().unwrap();
        (status.editor_windows, status.editor_idle_seconds.is_some())
    };
    assert_eq!(windows(), (0, false));
    let mut stream = editor.connect();
    assert_has(&editor.send(&mut stream, "/", "ADMITTED|Upgrade: websocket|Connection: upgrade"), " 101 ");
    stream.write_all(b"frame\r\n\r\n").unwrap();
    assert_eq!((head(&mut stream).trim(), windows()), ("frame", (1, false)));
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!((stream.read(&mut [0]).unwrap(), windows()), (0, (0, true)));
}

#[test]
fn an_origin_is_kept_if_its_port_is_free_and_wholly_replaced_if_not() {
    let editor = Editor::new();
    let publish = |lbox: &TestBox, preferred: &EditorAddress| {
        let missing = lbox.files.path().join("missing").display().to_string();
        lbox.control.publish_editor(missing, Some(preferred.clone())).unwrap()
    };
    let first = &editor.address;
    assert_eq!(&publish(&editor.lbox, first), first);
    assert_has(&editor.get("/", "ADMITTED"), "502 Bad Gateway");

    let moved = publish(&TestBox::on_this_host(&[]), first);
    assert!(moved.port != first.port && moved.name != first.name && moved.token != first.token);
    let again = publish(&TestBox::new(), first);
    assert_eq!((again.origin(), again.token.len()), (first.origin(), first.token.len()));
    assert_ne!(again.token, first.token);
}

//! HTTP requests from the world's host.

use super::Run;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

/// One request, made by curl with these options. Redirects are not followed.
#[track_caller]
pub fn curl(url: &str, options: &[&str]) -> Response {
    let output = Run::new("curl")
        .args(["--disable", "--silent", "--show-error", "--include"])
        .args(options)
        .arg(url)
        .ok();
    let (head, body) = output.stdout.split_once("\r\n\r\n").unwrap();
    let status = head.split_whitespace().nth(1).unwrap().parse().unwrap();
    Response { status, head: head.into(), body: body.into() }
}

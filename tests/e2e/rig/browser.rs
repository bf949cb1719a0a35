//! Headless Chromium, driven over WebDriver.

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use serde_json::{Value, json};

use super::{Run, Running, World, poll, target_dir};

/// WebDriver's codes for keys that have no character.
pub mod key {
    pub const ENTER: char = '\u{e007}';
    pub const SHIFT: char = '\u{e008}';
    pub const CONTROL: char = '\u{e009}';
    pub const ESCAPE: char = '\u{e00c}';
    pub const F1: char = '\u{e031}';
}

const DRIVER: &str = "http://127.0.0.1:9515";

/// One at a time in a world. If the test fails, dropping it leaves a screenshot.
#[derive(Debug)]
pub struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    pub fn start(world: &World) -> Self {
        Self::start_with(world, &["--no-proxy-server"])
    }

    /// Reaches loopback through the SOCKS proxy at this port. Other names still do not resolve.
    pub fn through_socks(world: &World, port: u16) -> Self {
        let proxy = format!("--proxy-server=socks5://127.0.0.1:{port}");
        Self::start_with(world, &[&proxy, "--proxy-bypass-list=*;<-loopback>"])
    }

    fn start_with(world: &World, proxy: &[&str]) -> Self {
        let home = world.path().join("browser");
        let driver = Run::new(on_path("chromedriver")).arg("--port=9515").env("HOME", &home).spawn();
        driver.expect("started successfully");
        let arguments = [
            "--headless",
            // Chromium has no sandbox for root, as whom these tests run.
            "--no-sandbox",
            "--disable-gpu",
            // With WebGL the terminal draws on a canvas, where its text cannot be read.
            "--disable-3d-apis",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
            "--window-size=1280,800",
            "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
        ];
        let arguments = [&arguments, proxy].concat();
        let options = json!({ "binary": on_path("chromium"), "args": arguments });
        let capabilities = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options } } });
        let session = request("POST", &format!("{DRIVER}/session"), Some(capabilities)).unwrap();
        Self {
            session: format!("{DRIVER}/session/{}", session["sessionId"].as_str().unwrap()),
            _driver: driver,
        }
    }

    pub fn open(&self, url: &str) {
        self.post("url", json!({ "url": url }));
    }

    /// Runs a function's body in the page, and awaits what it returns.
    pub fn run(&self, script: &str, arguments: &[&str]) -> Value {
        self.post("execute/sync", json!({ "script": script, "args": arguments }))
    }

    /// Whether an element that matches a CSS selector holds `text`.
    pub fn shows(&self, selector: &str, text: &str) -> bool {
        let script = r"return [...document.querySelectorAll(arguments[0])]
            .some((element) => element.textContent.replaceAll('\u00a0', ' ').includes(arguments[1]))";
        self.run(script, &[selector, text]) == true
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        let found = poll(|| self.shows(selector, text).then_some(())).is_some();
        assert!(found, "no {selector} with {text:?} in:\n{}", self.text());
    }

    /// The page's visible text.
    pub fn text(&self) -> String {
        self.run("return document.body.innerText", &[]).as_str().unwrap_or_default().into()
    }

    /// Types into whatever has the focus. A line break is Enter.
    pub fn type_text(&self, text: &str) {
        let keys = text.chars().map(|key| if key == '\n' { key::ENTER } else { key });
        self.keyboard(keys.flat_map(|key| [("keyDown", key), ("keyUp", key)]));
    }

    /// Presses keys together.
    pub fn press(&self, keys: &[char]) {
        let down = keys.iter().map(|key| ("keyDown", *key));
        self.keyboard(down.chain(keys.iter().rev().map(|key| ("keyUp", *key))));
    }

    /// Saves `target/screenshots/NAME.png`.
    pub fn screenshot(&self, name: &str) -> PathBuf {
        self.try_screenshot(name).unwrap()
    }

    fn try_screenshot(&self, name: &str) -> Option<PathBuf> {
        let picture = request("GET", &format!("{}/screenshot", self.session), None).ok()?;
        let picture = base64::engine::general_purpose::STANDARD.decode(picture.as_str()?).ok()?;
        let path = target_dir().join(format!("screenshots/{name}.png"));
        fs::create_dir_all(path.parent()?).ok()?;
        fs::write(&path, picture).ok().map(|()| path)
    }

    fn keyboard(&self, events: impl Iterator<Item = (&'static str, char)>) {
        let events: Vec<_> = events.map(|(kind, key)| json!({ "type": kind, "value": key })).collect();
        self.post("actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": events }] }));
    }

    fn post(&self, command: &str, body: Value) -> Value {
        request("POST", &format!("{}/{command}", self.session), Some(body)).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let test = std::thread::current().name().unwrap_or("test").replace("::", "-");
            eprintln!("screenshot: {:?}", self.try_screenshot(&format!("failed-{test}")));
        }
        let _ = request("DELETE", &self.session, None);
    }
}

fn request(method: &str, url: &str, body: Option<Value>) -> Result<Value, String> {
    let mut curl = Run::new("curl").args(["--disable", "--silent", "--show-error", "--fail-with-body"]);
    if let Some(body) = body {
        curl = curl.args(["--header", "Content-Type: application/json", "--data-raw", &body.to_string()]);
    }
    let output = curl.args(["--request", method, url]).spawn().finish().ok_or("the browser hung")?;
    match serde_json::from_str::<Value>(&output.stdout) {
        Ok(mut answer) if output.code == 0 => Ok(answer["value"].take()),
        _ => Err(output.to_string()),
    }
}

#[track_caller]
fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is missing: run scripts/test"))
}

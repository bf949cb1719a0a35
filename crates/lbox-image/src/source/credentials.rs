//! Logins from Docker's and Podman's files and credential helpers.
//!
//! A broken file or helper is only a warning: most images are public and need neither.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fmt, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::{Environment, without_scheme};
use crate::reference::{DOCKER_HUB, canonical_host};

/// The name under which Docker files its Hub login.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

pub enum Credentials {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token.
    IdentityToken(String),
}

impl fmt::Debug for Credentials {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Credentials(..)")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    auths: Option<BTreeMap<String, Login>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

pub fn find(
    host: &str,
    repository: &str,
    environment: &Environment,
    warnings: &mut Vec<String>,
) -> Option<Credentials> {
    files(environment).find_map(|path| {
        let mut warn = |cause: String| {
            let warning = format!("ignoring credentials in {}: {cause}", path.display());
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        };
        let file = read(&path).map_err(&mut warn).ok()??;
        let helped =
            file.helper(host).and_then(|helper| ask(helper, host, environment).map_err(&mut warn).ok()?);
        helped.or_else(|| file.login(host, repository)?.credentials().map_err(&mut warn).ok()?)
    })
}

fn files(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let docker = environment.path("DOCKER_CONFIG").unwrap_or_else(|| environment.home.join(".docker"));
    let files = [
        environment.path("REGISTRY_AUTH_FILE"),
        environment.path("XDG_RUNTIME_DIR").map(|dir| dir.join("containers/auth.json")),
        Some(environment.config_home().join("containers/auth.json")),
        Some(docker.join("config.json")),
    ];
    files.into_iter().flatten()
}

fn read(path: &Path) -> Result<Option<File>, String> {
    match fs::read(path) {
        // serde's own message could quote a secret.
        Ok(json) => {
            serde_json::from_slice(&json).map_err(|error| format!("line {} is malformed", error.line()))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

impl File {
    fn helper(&self, host: &str) -> Option<&str> {
        let own = self.cred_helpers.iter().flatten().find(|(key, _)| scope(key) == host);
        let helper = own.map(|(_, helper)| helper).or(self.creds_store.as_ref());
        helper.map(String::as_str).filter(|helper| !helper.is_empty())
    }

    /// Podman can tie a login to part of a registry; the closest one wins.
    fn login(&self, host: &str, repository: &str) -> Option<&Login> {
        let name = format!("{host}/{repository}/");
        let scoped = self.auths.iter().flatten().map(|(key, login)| (scope(key) + "/", login));
        let covering = scoped.filter(|(scope, _)| name.starts_with(scope));
        covering.max_by_key(|(scope, _)| scope.len()).map(|(_, login)| login)
    }
}

/// The `HOST[/PATH]` that a key stands for. The path of a URL is the API's, and means nothing.
fn scope(key: &str) -> String {
    match without_scheme(key).trim_end_matches('/').split_once('/') {
        Some((host, _)) if key.contains("://") => canonical_host(host),
        Some((host, path)) => format!("{}/{path}", canonical_host(host)),
        None => canonical_host(without_scheme(key).trim_end_matches('/')),
    }
}

impl Login {
    fn credentials(&self) -> Result<Option<Credentials>, String> {
        if !self.identitytoken.is_empty() {
            return Ok(Some(Credentials::IdentityToken(self.identitytoken.clone())));
        }
        if self.auth.is_empty() {
            let (user, password) = (self.username.clone(), self.password.clone());
            return Ok((!user.is_empty()).then_some(Credentials::Password { user, password }));
        }
        let decoded = BASE64_STANDARD.decode(&self.auth).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
        let (user, password) = pair.ok_or("`auth` is not USER:PASSWORD in base64")?;
        Ok(Some(Credentials::Password { user: user.into(), password: password.into() }))
    }
}

fn ask(helper: &str, host: &str, environment: &Environment) -> Result<Option<Credentials>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }

    let program = format!("docker-credential-{helper}");
    // With a slash it would be looked up in the current folder, which a box can write.
    if helper.contains('/') {
        return Err(format!("`{helper}` is not a helper's name"));
    }
    let key = if host == DOCKER_HUB { DOCKER_HUB_KEY } else { host };
    let output = run(&program, key, environment).map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let unknown = said.contains("credentials not found");
        return if unknown { Ok(None) } else { Err(format!("{program} failed: {:.200}", said.trim())) };
    }
    let answer =
        serde_json::from_slice(&output.stdout).map_err(|_| format!("{program} gave no valid answer"))?;
    Ok(match answer {
        Answer { secret, .. } if secret.is_empty() => None,
        Answer { username, secret } if username == "<token>" => Some(Credentials::IdentityToken(secret)),
        Answer { username, secret } => Some(Credentials::Password { user: username, password: secret }),
    })
}

fn run(program: &str, key: &str, environment: &Environment) -> io::Result<std::process::Output> {
    // Written first, so that a helper that exits without reading cannot break the pipe.
    let (input, mut writer) = io::pipe()?;
    writer.write_all(key.as_bytes())?;
    drop(writer);
    let mut command = Command::new(program);
    command.arg("get").current_dir("/").env_clear().envs(&environment.variables);
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).output()
}

//! The editor's command lines. Every path here is a path in the box.

use super::{EDITOR_MOUNT, EDITOR_RUNTIME_MOUNT, Editor, Flavor};

impl Editor {
    /// Serves the editor on a unix socket, replacing a stale one. `?folder=PATH` in the URL opens a folder.
    ///
    /// The server asks for no password, so only a proxy that does may reach the socket. That proxy
    /// must pass the `Host` header on unchanged: the editor makes its own URLs from it.
    pub fn serve_command(&self, socket: &str, data_dir: &str) -> Vec<String> {
        let mut command = vec![format!("{EDITOR_RUNTIME_MOUNT}/serve"), socket.into(), data_dir.into()];
        command.extend(self.base_command(data_dir));
        let (listen, options): (_, &[&str]) = match self.flavor {
            // Its proxy would serve the box's web pages from the editor's own origin.
            Flavor::CodeServer => (
                "--socket",
                &[
                    "--auth=none",
                    "--disable-telemetry",
                    "--disable-update-check",
                    "--disable-getting-started-override",
                    "--disable-proxy",
                ],
            ),
            Flavor::OpenVsCodeServer => (
                "--socket-path",
                &["--without-connection-token", "--telemetry-level=off", "--without-browser-env-var"],
            ),
        };
        command.extend([format!("{listen}={socket}"), "--disable-workspace-trust".into()]);
        command.extend(options.iter().map(|option| option.to_string()));
        command
    }

    /// Installs extensions, given as ids or paths of `.vsix` files, and exits. Those that fail are named in
    /// the file `failures`.
    pub fn install_command(
        &self,
        data_dir: &str,
        failures: &str,
        extensions: &[impl AsRef<str>],
    ) -> Vec<String> {
        let mut command = vec![format!("{EDITOR_RUNTIME_MOUNT}/install"), failures.into()];
        command.extend(self.base_command(data_dir));
        // Joined by `=`, so that no name is taken for an option.
        command.extend(extensions.iter().map(|name| format!("--install-extension={}", name.as_ref())));
        if extensions.is_empty() {
            // With nothing to do, the editor would start serving, on a TCP port.
            command.push("--list-extensions".into());
        }
        command
    }

    fn base_command(&self, data_dir: &str) -> Vec<String> {
        vec![
            format!("{EDITOR_RUNTIME_MOUNT}/node"),
            format!("{EDITOR_MOUNT}/{}", self.flavor.entry()),
            match self.flavor {
                Flavor::CodeServer => format!("--config={data_dir}/config.yaml"),
                Flavor::OpenVsCodeServer => format!("--server-data-dir={data_dir}"),
            },
            format!("--user-data-dir={data_dir}/data"),
            format!("--extensions-dir={data_dir}/extensions"),
        ]
    }
}

//! A grant in the words of the question that the user answers.

use std::net::SocketAddr;

use lbox_base::text::one_line;

use crate::{Desktop, Exposed, Grant, NetMode, Task, devices};

impl Grant {
    /// One line in plain words, safe to print.
    pub fn description(&self) -> String {
        self.lines().join(" ")
    }

    /// What is asked, and then each line of each command. Safe to print.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![match self.exposes() {
            [] => self.action(),
            exposes => {
                format!("DANGER: this gives the box {}. {}", Exposed::in_words(exposes), self.action())
            }
        }];
        if let Self::Initialize { tasks } = self {
            for command in tasks.iter().map(command_line) {
                lines.extend(format!("$ {}", command.replace('\n', "\n> ")).split('\n').map(String::from));
            }
        }
        lines.iter().map(|line| visible(line)).collect()
    }

    fn action(&self) -> String {
        let access = |read_only: &bool| if *read_only { "read" } else { "read and change" };
        match self {
            Self::Folder { path, .. } => format!("Let the box read and change all of {}", path.display()),
            Self::Nested { outer } => format!(
                "Make a box in a folder where the box of {} can write. That box may have written this \
                 configuration, and its limits, such as a closed network, do not hold in the new one",
                outer.display()
            ),
            Self::GitRoot { path, .. } => {
                format!("Let the box read and change the whole git repository at {}", path.display())
            }
            Self::Initialize { .. } => "Run on your computer, outside the box, as you:".into(),
            Self::Mount { source, target, is_socket: true, .. } => format!(
                "Let the box connect to the socket {}, and do all that its service allows (mounted at {target})",
                source.display()
            ),
            Self::Mount { source, target, read_only, .. } => {
                format!("Let the box {} {} (mounted at {target})", access(read_only), source.display())
            }
            Self::EnvFile { path } => format!("Give the box the variables in {}", path.display()),
            Self::Variable { name } => format!("Give the box the value of your variable {name}"),
            Self::EnvFileVariable { name, file } => {
                format!("Give the box the value of your variable {name}, which {} names", file.display())
            }
            Self::ImageVariable { name, reference } => {
                format!("Send the value of your variable {name} to a registry, in the image name {reference}")
            }
            Self::Desktop { server } => match server {
                Desktop::Wayland => "Let the box open windows on your Wayland desktop and use its clipboard. \
                    Some compositors also let it see your screen and type for you",
                Desktop::Pipewire => "Let the box use PipeWire: play, and record your microphone, cameras and other programs",
                Desktop::Pulseaudio => "Let the box use PulseAudio: play, and record your microphone and other programs",
            }
            .into(),
            Self::Device { path } => format!("Let the box use the device {}{}", path.display(), devices::caution(path)),
            Self::Gpu => "Let the box draw and compute on your GPUs".into(),
            Self::HostGroups => "Let the box keep your groups, without which it cannot open a device that it asks for".into(),
            Self::SharedVolume { name, target, read_only } => format!(
                "Let the box {} the volume {name}, which other projects share (mounted at {target})",
                access(read_only)
            ),
            Self::Port { address, host_port, box_ports } => {
                let (first, last, at) =
                    (box_ports.start(), box_ports.end(), SocketAddr::new(*address, *host_port));
                let ports =
                    if first == last { format!("port {first}") } else { format!("ports {first}-{last}") };
                format!("Let other computers reach the box's {ports}, at {at}")
            }
            Self::HostLoopback => "Let the box reach every service on your computer's localhost, by the name host.docker.internal".into(),
            Self::NetworkRule { rule } => format!("Let the box connect to {rule}, even on a private network"),
            Self::PublicHost { rule } => format!("Let the box connect to {rule} on the internet"),
            Self::NetworkMode { mode: NetMode::Open } => "Let the box reach the internet, which your settings limit".into(),
            Self::NetworkMode { mode } => {
                format!("Use the network mode {}, which is looser than yours", mode.name())
            }
            Self::BuildPath { role, path, .. } => {
                format!("Let the build read the {} {}", role.name(), path.display())
            }
            Self::BuildVariable { name } => {
                format!("Put the value of your variable {name} into the build, which can keep it in the image")
            }
            Self::ComposeFile { path, .. } => {
                format!("Read {} for the Compose services, which can get all that it holds", path.display())
            }
            Self::ComposeVariable { name } => {
                format!("Give the value of your variable {name} to the Compose services, their builds and image names")
            }
            Self::BuildHostLoopback => "Let the build reach every service on your computer's localhost, by the name host.docker.internal".into(),
        }
    }
}

/// Escapes the text, and spells out blanks that could push a part of it out of sight.
fn visible(text: &str) -> String {
    let is_blank = |c: char| {
        c.is_whitespace() || matches!(c, '\u{2800}' | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}')
    };
    let characters: Vec<_> = one_line(text).chars().collect();
    let show = |run: &[char]| match run {
        [' ', _, ..] => format!(" <{} spaces> ", run.len()),
        [c] if *c != ' ' && is_blank(*c) => c.escape_unicode().to_string(),
        _ => run.iter().collect(),
    };
    characters.chunk_by(|one, next| (*one, *next) == (' ', ' ')).map(show).collect()
}

/// The whole command, as one would type it.
fn command_line(task: &Task) -> String {
    match task.argv.as_slice() {
        [shell, flag, script] if shell == "/bin/sh" && flag == "-c" => script.clone(),
        argv => shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| format!("{argv:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_whole_and_cannot_draw_on_the_terminal() {
        let task = |argv: &[&str]| Task { name: None, argv: argv.iter().map(|&word| word.into()).collect() };
        let tasks = vec![task(&["/bin/sh", "-c", "true\x1b[2K\nfalse"]), task(&["touch", "a b"])];
        assert_eq!(
            Grant::Initialize { tasks }.lines()[1..],
            [r"$ true\u{1b}[2K", "> false", "$ touch 'a b'"]
        );
        assert_eq!(visible(&format!("a{}b\u{a0}c d", " ".repeat(24_000))), r"a <24000 spaces> b\u{a0}c d");
    }
}

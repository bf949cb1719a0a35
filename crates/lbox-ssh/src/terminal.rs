//! A session's pseudo-terminal.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::Arc;

use russh::Pty;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, ptsname, unlockpt};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, Winsize, tcgetattr,
    tcsetattr, tcsetwinsize,
};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::unix::pipe;
use tokio::sync::watch;

/// More than a terminal can hold. Only a process left in the background sends more.
const MOST_AFTER_EXIT: usize = 1 << 20;

pub fn size(columns: u32, rows: u32, width: u32, height: u32) -> Winsize {
    let [ws_col, ws_row, ws_xpixel, ws_ypixel] =
        [columns, rows, width, height].map(|number| number.try_into().unwrap_or(u16::MAX));
    Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel }
}

pub struct Terminal {
    pub master: Arc<Master>,
    pub path: String,
    device: OwnedFd,
}

impl Terminal {
    #[expect(deprecated, reason = "`AsyncFd::new` is unsound only for a descriptor that is not owned")]
    pub fn open(size: Winsize, asked: &[(Pty, u32)]) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = openpt(flags)?;
        unlockpt(&master)?;
        let device = ioctl_tiocgptpeer(&master, flags)?;
        let path = ptsname(&master, Vec::new())?.to_string_lossy().into_owned();
        let mut modes = tcgetattr(&device)?;
        modes.input_modes |= InputModes::IUTF8;
        asked.iter().for_each(|(mode, value)| set_mode(&mut modes, *mode, *value));
        tcsetattr(&device, OptionalActions::Now, &modes)?;
        tcsetwinsize(&master, size)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self { master: Arc::new(Master(AsyncFd::new(master)?)), path, device })
    }

    /// Makes it the command's streams and controlling terminal.
    pub fn attach(self, command: &mut Command) -> io::Result<Arc<Master>> {
        command.stdin(self.device.try_clone()?).stdout(self.device.try_clone()?).stderr(self.device);
        lbox_sys::start_on_terminal(command);
        Ok(self.master)
    }
}

/// The server's end. Closing it hangs the terminal up.
pub struct Master(AsyncFd<OwnedFd>);

impl Master {
    pub fn resize(&self, size: Winsize) -> io::Result<()> {
        Ok(tcsetwinsize(&self.0, size)?)
    }

    pub fn keyboard(&self) -> io::Result<pipe::Sender> {
        pipe::Sender::from_owned_fd_unchecked(self.0.get_ref().try_clone()?)
    }

    /// Copies the output until the process has `ended`, though others may still hold the terminal.
    pub async fn show(&self, screen: impl AsyncWrite, ended: &mut watch::Receiver<()>) {
        let mut screen = Box::pin(screen);
        let mut buffer = vec![0; 16 << 10];
        let mut after_exit = 0;
        while after_exit < MOST_AFTER_EXIT {
            let mut read = |master: &OwnedFd| Ok(rustix::io::read(master, &mut buffer[..])?);
            let live = tokio::select! {
                biased;
                _ = ended.changed() => None,
                count = self.0.async_io(Interest::READABLE, &mut read) => Some(count),
            };
            let rest = || read(self.0.get_ref()).inspect(|count| after_exit += count);
            let Ok(count @ 1..) = live.unwrap_or_else(rest) else { return };
            if screen.write_all(&buffer[..count]).await.is_err() {
                return;
            }
        }
    }
}

/// Speeds, parity and what Linux lacks are passed over.
fn set_mode(modes: &mut Termios, mode: Pty, value: u32) {
    macro_rules! flags {
        ($field:ident, $kind:ident: $($name:ident)*) => {
            match mode {
                $(Pty::$name => modes.$field.set($kind::$name, value != 0),)*
                _ => {}
            }
        };
    }
    macro_rules! keys {
        ($($name:ident)*) => {
            match mode {
                // 255 is the protocol's "no key", and 0 is Linux's.
                $(Pty::$name => modes.special_codes[SpecialCodeIndex::$name] =
                    u8::try_from(value).ok().filter(|key| *key != 255).unwrap_or(0),)*
                _ => {}
            }
        };
    }
    keys!(VINTR VQUIT VERASE VKILL VEOF VEOL VEOL2 VSTART VSTOP VSUSP VREPRINT VWERASE VLNEXT VDISCARD);
    flags!(input_modes, InputModes: IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IXON IXANY IXOFF IMAXBEL IUTF8);
    flags!(local_modes, LocalModes: ISIG ICANON ECHO ECHOE ECHOK ECHONL NOFLSH TOSTOP IEXTEN ECHOCTL ECHOKE PENDIN);
    flags!(output_modes, OutputModes: OPOST ONLCR OCRNL ONOCR ONLRET);
}

//! Loading a seccomp filter that was compiled earlier.

use std::io;

use crate::check;

/// Binds this thread, and all that it starts, to a BPF program. It needs `CAP_SYS_ADMIN`.
pub fn load_filter(program: &[u8]) -> io::Result<()> {
    let len = u16::try_from(program.len() / size_of::<libc::sock_filter>()).map_err(io::Error::other)?;
    let filter = libc::sock_fprog { len, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: the kernel only reads `len` instructions, which `program` holds, at any alignment.
    check(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const filter) })
}

//! Memory that a process needed only to start.

use std::ffi::{c_int, c_void};
use std::time::Duration;
use std::{slice, thread};

/// By then a box's processes have answered the command that started it.
const START_UP: Duration = Duration::from_secs(1);

/// For a process whose start goes on in other threads or tasks. It makes a thread, so confine the process first.
pub fn shed_memory_soon() {
    // Without a thread the memory merely stays.
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(START_UP);
        shed_memory();
    });
}

/// Gives back the heap's free pages, and unmaps the binary's code and constants.
///
/// Those stay in the page cache, and the kernel maps again whichever are used. The others can be reclaimed
/// first, and no longer count as this process's.
pub fn shed_memory() {
    // SAFETY: it touches only memory that is free, under the allocator's own locks.
    unsafe { libc::malloc_trim(0) };
    // SAFETY: the callback has the expected signature, and does not use the data pointer.
    unsafe { libc::dl_iterate_phdr(Some(unmap_read_only), std::ptr::null_mut()) };
}

unsafe extern "C" fn unmap_read_only(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the C library describes a loaded object, with `dlpi_phnum` headers, for as long as this call lasts.
    let (base, segments) = unsafe {
        ((*object).dlpi_addr, slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()))
    };
    for segment in segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
        // Only whole pages, since one at either end may be shared with a writable segment.
        let (first, page) = (base + segment.p_vaddr, rustix::param::page_size() as u64);
        let (start, end) = (first.next_multiple_of(page), (first + segment.p_filesz) / page * page);
        let length = usize::try_from(end.saturating_sub(start)).unwrap_or(0);
        // SAFETY: these pages are a file's and were never written, so they read the same once mapped again.
        unsafe { libc::madvise(start as *mut c_void, length, libc::MADV_DONTNEED) };
    }
    // The first object is the program itself.
    1
}

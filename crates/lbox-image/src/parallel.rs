//! Works on several layers at a time.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use crate::error::{Error, Result};
use crate::layer::join;

const THREADS: usize = 4;

/// Takes the largest first, so that none is left running alone at the end, and gives the results in
/// the order of `items`. The flag tells `work` that another item has failed.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    size: impl Fn(&T) -> u64,
    work: impl Fn(&T, &AtomicBool) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut queue: Vec<_> = items.iter().enumerate().collect();
    queue.sort_by_key(|(_, item)| Reverse(size(item)));
    let (next, cancelled) = (AtomicUsize::new(0), AtomicBool::new(false));
    let attempt = |item| {
        if cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        work(item, &cancelled).inspect_err(|_| cancelled.store(true, Ordering::Relaxed))
    };
    let drain = || {
        let taken = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)));
        taken.map(|(place, item)| (*place, attempt(*item))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS.min(items.len())).map(|_| scope.spawn(drain)).collect();
        workers.into_iter().flat_map(join).collect()
    });
    // The cancelled go last, so that the error reported is the one that cancelled them.
    results.sort_by_key(|(place, result)| (matches!(result, Err(Error::Cancelled)), *place));
    results.into_iter().map(|(_, result)| result).collect()
}

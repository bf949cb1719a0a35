//! Files that the host runs by itself.

mod rules;

pub use rules::host_runs;

//! A box's cgroup: its limits, and what it uses.

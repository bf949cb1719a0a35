//! What a box may know of its own network.

/// Goes with every refusal. Its reader is often a coding agent, which would otherwise look for a way around.
pub const POLICY_ADVICE: &str = "\
This is the box's network policy, not a fault. Retrying will not help; do not work around it with a
proxy, a mirror or another address. If the destination is needed, ask the user to allow it: only they
can, on the host. `lbox status` in the box shows what is allowed, and the command to ask for.";

//! The user's SSH keys and known hosts

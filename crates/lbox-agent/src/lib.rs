//! The SSH broker, and how it asks the user

//! Explains what would become of a connection, without making it.

use super::Gateway;
use crate::{Destination, Explanation};

impl Gateway {
    pub(super) async fn explain(&self, destination: &Destination) -> Explanation {
        self.policy.borrow().explain(destination)
    }
}

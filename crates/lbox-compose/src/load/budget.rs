//! Aliases, variables, `extends` and `include` can each make a small file huge. All draw on one budget.

use std::cell::Cell;

use lbox_base::Result;

use crate::{Node, Spot, Value};

const MAX_BYTES: usize = 32 << 20;
/// About what a value takes in memory beside its text.
const NODE_BYTES: usize = 128;
/// Each costs a walk over all that is merged so far, however small it is itself.
const MAX_DOCUMENTS: usize = 256;

#[derive(Default)]
pub struct Budget {
    spent: Cell<usize>,
    documents: Cell<usize>,
}

impl Budget {
    pub fn spend(&self, bytes: usize, place: &Spot) -> Result<()> {
        if self.allows(bytes) {
            return Ok(());
        }
        Err(place
            .error(format!("the project grows beyond {} MiB here", MAX_BYTES >> 20))
            .or_hint("look for aliases, variables or included files that multiply each other"))
    }

    /// Spends `bytes`, and says whether there were that many left.
    pub fn allows(&self, bytes: usize) -> bool {
        self.spent.set(self.spent.get().saturating_add(bytes));
        self.spent.get() <= MAX_BYTES
    }

    pub fn spend_node(&self, place: &Spot) -> Result<()> {
        self.spend(NODE_BYTES, place)
    }

    pub fn count_document(&self, place: &Spot) -> Result<()> {
        if self.documents.replace(self.documents.get() + 1) < MAX_DOCUMENTS {
            return Ok(());
        }
        Err(place
            .error(format!("the project has more than {MAX_DOCUMENTS} files and documents"))
            .or_hint("look for files that are included many times"))
    }

    pub fn copy(&self, node: &Node, place: &Spot) -> Result<Node> {
        self.spend(size(node), place)?;
        Ok(node.clone())
    }
}

fn size(node: &Node) -> usize {
    NODE_BYTES
        + match &node.value {
            Value::List(items) => items.iter().map(size).sum(),
            Value::Map(map) => map.iter().map(|(key, value)| key.len() + size(value)).sum(),
            _ => node.scalar().map_or(0, str::len),
        }
}

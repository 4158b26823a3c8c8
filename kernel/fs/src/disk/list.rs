//! A queue of files that does not keep them alive. It grows in small pieces, which the kernel's reserve can cover.

use crate::Inode;
use alloc::collections::BTreeMap;
use unikiln_hal::sync::Weak;

pub struct List {
    files: BTreeMap<u64, Weak<Inode>>,
    last_ticket: u64,
}

impl List {
    pub const fn new() -> Self {
        Self { files: BTreeMap::new(), last_ticket: 0 }
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Adds a file at the back, and gives the ticket that removes it.
    pub fn push(&mut self, file: Weak<Inode>) -> u64 {
        self.last_ticket += 1;
        self.files.insert(self.last_ticket, file);
        self.last_ticket
    }

    pub fn remove(&mut self, ticket: u64) {
        self.files.remove(&ticket);
    }

    pub fn last_ticket(&self) -> u64 {
        self.last_ticket
    }

    /// The first file whose ticket is above `ticket`.
    pub fn after(&self, ticket: u64) -> Option<(u64, Weak<Inode>)> {
        self.files.range(ticket + 1..).next().map(|(&ticket, file)| (ticket, file.clone()))
    }
}

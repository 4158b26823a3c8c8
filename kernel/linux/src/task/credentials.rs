//! Who a process is.

use crate::Kernel;
use alloc::vec::Vec;
use unikiln_fs::User;

/// User ids and group ids, each as real, effective and saved.
#[derive(Clone, Copy)]
pub struct Credentials {
    pub ids: [[u32; 3]; 2],
    pub groups: &'static [u32],
}

impl Credentials {
    pub fn new(uid: u32, gid: u32) -> Self {
        Self { ids: [[uid; 3], [gid; 3]], groups: &[] }
    }

    pub fn real(&self) -> User {
        User { uid: self.ids[0][0], gid: self.ids[1][0], groups: self.groups }
    }

    pub fn effective(&self) -> User {
        User { uid: self.ids[0][1], gid: self.ids[1][1], groups: self.groups }
    }

    pub fn is_root(&self) -> bool {
        self.effective().uid == 0
    }

    pub fn may_signal(&self, other: &Self) -> bool {
        let [real, _, saved] = other.ids[0];
        self.is_root() || self.ids[0][..2].iter().any(|&own| own == real || own == saved)
    }
}

impl Kernel {
    /// A list is kept for ever, and once, so that credentials can be copied freely.
    pub fn set_groups(&mut self, groups: Vec<u32>) {
        self.process().credentials.groups =
            self.group_lists.iter().copied().find(|&list| list == groups).unwrap_or_else(|| {
                let list = &*groups.leak();
                self.group_lists.push(list);
                list
            });
    }
}

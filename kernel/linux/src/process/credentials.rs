//! Who a process is, as `credentials(7)` describes it. All its threads have the same ids.

use crate::{PROCESSES, gated::Gated};
use alloc::vec::Vec;
use linux_raw_sys::general::{CAP_KILL, CAP_LAST_CAP, CAP_SYS_PTRACE, S_ISGID, S_ISUID, S_IXGRP};
use unikiln_fs::{Stat, User};
use unikiln_hal::sync::Shared;

pub const ALL_CAPABILITIES: u64 = (2 << CAP_LAST_CAP) - 1;

/// User 0 gains no capabilities from `execve`.
const NO_ROOT: u8 = 1;
/// A change of user ids changes no capabilities.
const NO_SETUID_FIXUP: u8 = 4;
/// The permitted capabilities outlive the last id of 0.
pub const KEEP_CAPABILITIES: u8 = 0x10;
pub const NO_AMBIENT_RAISE: u8 = 0x40;
/// The capabilities that follow the user id for files: the first five, and those for immutable files, `mknod` and MAC.
const FOR_FILES: u64 = 0x1_0800_021f;

/// Sets of `CAP_*`. The filesystem ignores them, and grants everything to user 0 alone.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    pub effective: u64,
    pub permitted: u64,
    pub inheritable: u64,
    pub ambient: u64,
    pub bounding: u64,
    /// `SECBIT_*`.
    pub secure_bits: u8,
}

impl Capabilities {
    pub fn has_bit(&self, bit: u8) -> bool {
        PROCESSES && self.secure_bits & bit != 0
    }
}

/// User ids and group ids, each as real, effective and saved.
#[derive(Clone)]
pub struct Credentials {
    pub ids: [[u32; 3]; 2],
    /// The user and group that files are used as. Only `setfsuid` and `setfsgid` part them from the effective ones.
    pub file_ids: Gated<[u32; 2]>,
    /// The supplementary groups.
    pub groups: Shared<Vec<u32>>,
    pub capabilities: Capabilities,
    /// `PR_SET_NO_NEW_PRIVS`.
    pub has_no_new_privileges: bool,
    /// Whether it may leave a core file, and be looked into by its own user. A change of its ids ends that.
    pub is_dumpable: bool,
}

impl Credentials {
    pub fn new(uid: u32, gid: u32, groups: Vec<u32>) -> Self {
        let capabilities = Capabilities { bounding: ALL_CAPABILITIES, ..Capabilities::default() };
        Self {
            ids: [[uid; 3], [gid; 3]],
            file_ids: Gated::new(|| [uid, gid]),
            groups: Shared::new(groups),
            capabilities,
            has_no_new_privileges: false,
            is_dumpable: true,
        }
    }

    /// As the program in `file` starts. It acts on the set-user-id and set-group-id bits.
    pub fn enter_program(&mut self, file: &Stat) {
        for (ids, (bits, owner)) in
            self.ids.iter_mut().zip([(S_ISUID, file.uid), (S_ISGID | S_IXGRP, file.gid)])
        {
            if file.mode & bits == bits && !self.has_no_new_privileges {
                ids[1] = owner;
            }
            ids[2] = ids[1];
        }
        self.is_dumpable = !PROCESSES || self.ids.iter().all(|ids| ids[0] == ids[1]);
        let ([real, effective, _], own) = (self.ids[0], &mut self.capabilities);
        let favours_root = !own.has_bit(NO_ROOT);
        let is_root = favours_root && (real == 0 || effective == 0);
        own.permitted = if is_root { own.bounding | own.inheritable } else { own.ambient };
        own.effective = if effective == 0 { own.permitted } else { own.ambient };
        own.secure_bits &= !KEEP_CAPABILITIES;
        self.file_ids = Gated::new(|| self.ids.map(|ids| ids[1]));
    }

    /// After the user ids have changed from `old`.
    pub fn follow_user_change(&mut self, old: [u32; 3]) {
        let (new, own) = (self.ids[0], &mut self.capabilities);
        if own.has_bit(NO_SETUID_FIXUP) {
            return;
        }
        if old.contains(&0) && !new.contains(&0) {
            own.ambient = 0;
            if !own.has_bit(KEEP_CAPABILITIES) {
                (own.permitted, own.effective) = (0, 0);
            }
        }
        if (old[1] == 0) != (new[1] == 0) {
            own.effective = if new[1] == 0 { own.permitted } else { 0 };
        }
    }

    /// `kind` is 0 for the user, and 1 for the group.
    pub fn set_file_id(&mut self, kind: usize, id: u32) {
        let (old, own) = (core::mem::replace(&mut self.file_ids[kind], id), &mut self.capabilities);
        self.is_dumpable &= old == id;
        if kind == 0 && (old == 0) != (id == 0) && !own.has_bit(NO_SETUID_FIXUP) {
            own.effective = own.effective & !FOR_FILES | if id == 0 { own.permitted & FOR_FILES } else { 0 };
        }
    }

    pub fn real(&self) -> User<'_> {
        User { uid: self.ids[0][0], gid: self.ids[1][0], groups: &self.groups }
    }

    /// Who it is to a filesystem.
    pub fn effective(&self) -> User<'_> {
        let [uid, gid] = self.file_ids.get().copied().unwrap_or([self.ids[0][1], self.ids[1][1]]);
        User { uid, gid, groups: &self.groups }
    }

    pub fn can(&self, capability: u32) -> bool {
        self.capabilities.effective >> capability & 1 != 0
    }

    /// Whether taking control of `other` would gain it nothing.
    pub fn has_capabilities_of(&self, other: &Self) -> bool {
        other.capabilities.permitted & !self.capabilities.permitted == 0 || self.can(CAP_SYS_PTRACE)
    }

    pub fn may_signal(&self, other: &Self) -> bool {
        let [real, _, saved] = other.ids[0];
        self.can(CAP_KILL) || self.ids[0][..2].iter().any(|&own| own == real || own == saved)
    }
}

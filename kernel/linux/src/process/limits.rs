//! Resource limits. Each is enforced where its resource is taken.

use linux_raw_sys::general::*;
use unikiln_hal::sync::AtomicU64;

pub const MAX_DESCRIPTORS: u64 = 1 << 20;

/// Soft and hard, by `RLIMIT_*`.
pub struct Limits([[AtomicU64; 2]; RLIM_NLIMITS as usize]);

impl Default for Limits {
    fn default() -> Self {
        let limits = Self([const { [const { AtomicU64::new(u64::MAX) }; 2] }; _]);
        limits.set(RLIMIT_STACK, [8 << 20, u64::MAX]);
        limits.set(RLIMIT_CORE, [0, u64::MAX]);
        limits.set(RLIMIT_NOFILE, [MAX_DESCRIPTORS; 2]);
        limits.set(RLIMIT_SIGPENDING, [4096; 2]);
        if crate::PROCESSES {
            limits.set(RLIMIT_MSGQUEUE, [819_200; 2]);
            limits.set(RLIMIT_NICE, [0; 2]);
            limits.set(RLIMIT_RTPRIO, [0; 2]);
        }
        limits
    }
}

impl Limits {
    #[inline(always)]
    pub fn soft(&self, resource: u32) -> usize {
        self.0[resource as usize][0].load() as usize
    }

    /// `None` if there is no such resource.
    pub fn get(&self, resource: u32) -> Option<[u64; 2]> {
        self.0.get(resource as usize).map(|[soft, hard]| [soft.load(), hard.load()])
    }

    pub fn set(&self, resource: u32, [soft, hard]: [u64; 2]) {
        if let Some(pair) = self.0.get(resource as usize) {
            pair[0].store(soft);
            pair[1].store(hard);
        }
    }

    pub(super) fn copy_from(&self, other: &Self) {
        self.0
            .as_flattened()
            .iter()
            .zip(other.0.as_flattened())
            .for_each(|(own, other)| own.store(other.load()));
    }
}

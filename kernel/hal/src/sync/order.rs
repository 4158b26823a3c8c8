//! Checks that each CPU takes locks in the order of their ranks. Every sleeping rank comes before every spinning one,
//! so this also catches a `Mutex` taken under a `SpinLock`. Without `cfg(lock_order)` it all compiles to nothing.

pub use imp::*;

#[cfg(not(lock_order))]
mod imp {
    use crate::sync::Rank;

    #[derive(Clone, Copy)]
    pub struct Place;

    impl Place {
        pub const fn new(_: Rank) -> Self {
            Self
        }

        #[inline(always)]
        pub fn check(self) {}

        #[inline(always)]
        pub fn check_nested(self) {}

        #[inline(always)]
        pub fn enter(self) {}

        #[inline(always)]
        pub fn leave(self) {}
    }
}

#[cfg(lock_order)]
mod imp {
    use crate::sync::Rank;
    use core::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

    const RANKS: usize = Rank::Frames as usize + 1;

    /// The locks that one CPU holds. Only that CPU touches it.
    struct Held {
        /// A bit for each rank whose count is not zero.
        ranks: AtomicU32,
        counts: [AtomicU8; RANKS],
    }

    impl Held {
        const fn new() -> Self {
            Self { ranks: AtomicU32::new(0), counts: [const { AtomicU8::new(0) }; RANKS] }
        }
    }

    #[cfg(target_os = "none")]
    fn held<R>(action: impl FnOnce(&Held) -> R) -> R {
        static HELD: crate::sync::PerCpu<Held> = crate::per_cpu!(Held::new());
        action(HELD.get())
    }

    #[cfg(not(target_os = "none"))]
    fn held<R>(action: impl FnOnce(&Held) -> R) -> R {
        thread_local!(static HELD: Held = const { Held::new() });
        HELD.with(action)
    }

    /// A lock's rank.
    #[derive(Clone, Copy)]
    pub struct Place(Rank);

    impl Place {
        pub const fn new(rank: Rank) -> Self {
            Self(rank)
        }

        /// Panics unless this CPU may wait for the lock.
        #[track_caller]
        pub fn check(self) {
            self.check_from(self.0 as u32 + u32::from(self.0 == Rank::Inode));
        }

        /// As `check`, but others of the same rank may be held.
        #[track_caller]
        pub fn check_nested(self) {
            self.check_from(self.0 as u32 + 1);
        }

        #[track_caller]
        fn check_from(self, first_forbidden: u32) {
            let ranks = held(|held| held.ranks.load(Relaxed));
            if ranks >> first_forbidden != 0 {
                // The panic prints, which takes locks of its own.
                held(|held| held.ranks.store(0, Relaxed));
                let (rank, number) = (self.0, self.0 as u8);
                panic!("lock order: {rank:?} (rank {number}) was taken under rank {}", ranks.ilog2());
            }
        }

        pub fn enter(self) {
            self.count(1);
        }

        pub fn leave(self) {
            self.count(-1);
        }

        fn count(self, change: i8) {
            held(|held| {
                let slot = &held.counts[self.0 as usize];
                let count = slot.load(Relaxed).wrapping_add_signed(change);
                slot.store(count, Relaxed);
                let others = held.ranks.load(Relaxed) & !(1 << self.0 as u32);
                held.ranks.store(others | u32::from(count != 0) << self.0 as u32, Relaxed);
            });
        }
    }
}

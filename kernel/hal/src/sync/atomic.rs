//! Atomic words that take no ordering, and cost no `lock` prefix on one CPU.
//!
//! A load acquires, a store releases, and each read-modify-write is sequentially consistent. A store followed by a
//! load of another word needs a `fence` between them.

use core::sync::atomic::{self as raw, Ordering::*};

/// Keeps earlier stores ahead of later loads.
#[inline(always)]
pub fn fence() {
    if cfg!(parallel) {
        raw::fence(SeqCst);
    }
}

/// Methods that replace the value and return the old one.
macro_rules! updates {
    ($type:ty: $($name:ident => $new:expr),*) => {$(
        #[inline(always)]
        pub fn $name(&self, operand: $type) -> $type {
            if cfg!(parallel) {
                return self.0.$name(operand, SeqCst);
            }
            let old = self.load();
            self.store($new(old, operand));
            old
        }
    )*};
}

macro_rules! atomic {
    ($name:ident, $type:ty $(, $method:ident => $new:expr)*) => {
        #[derive(Debug, Default)]
        pub struct $name(raw::$name);

        impl $name {
            #[inline(always)]
            pub const fn new(value: $type) -> Self {
                Self(raw::$name::new(value))
            }

            #[inline(always)]
            pub fn load(&self) -> $type {
                self.0.load(if cfg!(parallel) { Acquire } else { Relaxed })
            }

            #[inline(always)]
            pub fn store(&self, value: $type) {
                self.0.store(value, if cfg!(parallel) { Release } else { Relaxed });
            }

            /// Stores `new` if the value is `expected`. Either way the result holds the old value.
            #[inline(always)]
            pub fn compare_exchange(&self, expected: $type, new: $type) -> Result<$type, $type> {
                if cfg!(parallel) {
                    return self.0.compare_exchange(expected, new, SeqCst, SeqCst);
                }
                let old = self.load();
                if old != expected {
                    return Err(old);
                }
                self.store(new);
                Ok(old)
            }

            updates!($type: swap => |_, new| new, fetch_or => core::ops::BitOr::bitor,
                fetch_and => core::ops::BitAnd::bitand $(, $method => $new)*);
        }
    };
}

macro_rules! integers {
    ($($name:ident: $type:ty),*) => {$(
        atomic!($name, $type, fetch_add => <$type>::wrapping_add, fetch_sub => <$type>::wrapping_sub,
            fetch_max => <$type>::max, fetch_min => <$type>::min);
    )*};
}

atomic!(AtomicBool, bool);
integers!(AtomicU32: u32, AtomicU64: u64, AtomicUsize: usize);

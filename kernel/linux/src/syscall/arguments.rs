//! Between registers and the types that handlers take and give.

use crate::ids::{Fd, Pid};
use crate::{Outcome, Stop};

/// A type that one register can hold. As in Linux, a narrow one ignores the upper bits.
pub trait Argument {
    fn decode(register: usize) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            #[inline(always)]
            fn decode(register: usize) -> Self {
                register as Self
            }
        }
    )*};
}

integers!(usize, u64, i64, u32, i32, u8);

impl Argument for Fd {
    #[inline(always)]
    fn decode(register: usize) -> Self {
        Self(i32::decode(register))
    }
}

impl Argument for Pid {
    #[inline(always)]
    fn decode(register: usize) -> Self {
        Self(u32::decode(register))
    }
}

/// What a handler may return.
pub trait Reply {
    fn encode(self) -> Outcome;
}

impl<T: Reply, E: Into<Stop>> Reply for Result<T, E> {
    #[inline(always)]
    fn encode(self) -> Outcome {
        self.map_err(Into::into)?.encode()
    }
}

macro_rules! replies {
    ($($type:ty: $value:pat => $register:expr),*) => {$(
        impl Reply for $type {
            #[inline(always)]
            fn encode(self) -> Outcome {
                let $value = self;
                Ok($register)
            }
        }
    )*};
}

replies!(usize: value => value, u32: value => value as usize, Pid: pid => pid.0 as usize, (): () => 0);

impl Reply for Stop {
    #[inline(always)]
    fn encode(self) -> Outcome {
        Err(self)
    }
}

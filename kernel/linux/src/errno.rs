//! Why an operation gave no result: an error number for the program, or a stop that only the kernel sees.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub usize);

/// The result of an operation that never waits.
pub type Result<T = usize> = core::result::Result<T, Errno>;

/// The result of an operation that may wait, or be cut short by a signal.
pub type Outcome<T = usize> = core::result::Result<T, Stop>;

macro_rules! numbers {
    ($($name:ident)*) => { $(pub const $name: Self = Self(linux_raw_sys::errno::$name as usize);)* };
}

#[allow(dead_code, reason = "each variant uses only some")]
impl Errno {
    numbers!(E2BIG EACCES EAGAIN EBADF EBUSY ECHILD EEXIST EFAULT EINTR EINVAL EISDIR ELOOP EMFILE EMSGSIZE ENAMETOOLONG);
    numbers!(ENODEV ENOENT ENOEXEC ENOMEM ENOSPC ENOSYS ENOTDIR ENOTTY ENXIO EOPNOTSUPP EOVERFLOW EPERM EPIPE ERANGE ESPIPE);
    numbers!(ESRCH ETIMEDOUT EDEADLK EFBIG EIDRM EIO ELIBBAD ENOLCK ENFILE ENOTBLK EROFS ETXTBSY EXDEV ECANCELED);
    numbers!(EBADFD EBADR ETIME);
    numbers!(EDQUOT EKEYEXPIRED EKEYREVOKED ENOKEY);
    numbers!(ENOMSG ESTALE);
    numbers!(EADDRINUSE ECONNREFUSED ECONNRESET ENOBUFS ENOTCONN EPROTOTYPE ETOOMANYREFS);
    numbers!(EAFNOSUPPORT EALREADY EDOM EINPROGRESS EISCONN ENOPROTOOPT ENOTSOCK EPROTONOSUPPORT ESOCKTNOSUPPORT);
}

/// How a call stopped short of a result. It is one word, so that an `Outcome` is returned in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop(usize);

impl Stop {
    /// The thread now waits, and the call runs again when it wakes. Only `Task::block` gives this.
    pub const BLOCKED: Self = Self(usize::MAX);
    /// A signal cut the call short. The program sees `EINTR`, unless the handler has `SA_RESTART`.
    pub const RESTARTABLE: Self = Self(usize::MAX - 1);
    /// A signal cut the call short, and it is never restarted.
    pub const INTERRUPTED: Self = Self::failed(Errno::EINTR);
    pub const WOULD_BLOCK: Self = Self::failed(Errno::EAGAIN);

    pub const fn failed(error: Errno) -> Self {
        Self(error.0)
    }

    /// `None` for the two stops that no program sees.
    #[inline(always)]
    pub fn errno(self) -> Option<Errno> {
        (self.0 < Self::RESTARTABLE.0).then_some(Errno(self.0))
    }
}

impl From<Errno> for Stop {
    #[inline(always)]
    fn from(error: Errno) -> Self {
        Self::failed(error)
    }
}

/// Lets `?` turn another crate's error into an `Errno` or a `Stop`.
macro_rules! convert {
    ($source:ty, $to_errno:expr) => {
        impl From<$source> for Errno {
            #[inline(always)]
            fn from(error: $source) -> Self {
                $to_errno(error)
            }
        }

        impl From<$source> for Stop {
            #[inline(always)]
            fn from(error: $source) -> Self {
                Self::failed(error.into())
            }
        }
    };
}

convert!(unikiln_fs::Errno, |error: unikiln_fs::Errno| Errno(error.0 as usize));
convert!(unikiln_hal::OutOfMemory, |_| Errno::ENOMEM);
convert!(alloc::collections::TryReserveError, |_| Errno::ENOMEM);
#[cfg(feature = "network")]
convert!(unikiln_net::Error, |error: unikiln_net::Error| Errno(error.errno() as usize));

impl From<Errno> for unikiln_fs::Errno {
    fn from(error: Errno) -> Self {
        Self(error.0 as u32)
    }
}

/// A guard: fails with `error` unless `condition` holds.
#[inline(always)]
pub fn ensure(condition: bool, error: Errno) -> Result<()> {
    if condition { Ok(()) } else { Err(error) }
}

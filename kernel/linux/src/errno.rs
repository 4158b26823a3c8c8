//! Error numbers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub usize);

pub type Result<T = usize> = core::result::Result<T, Errno>;

macro_rules! numbers {
    ($($name:ident)*) => { $(pub const $name: Self = Self(linux_raw_sys::errno::$name as usize);)* };
}

impl Errno {
    numbers!(E2BIG EACCES EAGAIN EBADF EBUSY ECHILD EEXIST EFAULT EINTR EINVAL EISDIR ELOOP EMFILE EMSGSIZE ENAMETOOLONG);
    numbers!(ENODEV ENOENT ENOEXEC ENOMEM ENOSPC ENOSYS ENOTDIR ENOTTY ENXIO EOPNOTSUPP EOVERFLOW EPERM EPIPE ERANGE ESPIPE);
    numbers!(ESRCH ETIMEDOUT);
    numbers!(EDEADLK EFBIG EIDRM EIO ELIBBAD);
    #[cfg(feature = "network")]
    numbers!(EADDRINUSE ECONNREFUSED ECONNRESET ENOBUFS ENOTCONN EPROTOTYPE);
    #[cfg(feature = "network")]
    numbers!(EAFNOSUPPORT EALREADY EDOM EINPROGRESS EISCONN ENOPROTOOPT ENOTSOCK EPROTONOSUPPORT ESOCKTNOSUPPORT);

    // No program sees these two.
    /// The thread now waits, and the call runs again when it wakes.
    pub const BLOCKED: Self = Self(600);
    /// A signal cut the call short: `EINTR`, unless its handler asks for a restart.
    pub const RESTARTABLE: Self = Self(601);
}

impl From<unikiln_fs::Errno> for Errno {
    fn from(error: unikiln_fs::Errno) -> Self {
        Self(error.0 as usize)
    }
}

impl From<Errno> for unikiln_fs::Errno {
    fn from(error: Errno) -> Self {
        Self(error.0 as u32)
    }
}

impl From<unikiln_hal::OutOfMemory> for Errno {
    fn from(_: unikiln_hal::OutOfMemory) -> Self {
        Self::ENOMEM
    }
}

#[cfg(feature = "network")]
impl From<unikiln_net::Error> for Errno {
    fn from(error: unikiln_net::Error) -> Self {
        Self(error.errno() as usize)
    }
}

/// A guard: fails with `error` unless `condition` holds.
#[inline(always)]
pub fn ensure(condition: bool, error: Errno) -> Result<()> {
    if condition { Ok(()) } else { Err(error) }
}

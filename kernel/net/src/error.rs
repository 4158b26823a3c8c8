//! Why a socket call failed. Each variant's value is its Linux error number.

use linux_raw_sys::errno::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Error {
    NoSuchAlgorithm = ENOENT,
    BadSocket = EBADF,
    WouldBlock = EAGAIN,
    AccessDenied = EACCES,
    Fault = EFAULT,
    NoSuchDevice = ENODEV,
    Invalid = EINVAL,
    /// The kernel raises `SIGPIPE` for this, unless the program gave `MSG_NOSIGNAL`.
    BrokenPipe = EPIPE,
    DestinationRequired = EDESTADDRREQ,
    MessageTooLong = EMSGSIZE,
    NoSuchOption = ENOPROTOOPT,
    NotSupported = EOPNOTSUPP,
    WrongFamily = EAFNOSUPPORT,
    AddressInUse = EADDRINUSE,
    AddressNotAvailable = EADDRNOTAVAIL,
    NetworkUnreachable = ENETUNREACH,
    ConnectionAborted = ECONNABORTED,
    ConnectionReset = ECONNRESET,
    NoBuffers = ENOBUFS,
    AlreadyConnected = EISCONN,
    NotConnected = ENOTCONN,
    TimedOut = ETIMEDOUT,
    ConnectionRefused = ECONNREFUSED,
    HostUnreachable = EHOSTUNREACH,
    Already = EALREADY,
    InProgress = EINPROGRESS,
}

impl Error {
    /// The positive Linux error number.
    pub fn errno(self) -> i32 {
        self as i32
    }
}

/// A copy closure could not reach the program's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault;

impl From<Fault> for Error {
    fn from(_: Fault) -> Self {
        Self::Fault
    }
}

pub type Result<T> = core::result::Result<T, Error>;

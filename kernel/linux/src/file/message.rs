//! What one read or write has besides its data.

#[derive(Default)]
pub struct Message {
    /// `MSG_*`.
    pub flags: u32,
    /// Where in a file the call began, if not at the file's own position.
    pub position: Option<u64>,
    /// The bytes that this run of the call has already moved.
    pub done: usize,
    /// For a write: the caller's `RLIMIT_FSIZE`.
    pub size_limit: u64,
    /// With `O_DIRECT`: where the buffers are, so that a disk can use their pages.
    #[cfg(feature = "volumes")]
    pub space: Option<unikiln_hal::sync::Shared<crate::memory::AddressSpace>>,
    /// Set by a read of a datagram: its length before it was cut to fit.
    pub datagram_bytes: Option<usize>,
    /// The destination of a write, or set by a read to its source.
    #[cfg(feature = "network")]
    pub address: Option<core::net::SocketAddr>,
    /// What a kind of socket sends or receives beside the data, in a type of its own.
    #[cfg(feature = "network")]
    pub ancillary: Option<alloc::boxed::Box<dyn core::any::Any>>,
}

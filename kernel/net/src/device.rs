//! What the stack needs from an Ethernet device. The stack never notifies the hardware: the kernel does.

use alloc::{boxed::Box, sync::Arc};
use core::ops::{Deref, Range};

pub use crate::tcp::send_queue::Payload;

/// The most slices in the payload of one frame.
pub const MAX_SLICES: usize = 8;

/// Up to this many bytes cost less to copy than to refer to.
pub const COPY_BREAK: usize = 256;

pub trait Device {
    /// Whether several stacks share the device, as shards. If not, the code for that is left out.
    const IS_SHARED: bool = false;

    /// Read once, when the stack is made.
    fn capabilities(&self) -> Capabilities;

    /// The next frame that has arrived.
    fn receive(&mut self) -> Option<Incoming>;

    /// Gives back the buffer of an [`Incoming`]. That may be long after, since received data waits in its
    /// buffer until the program reads it: the device must be able to refill its ring with new buffers, and
    /// should free those that it has no use for.
    fn recycle(&mut self, buffer: Box<[u8]>);

    /// Queues one frame, or nothing at all.
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull>;
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub mac: [u8; 6],
    /// The largest IP packet that the link and the driver's buffers take.
    pub mtu: u16,
    /// The device completes TCP checksums (`VIRTIO_NET_F_CSUM`).
    pub checksum_offload: bool,
    /// The device splits TCP (`VIRTIO_NET_F_HOST_TSO4` and `TSO6`). Unused without `checksum_offload`.
    pub segmentation_offload: bool,
}

pub struct Incoming {
    pub buffer: Box<[u8]>,
    /// Where the Ethernet frame lies in `buffer`.
    pub frame: Range<usize>,
    /// The TCP or UDP checksum needs no check (virtio's `DATA_VALID` or `NEEDS_CSUM`).
    pub checksum_valid: bool,
}

/// A frame to send: `header`, then each slice of `payload`.
pub struct Outgoing<'a> {
    /// Lives only for this call, so the device copies it. At most 14 bytes more than the MTU.
    pub header: &'a [u8],
    pub payload: Payload<'a>,
    pub checksum: Option<PartialChecksum>,
    /// Set when the device must split the frame: the payload bytes in each segment.
    pub segment_size: Option<u16>,
}

/// The device sums the frame from `start` on, and stores the result at `start + offset`.
#[derive(Clone, Copy, Debug)]
pub struct PartialChecksum {
    pub start: u16,
    pub offset: u16,
}

/// Bytes to send. They neither move nor change while a clone exists.
#[derive(Clone)]
pub enum Chunk {
    Buffer(Arc<[u8]>),
    /// Not the stack's own: a file of the image, say.
    Lasting(&'static [u8]),
}

impl Default for Chunk {
    fn default() -> Self {
        Self::Lasting(&[])
    }
}

impl Deref for Chunk {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Buffer(bytes) => bytes,
            Self::Lasting(bytes) => bytes,
        }
    }
}

/// Part of a chunk. A device either copies it or keeps a clone of `chunk` until the hardware is done.
pub struct Slice<'a> {
    pub chunk: &'a Chunk,
    pub range: Range<usize>,
}

impl<'a> Slice<'a> {
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        &self.chunk[self.range.clone()]
    }
}

/// The device has no room now. The stack offers the frame's data again later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingFull;

//! The work that a frame's sender left for a device to do.

use smoltcp::wire::checksum;

use crate::passage::Checksum;

const NEEDS_CHECKSUM: u8 = 1;

/// The first ten bytes of a virtio-net header (virtio 1.2, 5.1.6), which has one form in both directions.
#[derive(Clone, Copy, Default)]
pub struct Offload(pub [u8; 10]);

impl Offload {
    fn field(self, at: usize) -> usize {
        u16::from_le_bytes([self.0[at], self.0[at + 1]]).into()
    }

    /// For the transport header at `start`. In a tunnel, what is left to the device may be an inner checksum.
    #[inline]
    pub(super) fn checksum(self, start: usize) -> Checksum {
        match self.0[0] {
            0 => Checksum::Unverified,
            flags if flags & NEEDS_CHECKSUM != 0 && self.field(6) == start => Checksum::Partial,
            _ => Checksum::Trusted,
        }
    }

    /// What follows the Ethernet addresses has moved by that many bytes.
    pub(super) fn shift(&mut self, bytes: i16) {
        // The length of the headers, and where the checksum starts. Each is zero if it is not in use.
        for at in [2, 6] {
            if self.field(at) != 0 {
                let moved = (self.field(at) as u16).wrapping_add_signed(bytes);
                self.0[at..at + 2].copy_from_slice(&moved.to_le_bytes());
            }
        }
    }

    /// "The checksum is valid" may not be said to a device.
    pub(super) fn prepare_to_send(&mut self) {
        self.0[0] &= NEEDS_CHECKSUM;
    }

    /// The payload of each TCP segment, if the frame is to be split.
    pub(super) fn segment_size(self) -> Option<usize> {
        (self.0[1] != 0).then(|| self.field(4))
    }

    pub(super) fn set_segment_size(&mut self, size: usize) {
        self.0[4..6].copy_from_slice(&(size as u16).to_le_bytes());
    }

    /// A device cannot sum across fragments.
    pub(super) fn complete_checksum(self, frame: &mut [u8]) -> Option<()> {
        if self.0[0] & NEEDS_CHECKSUM != 0 {
            let covered = frame.get_mut(self.field(6)..)?;
            let sum = Some(!checksum::data(covered)).filter(|&sum| sum != 0).unwrap_or(!0);
            *covered.get_mut(self.field(8)..)?.first_chunk_mut()? = sum.to_be_bytes();
        }
        Some(())
    }
}

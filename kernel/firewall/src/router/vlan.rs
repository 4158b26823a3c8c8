//! The tags of IEEE 802.1Q. Within the router a frame has none, so a tagged one is moved by four bytes each way.

use super::Offload;

pub const TAG_LEN: usize = 4;
/// After the two Ethernet addresses.
const TAG_AT: usize = 12;
const TAG_TYPE: [u8; 2] = [0x81, 0x00];

/// Returns the frame's VLAN, or 0 if it has none.
#[inline]
pub fn untag(buffer: &mut [u8], len: &mut usize, offload: &mut Offload) -> u16 {
    match buffer[..*len].get(TAG_AT..TAG_AT + TAG_LEN) {
        Some(&[a, b, high, low]) if [a, b] == TAG_TYPE => {
            buffer.copy_within(TAG_AT + TAG_LEN..*len, TAG_AT);
            *len -= TAG_LEN;
            offload.shift(-(TAG_LEN as i16));
            u16::from_be_bytes([high, low]) & 0xfff
        }
        _ => 0,
    }
}

/// Returns the frame's new length, unless the buffer is too short for it.
#[inline]
pub fn tag(buffer: &mut [u8], len: usize, vlan: u16, offload: &mut Offload) -> Option<usize> {
    if vlan == 0 {
        return Some(len);
    }
    buffer.get_mut(..len + TAG_LEN)?.copy_within(TAG_AT..len, TAG_AT + TAG_LEN);
    buffer[TAG_AT..][..TAG_LEN].copy_from_slice([TAG_TYPE, vlan.to_be_bytes()].as_flattened());
    offload.shift(TAG_LEN as i16);
    Some(len + TAG_LEN)
}

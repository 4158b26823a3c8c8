//! Which shard a TCP flow belongs to.
//!
//! The hash is symmetric, so both ends of a loopback connection are in one shard. It is keyed, so that a peer cannot
//! aim at a shard, but need not be strong: at worst one shard would do all the work.

use smoltcp::wire::ETHERNET_HEADER_LEN;

use crate::address::{Endpoint, Flow, Ip};

const TCP: u8 = 6;

#[derive(Clone, Copy)]
pub struct Steering {
    key: [u64; 3],
    count: usize,
}

impl Steering {
    pub(super) fn new(key: [u64; 3], count: usize) -> Self {
        Self { key, count }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Shard 0 gets all but whole TCP segments, and whatever is malformed.
    pub fn shard_of_frame(&self, frame: &[u8]) -> usize {
        if self.count == 1 { 0 } else { flow_of(frame).map_or(0, |flow| self.shard_of(&flow)) }
    }

    pub(super) fn shard_of(&self, flow: &Flow) -> usize {
        let [first, second, last] = self.key;
        let hash = |Endpoint { ip, port }| {
            let bits = Ip::to_bits(ip);
            fold(bits as u64 ^ first, (bits >> 64) as u64 ^ u64::from(port) ^ second)
        };
        let mixed = fold(hash(flow.local).wrapping_add(hash(flow.remote)), last | 1) as u32;
        (mixed as usize * self.count) >> 32
    }
}

/// Both halves of the product, so that every bit of the factors counts.
fn fold(one: u64, other: u64) -> u64 {
    let product = u128::from(one) * u128::from(other);
    product as u64 ^ (product >> 64) as u64
}

fn flow_of(frame: &[u8]) -> Option<Flow> {
    let (ethernet, ip) = frame.split_first_chunk::<ETHERNET_HEADER_LEN>()?;
    let v4 = |at: usize| Some(Ip::from_v4((*ip.get(at..)?.first_chunk::<4>()?).into()));
    let v6 = |at: usize| Some(Ip::from_octets(*ip.get(at..)?.first_chunk()?));
    let (source, destination, header_len) = match (&ethernet[12..], ip) {
        // With neither "more fragments" nor an offset.
        ([0x08, 0x00], &[words, _, _, _, _, _, flags, 0, _, TCP, ..]) if flags & 0x3f == 0 => {
            (v4(12)?, v4(16)?, 4 * usize::from(words & 0xf))
        }
        ([0x86, 0xdd], [_, _, _, _, _, _, TCP, ..]) => (v6(8)?, v6(24)?, 40),
        _ => return None,
    };
    let &[a, b, c, d] = ip.get(header_len..)?.first_chunk()?;
    Some(Flow::new(destination, u16::from_be_bytes([c, d]), source, u16::from_be_bytes([a, b])))
}

//! Puts IP fragments together. The fragments of one datagram never overlap: an overlap discards them all, as
//! on Linux. Their number, size and age are bounded.

use alloc::vec::Vec;

use smoltcp::wire::IpProtocol;

use crate::{
    address::Ip,
    input::Envelope,
    memory::{Claim, Memory},
    packet::Packet,
    time::{NEVER, SECOND},
};

const MAX_DATAGRAMS: usize = 16;
const MAX_FRAGMENTS: usize = 128;
const MAX_LEN: usize = 65535;
const LIFETIME: u64 = 30 * SECOND;

pub struct Fragment {
    pub id: u32,
    pub offset: usize,
    pub is_last: bool,
}

struct Partial {
    key: (Ip, Ip, IpProtocol, u32),
    expires_at: u64,
    len: Option<usize>,
    pieces: Vec<(usize, Packet)>,
}

/// Oldest first.
#[derive(Default)]
pub struct Reassembly(Vec<Partial>);

impl Reassembly {
    pub fn deadline(&self) -> u64 {
        self.0.first().map_or(NEVER, |oldest| oldest.expires_at)
    }

    pub fn expire(&mut self, now: u64, memory: &mut Memory) {
        while self.deadline() <= now {
            self.discard(0, memory);
        }
    }

    /// Returns the datagram if this fragment completes it.
    #[cold]
    pub fn add(
        &mut self,
        envelope: &Envelope,
        fragment: Fragment,
        packet: &mut Packet,
        now: u64,
        memory: &mut Memory,
    ) -> Option<Packet> {
        let (start, end) = (fragment.offset, fragment.offset + packet.len());
        if packet.is_empty() || end > MAX_LEN {
            return None;
        }
        let key = (envelope.source, envelope.destination, envelope.protocol, fragment.id);
        let position = self.0.iter().position(|partial| partial.key == key).unwrap_or_else(|| {
            if self.0.len() == MAX_DATAGRAMS {
                self.discard(0, memory);
            }
            self.0.push(Partial { key, expires_at: now + LIFETIME, len: None, pieces: Vec::new() });
            self.0.len() - 1
        });
        let partial = &mut self.0[position];
        let overlap =
            partial.pieces.iter().find(|(offset, piece)| start < offset + piece.len() && *offset < end);
        if overlap.is_some_and(|(offset, piece)| *offset == start && piece.len() == packet.len()) {
            return None;
        }
        if overlap.is_some() || partial.pieces.len() == MAX_FRAGMENTS {
            self.discard(position, memory);
            return None;
        }
        partial.pieces.try_reserve(1).ok()?;
        partial.pieces.push((start, memory.keep(packet, Claim::Bulk, 0)?));
        if fragment.is_last {
            partial.len = Some(end);
        }
        let len = partial.len?;
        if partial.pieces.iter().map(|(_, piece)| piece.len()).sum::<usize>() < len {
            return None;
        }
        let whole = join(&partial.pieces, len);
        self.discard(position, memory);
        whole
    }

    fn discard(&mut self, position: usize, memory: &mut Memory) {
        self.0.remove(position).pieces.into_iter().for_each(|(_, piece)| memory.release(piece));
    }
}

/// `None` if a piece lies beyond the datagram's end.
fn join(pieces: &[(usize, Packet)], len: usize) -> Option<Packet> {
    let mut whole = Packet::try_zeroed(len)?;
    for (offset, piece) in pieces {
        whole.bytes_mut().get_mut(*offset..offset + piece.len())?.copy_from_slice(piece.bytes());
    }
    Some(whole)
}

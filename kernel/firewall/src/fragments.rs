//! A flow's state belongs to a whole datagram, so its fragments are held until all are there. They then share one
//! verdict, and go on as they came. Overlapping fragments discard the datagram.

use alloc::vec::Vec;

use smoltcp::wire::Ipv4Packet;
use unikiln_net::Ip;

use crate::{
    ETHERNET_LEN, SECOND,
    packet::{Fragment, Packet},
};

const MAX_DATAGRAMS: usize = 32;
const MAX_FRAGMENTS: usize = 128;
const LIFETIME: u64 = 30 * SECOND;

struct Partial {
    key: (Ip, Ip, u32, u8, u8),
    expires_at: u64,
    len: Option<usize>,
    /// Each frame after the part of the datagram that it has, in order.
    pieces: Vec<(usize, usize, Vec<u8>)>,
}

/// Gives every fragment what the rules made of the first one's IP header.
pub fn follow_first(pieces: &mut [Vec<u8>]) {
    let [first, others @ ..] = pieces else { return };
    let first = &first[ETHERNET_LEN..];
    let is_v4 = first[0] >> 4 == 4;
    for piece in others.iter_mut().map(|piece| &mut piece[ETHERNET_LEN..]) {
        // The traffic class, the hop limit, and the addresses.
        for range in if is_v4 { [1..2, 8..9, 12..20] } else { [0..2, 7..8, 8..40] } {
            piece[range.clone()].copy_from_slice(&first[range]);
        }
        if is_v4 {
            Ipv4Packet::new_unchecked(piece).fill_checksum();
        }
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Fragments(Vec<Partial>);

impl Fragments {
    /// If this fragment completes its datagram: that, and its frames in order.
    #[cold]
    pub fn add(
        &mut self,
        packet: &Packet,
        frame: &[u8],
        port: u8,
        now: u64,
    ) -> Option<(Packet, Vec<Vec<u8>>)> {
        let Fragment { id, offset, is_last, start } = packet.fragment?;
        let end = Some(offset + packet.len - start).filter(|&end| end <= 65535)?;
        let key =
            (packet.source, packet.destination, id, if packet.is_v4() { packet.protocol } else { 0 }, port);
        self.0.retain(|partial| partial.expires_at > now);
        let mut partial = match self.0.iter().position(|partial| partial.key == key) {
            Some(position) => self.0.remove(position),
            None => Partial { key, expires_at: now + LIFETIME, len: None, pieces: Vec::new() },
        };
        match partial.pieces.iter().find(|piece| offset < piece.1 && piece.0 < end) {
            Some(piece) if (piece.0, piece.1) == (offset, end) => {}
            None if partial.pieces.len() < MAX_FRAGMENTS => {
                let position = partial.pieces.partition_point(|piece| piece.0 < offset);
                partial.pieces.insert(position, (offset, end, frame[..ETHERNET_LEN + packet.len].into()));
                partial.len = partial.len.or(is_last.then_some(end));
            }
            _ => return None,
        }
        let reach = partial.pieces.iter().try_fold(0, |reach, piece| (piece.0 == reach).then_some(piece.1));
        if let Some(len) = reach.filter(|_| reach == partial.len) {
            let first = &partial.pieces[0].2;
            let whole = Packet::from_frame(first)?.reassembled(&first[ETHERNET_LEN..], len);
            return Some((whole, partial.pieces.into_iter().map(|piece| piece.2).collect()));
        }
        if self.0.len() == MAX_DATAGRAMS {
            self.0.remove(0);
        }
        self.0.push(partial);
        None
    }
}

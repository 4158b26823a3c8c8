//! SYN cookies (RFC 4987, 3.6): a first sequence number that proves to us, when it is acknowledged, that we answered
//! this peer's SYN in the last minute or two. So a handshake needs no memory until it is complete.
//!
//! The low 8 bits hold the SYN's options, so a peer without timestamps keeps its window scaling and SACK too. The rest
//! is a keyed hash of those, the flow, the peer's first sequence number and the time.

use super::{
    Header, Seq,
    handshake::{DEFAULT_MSS, MAX_SCALE, MIN_MSS},
    segment::Flags,
};
use crate::{address::Flow, random::Random, time::SECOND};

/// A cookie is good in the period in which it was made, and in the next.
const PERIOD: u64 = 64 * SECOND;
pub const MAX_AGE: u64 = 2 * PERIOD;
/// A peer's MSS is rounded down to one of these.
const SIZES: [u16; 8] = [MIN_MSS, DEFAULT_MSS, 1220, 1360, 1400, 1440, 1460, 8940];
const NO_SCALE: u8 = 15;

pub fn make(random: &Random, flow: &Flow, syn: &Header, now: u64) -> Seq {
    let size = SIZES.iter().rposition(|&size| size <= syn.mss.unwrap_or(DEFAULT_MSS)).unwrap_or(0);
    let scale = syn.window_scale.map_or(NO_SCALE, |scale| scale.min(MAX_SCALE));
    sign(random, flow, syn.seq, (size as u8) << 5 | u8::from(syn.sack_permitted) << 4 | scale, now / PERIOD)
}

/// If `ack` acknowledges a cookie, the SYN that it was made for.
pub fn open(random: &Random, flow: &Flow, ack: &Header, now: u64) -> Option<Header> {
    let (cookie, seq) = (ack.ack.previous(), ack.seq.previous());
    let (options, period) = (cookie.0 as u8, now / PERIOD);
    let is_ours =
        [period, period.wrapping_sub(1)].iter().any(|&it| sign(random, flow, seq, options, it) == cookie);
    is_ours.then_some(Header {
        seq,
        flags: Flags::SYN,
        mss: Some(SIZES[usize::from(options >> 5)]),
        sack_permitted: options & 0x10 != 0,
        window_scale: Some(options & 0xf).filter(|&scale| scale != NO_SCALE),
        ..*ack
    })
}

fn sign(random: &Random, flow: &Flow, peer_first: Seq, options: u8, period: u64) -> Seq {
    let mut message = [options; 33];
    message[..24].copy_from_slice(&flow.key());
    message[24..28].copy_from_slice(&peer_first.0.to_le_bytes());
    message[28..32].copy_from_slice(&(period as u32).to_le_bytes());
    Seq((random.of(&message) as u32) << 8 | u32::from(options))
}

//! The TCP header, as read and written.

use smoltcp::wire::{IpProtocol, TCP_HEADER_LEN, TcpOption, TcpPacket, checksum};

use super::Seq;
use crate::{
    Device,
    address::Flow,
    link::{Link, Route},
    memory::Memory,
    packet::{Packet, set_word, word_at},
};

pub const MAX_HEADER_LEN: usize = 60;
pub const TIMESTAMP_LEN: u32 = 12;
/// Two no-ops, then the timestamp's kind and length: the options of nearly every segment (RFC 7323, appendix A).
const TIMESTAMP_PREFIX: u32 = 0x0101_080a;
const TIMESTAMP_END: usize = TCP_HEADER_LEN + TIMESTAMP_LEN as usize;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        const FIN = 0x01;
        const SYN = 0x02;
        const RST = 0x04;
        const PSH = 0x08;
        const ACK = 0x10;
        const URG = 0x20;
    }
}

#[derive(Clone, Copy)]
pub struct Timestamp {
    pub value: u32,
    pub echo: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Header {
    pub source_port: u16,
    pub destination_port: u16,
    pub seq: Seq,
    pub ack: Seq,
    pub flags: Flags,
    pub window: u16,
    pub urgent: u16,
    pub timestamp: Option<Timestamp>,
    pub mss: Option<u16>,
    pub window_scale: Option<u8>,
    pub sack_permitted: bool,
    /// Filled from the front.
    pub sack: [Option<(u32, u32)>; 3],
}

impl Header {
    pub fn new(flow: &Flow, flags: Flags, seq: Seq, ack: Seq) -> Self {
        Self {
            source_port: flow.local.port,
            destination_port: flow.remote.port,
            seq,
            ack,
            flags,
            ..Self::default()
        }
    }

    /// Fills in a default header, and returns its length. It is too large to return by value for every packet.
    #[inline(always)]
    pub fn parse(&mut self, bytes: &[u8]) -> Option<usize> {
        let fixed = bytes.first_chunk::<TCP_HEADER_LEN>()?;
        let half = |at: usize| u16::from_be_bytes([fixed[at], fixed[at + 1]]);
        let len = usize::from(fixed[12] >> 4) * 4;
        (self.source_port, self.destination_port) = (half(0), half(2));
        (self.seq, self.ack) = (Seq(word_at(fixed, 1)), Seq(word_at(fixed, 2)));
        (self.flags, self.window, self.urgent) = (Flags::from_bits_truncate(fixed[13]), half(14), half(18));
        match bytes.first_chunk::<TIMESTAMP_END>() {
            Some(whole) if len == TIMESTAMP_END && word_at(whole, 5) == TIMESTAMP_PREFIX => {
                self.timestamp = Some(Timestamp { value: word_at(whole, 6), echo: word_at(whole, 7) });
            }
            _ if len == TCP_HEADER_LEN => {}
            _ => self.parse_options(bytes.get(TCP_HEADER_LEN..len)?),
        }
        Some(len)
    }

    /// A malformed option ends the list, as on Linux.
    #[inline(never)]
    fn parse_options(&mut self, mut bytes: &[u8]) {
        while let Ok((rest, option)) = TcpOption::parse(bytes) {
            match option {
                TcpOption::EndOfList => break,
                TcpOption::MaxSegmentSize(mss) => self.mss = Some(mss),
                TcpOption::WindowScale(scale) => self.window_scale = Some(scale),
                TcpOption::SackPermitted => self.sack_permitted = true,
                TcpOption::SackRange(blocks) => self.sack = blocks,
                TcpOption::TimeStamp { tsval, tsecr } => {
                    self.timestamp = Some(Timestamp { value: tsval, echo: tsecr })
                }
                TcpOption::NoOperation | TcpOption::Unknown { .. } => {}
            }
            bytes = rest;
        }
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Writes it with a checksum of zero, and returns the length.
    #[inline(always)]
    pub fn write(&self, bytes: &mut [u8; MAX_HEADER_LEN]) -> usize {
        let mut len = TCP_HEADER_LEN;
        if let Some(Timestamp { value, echo }) = self.timestamp {
            set_word(bytes, 5, TIMESTAMP_PREFIX);
            set_word(bytes, 6, value);
            set_word(bytes, 7, echo);
            len = TIMESTAMP_END;
        }
        if self.has(Flags::SYN) || self.sack[0].is_some() {
            len += self.write_options(&mut bytes[len..]);
        }
        set_word(bytes, 0, u32::from(self.source_port) << 16 | u32::from(self.destination_port));
        set_word(bytes, 1, self.seq.0);
        set_word(bytes, 2, self.ack.0);
        set_word(
            bytes,
            3,
            (len as u32 / 4) << 28 | u32::from(self.flags.bits()) << 16 | u32::from(self.window),
        );
        set_word(bytes, 4, self.urgent.into());
        len
    }

    #[inline(never)]
    fn write_options(self, bytes: &mut [u8]) -> usize {
        let options = [
            self.mss.map(TcpOption::MaxSegmentSize),
            self.window_scale.map(TcpOption::WindowScale),
            self.sack_permitted.then_some(TcpOption::SackPermitted),
            self.sack[0].map(|_| TcpOption::SackRange(self.sack)),
        ];
        let room = bytes.len();
        let rest = options.iter().flatten().fold(bytes, |rest, option| option.emit(rest));
        let len = room - rest.len();
        rest[..len.next_multiple_of(4) - len].fill(0);
        len.next_multiple_of(4)
    }

    /// The reset that answers this segment, which came with `payload_len` bytes (RFC 9293, 3.5.2).
    pub fn reset(&self, flow: &Flow, payload_len: usize) -> Self {
        if self.has(Flags::ACK) {
            return Self::new(flow, Flags::RST, self.ack, Seq(0));
        }
        let len = payload_len as u32 + u32::from(self.has(Flags::SYN)) + u32::from(self.has(Flags::FIN));
        Self::new(flow, Flags::RST | Flags::ACK, Seq(0), self.seq + len)
    }
}

impl<D: Device> Link<D> {
    /// Queues a segment that no connection will repeat.
    #[inline(never)]
    pub fn queue_segment(&mut self, flow: &Flow, header: &Header, memory: &mut Memory) {
        let route = Route::new(flow.local.ip, flow.remote.ip, IpProtocol::Tcp);
        let mut bytes = [0; MAX_HEADER_LEN];
        let len = header.write(&mut bytes);
        let Some(mut packet) = Packet::copy_of(&bytes[..len]) else { return };
        let sum = !checksum::combine(&[route.pseudo_sum(len), checksum::data(packet.bytes())]);
        TcpPacket::new_unchecked(packet.bytes_mut()).set_checksum(sum);
        self.queue(route, packet, memory);
    }
}

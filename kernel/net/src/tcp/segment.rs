//! The TCP header, as read and written.

use smoltcp::wire::{IpProtocol, TCP_HEADER_LEN, TcpOption, TcpPacket, TcpSeqNumber, checksum};

use super::Seq;
use crate::{
    Device,
    address::Flow,
    link::{Link, Route},
    memory::Memory,
    packet::Packet,
};

pub const MAX_HEADER_LEN: usize = 60;
pub const TIMESTAMP_LEN: u32 = 12;
/// Two no-ops, then the timestamp's kind and length: the options of nearly every segment (RFC 7323, appendix A).
const TIMESTAMP_PREFIX: [u8; 4] = [1, 1, 8, 10];
const FLAGS_OFFSET: usize = 13;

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

    /// The header and its length.
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let wire = TcpPacket::new_checked(bytes).ok()?;
        let mut header = Self {
            source_port: wire.src_port(),
            destination_port: wire.dst_port(),
            seq: Seq(wire.seq_number().0 as u32),
            ack: Seq(wire.ack_number().0 as u32),
            flags: Flags::from_bits_truncate(bytes[FLAGS_OFFSET]),
            window: wire.window_len(),
            urgent: wire.urgent_at(),
            ..Self::default()
        };
        match *wire.options().as_chunks().0 {
            [] => {}
            [TIMESTAMP_PREFIX, value, echo] => {
                header.timestamp =
                    Some(Timestamp { value: u32::from_be_bytes(value), echo: u32::from_be_bytes(echo) });
            }
            _ => header.parse_options(wire.options()),
        }
        Some((header, wire.header_len().into()))
    }

    /// A malformed option ends the list, as on Linux.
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

    /// Writes all but the checksum into `MAX_HEADER_LEN` zero bytes, and returns the length.
    pub fn write(&self, bytes: &mut [u8]) -> usize {
        let bytes = &mut bytes[..MAX_HEADER_LEN];
        let mut len = TCP_HEADER_LEN;
        if let Some(Timestamp { value, echo }) = self.timestamp {
            let words = [TIMESTAMP_PREFIX, value.to_be_bytes(), echo.to_be_bytes()];
            bytes[len..][..TIMESTAMP_LEN as usize].copy_from_slice(words.as_flattened());
            len += TIMESTAMP_LEN as usize;
        }
        if self.has(Flags::SYN) || self.sack[0].is_some() {
            len += self.write_options(&mut bytes[len..]);
        }
        bytes[FLAGS_OFFSET] = self.flags.bits();
        let mut wire = TcpPacket::new_unchecked(bytes);
        wire.set_src_port(self.source_port);
        wire.set_dst_port(self.destination_port);
        wire.set_seq_number(TcpSeqNumber(self.seq.0 as i32));
        wire.set_ack_number(TcpSeqNumber(self.ack.0 as i32));
        wire.set_header_len(len as u8);
        wire.set_window_len(self.window);
        wire.set_urgent_at(self.urgent);
        len
    }

    fn write_options(&self, bytes: &mut [u8]) -> usize {
        let options = [
            self.mss.map(TcpOption::MaxSegmentSize),
            self.window_scale.map(TcpOption::WindowScale),
            self.sack_permitted.then_some(TcpOption::SackPermitted),
            self.sack[0].map(|_| TcpOption::SackRange(self.sack)),
        ];
        let room = bytes.len();
        let rest = options.iter().flatten().fold(bytes, |rest, option| option.emit(rest));
        (room - rest.len()).next_multiple_of(4)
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
        let mut packet = Packet::zeroed(MAX_HEADER_LEN);
        let len = header.write(packet.bytes_mut());
        packet.truncate(len);
        let sum = !checksum::combine(&[route.pseudo_sum(len), checksum::data(packet.bytes())]);
        TcpPacket::new_unchecked(packet.bytes_mut()).set_checksum(sum);
        self.queue(route, packet, memory);
    }
}

//! ICMP (RFC 792): answers echo requests, reports closed UDP ports, and passes errors on to sockets.

use smoltcp::wire::{IPV4_HEADER_LEN, Icmpv4Message, Icmpv4Packet, IpProtocol, Ipv4Packet, UDP_HEADER_LEN};

use crate::{
    Device, Error, Stack,
    address::{Flow, Ip},
    input::Envelope,
    link::Route,
    packet::Packet,
    tcp::Seq,
    time::MILLISECOND,
};

const HEADER_LEN: usize = 8;
const PORT_UNREACHABLE: u8 = 3;
const ERROR_INTERVAL: u64 = MILLISECOND;
const ERROR_BURST: u64 = 50;

/// What a router or peer says about a packet of ours.
#[derive(Clone, Copy)]
pub enum Problem {
    Unreachable(Error),
    TooBig { mtu: u16 },
}

impl<D: Device> Stack<D> {
    #[cold]
    pub(crate) fn receive_icmp(&mut self, envelope: &Envelope, packet: &Packet) {
        let Ok(message) = Icmpv4Packet::new_checked(packet.bytes()) else { return };
        if !message.verify_checksum() {
            return;
        }
        let problem = match (message.msg_type(), message.msg_code()) {
            (Icmpv4Message::EchoRequest, 0) => {
                let mut reply = Packet::with_capacity(packet.len());
                reply.append(packet.bytes());
                return self.reply_icmp(envelope, Icmpv4Message::EchoReply, 0, reply);
            }
            (Icmpv4Message::DstUnreachable, 0 | 6 | 9 | 11) => {
                Problem::Unreachable(Error::NetworkUnreachable)
            }
            (Icmpv4Message::DstUnreachable, 2 | 3) => Problem::Unreachable(Error::ConnectionRefused),
            // The next hop's MTU is where an echo has its sequence number.
            (Icmpv4Message::DstUnreachable, 4) => Problem::TooBig { mtu: message.echo_seq_no() },
            (Icmpv4Message::DstUnreachable, _) | (Icmpv4Message::TimeExceeded, 0) => {
                Problem::Unreachable(Error::HostUnreachable)
            }
            _ => return,
        };
        self.report_problem(&packet.bytes()[HEADER_LEN..], problem);
    }

    /// `quoted` is the start of our packet, so its length field cannot be checked.
    fn report_problem(&mut self, quoted: &[u8], problem: Problem) -> Option<()> {
        let header = Ipv4Packet::new_unchecked(quoted.get(..IPV4_HEADER_LEN)?);
        let &[a, b, c, d, e, f, g, h] = quoted.get(header.header_len().into()..)?.first_chunk()?;
        let (local, remote) = (Ip::from_v4(header.src_addr()), Ip::from_v4(header.dst_addr()));
        let flow = Flow::new(local, u16::from_be_bytes([a, b]), remote, u16::from_be_bytes([c, d]));
        match (header.next_header(), problem) {
            _ if self.link.is_local(remote) => {}
            (IpProtocol::Tcp, _) => self.report_to_tcp(&flow, Seq(u32::from_be_bytes([e, f, g, h])), problem),
            (IpProtocol::Udp, Problem::Unreachable(error)) => self.report_to_udp(&flow, error),
            _ => {}
        }
        Some(())
    }

    /// Tells the sender of `datagram` that no socket has its port.
    #[cold]
    pub(crate) fn refuse_datagram(&mut self, envelope: &Envelope, datagram: &[u8]) {
        if self.icmp_clock >= self.now + ERROR_BURST * ERROR_INTERVAL {
            return;
        }
        self.icmp_clock = self.icmp_clock.max(self.now) + ERROR_INTERVAL;
        let mut reply = Packet::zeroed(HEADER_LEN + IPV4_HEADER_LEN + UDP_HEADER_LEN);
        let (header, rest) = reply.bytes_mut()[HEADER_LEN..].split_at_mut(IPV4_HEADER_LEN);
        rest.copy_from_slice(&datagram[..UDP_HEADER_LEN]);
        // The quoted header is rebuilt, since reassembly keeps none.
        let mut header = Ipv4Packet::new_unchecked(header);
        header.set_version(4);
        header.set_header_len(IPV4_HEADER_LEN as u8);
        header.set_total_len((IPV4_HEADER_LEN + datagram.len()) as u16);
        header.set_hop_limit(64);
        header.set_next_header(IpProtocol::Udp);
        header.set_src_addr(envelope.source.v4());
        header.set_dst_addr(envelope.destination.v4());
        header.fill_checksum();
        self.reply_icmp(envelope, Icmpv4Message::DstUnreachable, PORT_UNREACHABLE, reply);
    }

    fn reply_icmp(&mut self, to: &Envelope, kind: Icmpv4Message, code: u8, mut packet: Packet) {
        let mut message = Icmpv4Packet::new_unchecked(packet.bytes_mut());
        message.set_msg_type(kind);
        message.set_msg_code(code);
        message.fill_checksum();
        self.link.queue(Route::new(to.destination, to.source, IpProtocol::Icmp), packet, &mut self.memory);
    }
}

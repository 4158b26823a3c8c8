//! The ICMP errors that a datagram socket keeps under `IP_RECVERR`, until they are read with `MSG_ERRQUEUE` (ip(7)).

use linux_raw_sys::net::{AF_INET, AF_INET6, IP_RECVERR, IPV6_RECVERR, SOL_IP, SOL_IPV6};

use crate::{
    Device, Error, Family, Protocol, Ready, SocketOption, Stack,
    address::{Endpoint, Flow, Ip},
    icmp::Problem,
    memory::Claim,
    packet::Packet,
    table::{Entry, Kind},
};

const MAX_REPORTS: usize = 64;
const ORIGIN_ICMP: u8 = 2;
const ORIGIN_ICMPV6: u8 = 3;

/// What an ICMP message has said of a datagram.
#[derive(Clone, Copy)]
pub struct Report {
    pub error: Error,
    pub kind_and_code: [u8; 2],
    /// Who said it.
    pub offender: Ip,
    /// Where the datagram was going.
    pub destination: Endpoint,
    /// With `MessageTooLong`, the MTU of the link that it did not fit. Otherwise 0.
    pub mtu: u16,
}

impl Report {
    pub fn new(problem: Problem, kind_and_code: [u8; 2], offender: Ip, destination: Endpoint) -> Self {
        let (error, mtu) = match problem {
            Problem::Unreachable(error) => (error, 0),
            Problem::TooBig { mtu } => (Error::MessageTooLong, mtu),
        };
        Self { error, kind_and_code, offender, destination, mtu }
    }

    /// Gives the level, kind and data of its control message: a `sock_extended_err`, then the offender's address.
    pub fn emit(&self, family: Family, emit: &mut dyn FnMut(u32, u32, &[u8])) {
        let mut bytes = [0; 16 + 28];
        bytes[..4].copy_from_slice(&self.error.errno().to_le_bytes());
        bytes[4] = if self.offender.is_v4() { ORIGIN_ICMP } else { ORIGIN_ICMPV6 };
        bytes[5..7].copy_from_slice(&self.kind_and_code);
        bytes[8..10].copy_from_slice(&self.mtu.to_le_bytes());
        if family == Family::Ipv4 {
            bytes[16] = AF_INET as u8;
            bytes[20..24].copy_from_slice(&self.offender.v4().octets());
            emit(SOL_IP, IP_RECVERR, &bytes[..32]);
        } else {
            bytes[16] = AF_INET6 as u8;
            bytes[24..40].copy_from_slice(&self.offender.v6().octets());
            emit(SOL_IPV6, IPV6_RECVERR, &bytes);
        }
    }
}

impl<D: Device> Stack<D> {
    /// `payload` is as much of the datagram as the message has quoted.
    #[cold]
    pub(crate) fn report_to_udp(&mut self, protocol: Protocol, flow: &Flow, report: Report, payload: &[u8]) {
        let Some(index) = self.find_datagram_socket(protocol, flow) else { return };
        let Entry { kind: Kind::Udp(udp), options, .. } = &mut self.table[index] else { return };
        if report.error == Error::MessageTooLong {
            self.link.path_mtus.learn(flow.remote.ip, report.mtu, self.now);
        }
        let is_hard = udp.flow.is_some()
            && matches!(report.error, Error::ConnectionRefused | Error::AccessDenied | Error::MessageTooLong);
        let is_kept = options.is_on(SocketOption::ReceiveErrors);
        if is_kept
            && udp.reports.len() < MAX_REPORTS
            && udp.reports.try_reserve(1).is_ok()
            && let Some(kept) =
                Packet::copy_of(payload).and_then(|mut it| self.memory.keep(&mut it, Claim::Bulk, 0))
        {
            udp.reports.push_back((report, kept));
        }
        if is_hard || is_kept {
            udp.error = Some(report.error);
            self.post(index, Ready::ERR);
        }
    }
}

//! The DHCP client (RFC 2131). To be quick at boot it asks at once, retries early, takes the first offer,
//! accepts a rapid commit (RFC 4039) and does not probe the address that it is given.

use core::net::Ipv4Addr;

use smoltcp::wire::{
    DHCP_CLIENT_PORT, DHCP_SERVER_PORT, DhcpMessageType, DhcpOpCode, DhcpOption, DhcpPacket, DhcpRepr,
    IpProtocol, UDP_HEADER_LEN,
};

use crate::{
    Device, Ipv4Config, Stack,
    address::Ip,
    link::Route,
    packet::Packet,
    shard::Handoff,
    time::{MILLISECOND, SECOND},
    udp,
};

const FIRST_RETRY: u64 = 250 * MILLISECOND;
const MAX_REQUESTS: u32 = 5;
/// Relay agents may drop shorter messages (RFC 1542).
const MESSAGE_LEN: usize = 300;
const MAGIC: u32 = 0x6382_5363;

// Option codes (RFC 2132).
const NETMASK: u8 = 1;
const ROUTER: u8 = 3;
const DNS_SERVERS: u8 = 6;
const MTU: u8 = 26;
const LEASE_TIME: u8 = 51;
const MESSAGE_TYPE: u8 = 53;
const SERVER: u8 = 54;
const RENEWAL_TIME: u8 = 58;
const REBINDING_TIME: u8 = 59;
const RAPID_COMMIT: u8 = 80;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Discovering,
    Requesting {
        server: Ipv4Addr,
        address: Ipv4Addr,
    },
    /// Renewing once `Dhcp::attempts` is above zero.
    Bound {
        server: Ipv4Addr,
        rebind_at: u64,
        expires_at: u64,
    },
}

#[derive(Default)]
pub struct Dhcp {
    state: State,
    transaction: u32,
    attempts: u32,
    pub deadline: u64,
}

impl<D: Device> Stack<D> {
    pub(crate) fn run_dhcp_timer(&mut self) {
        let now = self.now;
        let Some(dhcp) = self.dhcp.as_mut().filter(|dhcp| dhcp.deadline <= now) else { return };
        let has_failed = match dhcp.state {
            State::Discovering => false,
            State::Requesting { .. } => dhcp.attempts == MAX_REQUESTS,
            State::Bound { expires_at, .. } => expires_at <= now,
        };
        if has_failed {
            (*dhcp, self.link.interface.ipv4) = (Dhcp::default(), None);
        }
        if dhcp.attempts == 0 && !matches!(dhcp.state, State::Requesting { .. }) {
            dhcp.transaction = self.random.next();
        }
        dhcp.deadline = match dhcp.state {
            State::Bound { rebind_at, expires_at, .. } => {
                let limit = if now < rebind_at { rebind_at } else { expires_at };
                limit.min(now + ((limit - now) / 2).max(60 * SECOND))
            }
            _ => now + (FIRST_RETRY << dhcp.attempts.min(6)),
        };
        dhcp.attempts = dhcp.attempts.saturating_add(1);
        let (state, transaction) = (dhcp.state, dhcp.transaction);
        self.send_dhcp(state, transaction);
    }

    fn send_dhcp(&mut self, state: State, transaction_id: u32) {
        let client_ip = self.link.interface.ipv4.map_or(Ipv4Addr::UNSPECIFIED, |ipv4| ipv4.address);
        let mut message = DhcpRepr {
            message_type: DhcpMessageType::Request,
            transaction_id,
            secs: 0,
            client_hardware_address: self.link.interface.mac,
            client_ip,
            your_ip: Ipv4Addr::UNSPECIFIED,
            server_ip: Ipv4Addr::UNSPECIFIED,
            router: None,
            subnet_mask: None,
            relay_agent_ip: Ipv4Addr::UNSPECIFIED,
            broadcast: false,
            requested_ip: None,
            client_identifier: Some(self.link.interface.mac),
            server_identifier: None,
            parameter_request_list: Some(&[NETMASK, ROUTER, DNS_SERVERS, MTU]),
            dns_servers: None,
            max_size: None,
            lease_duration: None,
            renew_duration: None,
            rebind_duration: None,
            additional_options: &[],
        };
        let mut destination = Ipv4Addr::BROADCAST;
        match state {
            State::Discovering => {
                message.message_type = DhcpMessageType::Discover;
                message.additional_options = &[DhcpOption { kind: RAPID_COMMIT, data: &[] }];
            }
            State::Requesting { server, address } => {
                (message.server_identifier, message.requested_ip) = (Some(server), Some(address));
            }
            State::Bound { server, rebind_at, .. } if self.now < rebind_at => destination = server,
            State::Bound { .. } => {}
        }
        let mut packet = Packet::zeroed(UDP_HEADER_LEN + MESSAGE_LEN);
        if message.emit(&mut DhcpPacket::new_unchecked(&mut packet.bytes_mut()[UDP_HEADER_LEN..])).is_ok() {
            let route = Route::new(Ip::from_v4(client_ip), Ip::from_v4(destination), IpProtocol::Udp);
            udp::seal(&mut packet, &route, [DHCP_CLIENT_PORT, DHCP_SERVER_PORT], 0);
            self.link.queue(route, packet, &mut self.memory);
        }
    }

    #[cold]
    pub(crate) fn receive_dhcp(&mut self, bytes: &[u8]) {
        let (Some(dhcp), Ok(message)) = (&mut self.dhcp, DhcpPacket::new_checked(bytes)) else { return };
        let is_for_us = dhcp.attempts > 0
            && message.opcode() == DhcpOpCode::Reply
            && message.magic_number() == MAGIC
            && message.transaction_id() == dhcp.transaction
            && message.client_hardware_address() == self.link.interface.mac;
        let option =
            |kind| message.options().find(|option| option.kind == kind).map_or(&[][..], |it| it.data);
        let word =
            |kind, nth: usize| option(kind).as_chunks().0.get(nth).map(|&bytes| u32::from_be_bytes(bytes));
        let ip = |kind, nth| word(kind, nth).filter(|&bits| bits != 0).map(Ipv4Addr::from_bits);
        let duration = |kind| word(kind, 0).map(|seconds| u64::from(seconds.max(1)) * SECOND);
        let (true, &[kind], Some(server)) = (is_for_us, option(MESSAGE_TYPE), ip(SERVER, 0)) else { return };
        let address = message.your_ip();
        let is_usable = matches!(address.octets()[0], 1..=126 | 128..=223);
        let (state, delay) = match (DhcpMessageType::from(kind), dhcp.state) {
            (_, State::Requesting { server: chosen, .. }) if chosen != server => return,
            (DhcpMessageType::Offer, State::Discovering) if is_usable => {
                (State::Requesting { server, address }, 0)
            }
            (DhcpMessageType::Ack, _) if is_usable => {
                self.link.interface.ipv4 = Some(Ipv4Config {
                    address,
                    netmask: ip(NETMASK, 0).unwrap_or(Ipv4Addr::new(255, 255, 255, 0)),
                    gateway: ip(ROUTER, 0),
                    dns_servers: [0, 1, 2].map(|nth| ip(DNS_SERVERS, nth)),
                });
                if let &[high, low] = option(MTU) {
                    self.link.set_mtu(u16::from_be_bytes([high, low]));
                }
                let lease = duration(LEASE_TIME).unwrap_or(3600 * SECOND);
                let rebind = duration(REBINDING_TIME).filter(|&time| time < lease).unwrap_or(lease / 8 * 7);
                let renew = duration(RENEWAL_TIME).unwrap_or(lease / 2).min(rebind);
                (State::Bound { server, rebind_at: self.now + rebind, expires_at: self.now + lease }, renew)
            }
            (DhcpMessageType::Nak, State::Requesting { .. } | State::Bound { .. }) => {
                self.link.interface.ipv4 = None;
                (State::Discovering, FIRST_RETRY)
            }
            _ => return,
        };
        (dhcp.state, dhcp.attempts, dhcp.deadline) = (state, 0, self.now + delay);
        self.has_new_lease |= matches!(state, State::Bound { .. });
        self.hand_off(|| Some(Handoff::Addresses));
    }
}

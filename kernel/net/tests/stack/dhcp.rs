//! The DHCP client, against a server that is played by hand.

use std::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::wire::{ArpOperation, DhcpMessageType as Kind, DhcpOption, DhcpPacket, DhcpRepr};

use crate::support::*;

pub struct Client {
    pub host: Host,
    pub now: u64,
    netmask: Ipv4Addr,
    /// The last message that it sent.
    frame: Vec<u8>,
}

impl Client {
    pub fn start() -> Self {
        Self::on(Nic::new(2))
    }

    fn on(nic: Nic) -> Self {
        let config = config(BUDGET, 1, Addressing::Dhcp);
        let mut client = Self {
            host: Stack::new(config, Some(nic)),
            now: 0,
            netmask: Ipv4Addr::new(255, 255, 0, 0),
            frame: Vec::new(),
        };
        assert_eq!(client.next(), (0, Kind::Discover, Ipv4Addr::BROADCAST));
        client
    }

    /// Waits for the next message: its time in milliseconds, its kind and its destination.
    fn next(&mut self) -> (u64, Kind, Ipv4Addr) {
        loop {
            let (arp, mut messages) =
                self.host.nic().sent().into_iter().partition::<Vec<_>, _>(|frame| frame[13] == 6);
            self.host.nic().arrived.extend(arp.iter().map(|_| frames::arp(ArpOperation::Reply, 1, 2)));
            if let Some(frame) = messages.pop() {
                break self.frame = frame;
            }
            if self.host.nic().arrived.is_empty() {
                self.now = self.now.max(self.host.next_deadline().unwrap());
            }
            self.host.poll(self.now);
        }
        let kind = self.inspect(|message| message.message_type);
        (self.now / MS, kind, frames::ip_of(&self.frame).dst_addr())
    }

    fn inspect<T>(&self, look: impl FnOnce(DhcpRepr) -> T) -> T {
        look(DhcpRepr::parse(&DhcpPacket::new_checked(&self.frame[42..]).unwrap()).unwrap())
    }

    pub fn answer(&self, message_type: Kind, transaction_error: u32) -> Vec<u8> {
        let mut bytes = vec![0; 400];
        self.inspect(|request| {
            let options = [
                DhcpOption { kind: 3, data: &[10, 0, 0, 254, 10, 0, 0, 253] },
                DhcpOption { kind: 6, data: &[10, 0, 0, 53] },
                DhcpOption { kind: 26, data: &[5, 180] },
            ];
            let reply = DhcpRepr {
                message_type,
                transaction_id: request.transaction_id ^ transaction_error,
                your_ip: ip(2),
                server_identifier: Some(ip(1)),
                subnet_mask: Some(self.netmask),
                lease_duration: Some(800),
                additional_options: &options,
                ..request
            };
            reply.emit(&mut DhcpPacket::new_unchecked(&mut bytes)).unwrap();
        });
        frames::udp(SocketAddrV4::new(ip(1), 67), SocketAddrV4::new(ip(2), 68), &bytes)
    }

    fn hear(&mut self, kind: Kind, transaction_error: u32) {
        let frame = self.answer(kind, transaction_error);
        self.host.nic().arrived.push_back(frame);
        self.host.poll(self.now);
    }

    fn bound() -> Self {
        let mut client = Self::start();
        client.hear(Kind::Offer, 0);
        assert_eq!(client.next(), (0, Kind::Request, Ipv4Addr::BROADCAST));
        assert_eq!(client.inspect(|it| (it.requested_ip, it.server_identifier)), (Some(ip(2)), Some(ip(1))));
        assert_eq!(client.host.ipv4(), None);
        client.hear(Kind::Ack, 0);
        client
    }
}

#[test]
fn a_lease_takes_two_round_trips_and_no_waiting() {
    let netmask = Ipv4Addr::new(255, 255, 0, 0);
    let expected = Ipv4Config {
        address: ip(2),
        netmask,
        gateway: Some(ip(254)),
        dns_servers: [Some(ip(53)), None, None],
    };
    assert_eq!(Client::bound().host.ipv4(), Some(expected));
}

#[test]
fn a_lease_cannot_raise_the_mtu_above_the_devices() {
    let mut client = Client::on(Nic::new(2).with(|nic| nic.mtu = 1400));
    client.hear(Kind::Ack, 0);
    assert_eq!((client.host.take_new_lease(), client.host.devices().last().unwrap().mtu), (true, 1400));
}

#[test]
fn a_cloud_may_give_a_lone_address_and_a_smaller_mtu() {
    let mut client = Client { netmask: Ipv4Addr::BROADCAST, ..Client::start() };
    client.hear(Kind::Ack, 0);
    assert_eq!(client.host.devices().last().unwrap().mtu, 1460);
    client.now = 400_000 * MS;
    client.host.poll(client.now);
    let sent = client.host.nic().sent();
    // The renewal's first step is to ask for the gateway, although that lies outside the mask.
    assert_eq!((sent[0][13], &sent[0][38..42]), (6, &ip(254).octets()[..]));
}

#[test]
fn a_rapid_commit_takes_one() {
    let mut client = Client::start();
    client.hear(Kind::Ack, 0);
    assert!(client.host.ipv4().is_some());
}

#[test]
fn discovery_backs_off_and_ignores_other_transactions() {
    let mut client = Client::start();
    client.hear(Kind::Offer, 1);
    client.hear(Kind::Ack, 1);
    for time in [250, 750, 1750] {
        assert_eq!(client.next(), (time, Kind::Discover, Ipv4Addr::BROADCAST));
    }
}

#[test]
fn an_offer_that_is_never_confirmed_starts_discovery_again() {
    let mut client = Client::start();
    client.hear(Kind::Offer, 0);
    assert_eq!([(); 6].map(|()| client.next().1)[4..], [Kind::Request, Kind::Discover]);
}

#[test]
fn a_lease_is_renewed_at_half_time() {
    let mut client = Client::bound();
    for time in [400_000, 800_000, 1_200_000] {
        assert_eq!(client.next(), (time, Kind::Request, ip(1)));
        assert_eq!(client.inspect(|it| (it.client_ip, it.requested_ip)), (ip(2), None));
        client.hear(Kind::Ack, 0);
    }
    client.next();
    client.hear(Kind::Nak, 0);
    assert_eq!((client.host.ipv4(), client.next().1), (None, Kind::Discover));
}

#[test]
fn a_silent_server_leads_to_rebinding_and_then_expiry() {
    let mut client = Client::bound();
    let messages = [(); 7].map(|()| client.next());
    assert!(messages[..4].iter().all(|&(_, kind, to)| (kind, to) == (Kind::Request, ip(1))));
    assert_eq!(messages[4], (700_000, Kind::Request, Ipv4Addr::BROADCAST));
    assert_eq!((messages[6], client.host.ipv4()), ((800_000, Kind::Discover, Ipv4Addr::BROADCAST), None));
}

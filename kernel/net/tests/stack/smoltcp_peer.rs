//! Transfers with smoltcp's own TCP, which shares no logic with ours.

use std::collections::VecDeque;

use smoltcp::{
    iface::{self, Interface, SocketSet},
    phy::{self, DeviceCapabilities},
    socket::tcp,
    time::Instant,
    wire::{EthernetAddress, IpCidr},
};

use crate::support::{pump::Pump, wire::*, *};

#[derive(Default)]
struct Port {
    arrived: VecDeque<Vec<u8>>,
    sent: Vec<Vec<u8>>,
}

struct Arrival(Vec<u8>);
struct Departure<'a>(&'a mut Vec<Vec<u8>>);

impl phy::RxToken for Arrival {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl phy::TxToken for Departure<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, write: F) -> R {
        write(self.0.push_mut(vec![0; len]))
    }
}

impl phy::Device for Port {
    type RxToken<'a> = Arrival;
    type TxToken<'a> = Departure<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Arrival, Departure<'_>)> {
        Some((Arrival(self.arrived.pop_front()?), Departure(&mut self.sent)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Departure<'_>> {
        Some(Departure(&mut self.sent))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = 1514;
        capabilities
    }
}

/// Odd seeds open the connection from our end.
fn exchange(seed: u64, faults: Faults) {
    let mut port = Port::default();
    let mut peer =
        Interface::new(iface::Config::new(EthernetAddress(mac(1)).into()), &mut port, Instant::ZERO);
    peer.update_ip_addrs(|addresses| addresses.push(IpCidr::new(ip(1).into(), 24)).unwrap());
    let buffer = || tcp::SocketBuffer::new(vec![0; [5_000, 60_000, 200_000][seed as usize % 3]]);
    let mut socket = tcp::Socket::new(buffer(), buffer());
    let mut host = host_with(2, BUDGET, Nic::new(2).with(|nic| nic.offload = seed % 4 < 2));
    let listener = host.listen_on(80, 1);
    let (ours, theirs) = (random_bytes(seed, 200_000), random_bytes(!seed, 200_000));
    let mut pump = None;
    if seed % 2 == 1 {
        socket.listen(80).unwrap();
        let socket = host.dial(at(1, 80));
        pump = Some(Pump::start(&mut host, socket, ours.clone()));
    } else {
        socket.connect(peer.context(), (ip(2), 80), 5000).unwrap();
    }
    let mut sockets = SocketSet::new(vec![]);
    let handle = sockets.add(socket);
    let (mut up, mut down) = (Wire::new(seed, faults), Wire::new(!seed, faults));
    let (mut now, mut written, mut input) = (0, 0, Vec::new());
    while input.len() < ours.len()
        || !pump.as_ref().is_some_and(Pump::is_done)
        || host.stats().connections > 0
    {
        assert!(now < 1000 * SECOND, "seed {seed} stalled");
        now += MS;
        port.arrived.extend(down.take(now));
        peer.poll(Instant::from_micros(now as i64 / 1000), &mut port, &mut sockets);
        up.put(now, std::mem::take(&mut port.sent));
        let socket = sockets.get_mut::<tcp::Socket>(handle);
        while socket.can_recv() {
            socket.recv(|bytes| (bytes.len(), input.extend_from_slice(bytes))).unwrap();
        }
        written += socket.send_slice(&theirs[written..]).unwrap_or(0);
        if written == theirs.len() && input.len() == ours.len() {
            socket.close();
        }
        host.nic().arrived.extend(up.take(now));
        host.poll(now);
        if let Ok((socket, _)) = host.accept(listener) {
            pump = Some(Pump::start(&mut host, socket, ours.clone()));
        }
        pump.iter_mut().for_each(|pump| pump.run(&mut host));
        down.put(now, host.nic().sent());
    }
    assert!(input == ours && pump.unwrap().input == theirs, "seed {seed} changed the data");
}

#[test]
fn on_a_perfect_link() {
    (0..12).for_each(|seed| exchange(seed, Faults::default()));
}

#[test]
fn under_faults() {
    (0..48).for_each(|seed| exchange(seed, ROUGH));
}

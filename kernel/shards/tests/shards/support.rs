//! A kernel whose CPU and clock each test thread sets for itself.

#[path = "../../../net/tests/stack/support/frames.rs"]
#[expect(dead_code, reason = "the stack's own tests use the rest")]
pub mod frames;
#[path = "../../../net/tests/stack/support/nic.rs"]
#[expect(dead_code, reason = "the stack's own tests use the rest")]
mod nic;

use std::{
    cell::Cell,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

pub use nic::Nic;
pub use unikiln_net::{
    Addressing, Config, Error, Family, Ipv4Config, MessageFlags, Protocol, Ready, Result, SocketOption, Stats,
};
pub use unikiln_shards::Socket;
use unikiln_shards::{Driver, Kernel};

pub const CPUS: usize = 4;
pub const MS: u64 = 1_000_000;
pub const BUDGET: usize = 64 << 20;

thread_local! {
    pub static CPU: Cell<usize> = const { Cell::new(0) };
    pub static NOW: Cell<u64> = const { Cell::new(0) };
}

pub type Network = unikiln_shards::Network<Simulated>;
pub type Peer = unikiln_net::Stack<Nic>;
/// The events so far.
pub type Watcher = Arc<AtomicU32>;

pub struct Simulated;

impl Kernel for Simulated {
    type Device = Nic;
    type Watcher = Watcher;

    fn now() -> u64 {
        NOW.get()
    }

    fn current_cpu() -> usize {
        CPU.get()
    }

    fn notify(watcher: &Watcher, ready: Ready) {
        watcher.fetch_or(ready.bits(), SeqCst);
    }

    fn interrupt_by(_: u64) {}

    fn on_lease() {}
}

impl Driver for Nic {
    fn kick(&mut self) {}

    fn has_frames(&self) -> bool {
        !self.arrived.is_empty()
    }

    fn request_interrupt(&mut self) {}

    fn acknowledge_interrupt(&mut self) {}
}

pub fn ip(host: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, host)
}

pub fn mac(host: u8) -> [u8; 6] {
    [2, 0, 0, 0, 0, host]
}

pub fn at(host: u8, port: u16) -> SocketAddr {
    (ip(host), port).into()
}

pub fn local(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub fn config(host: u8, memory_budget_bytes: usize) -> Config {
    let netmask = Ipv4Addr::new(255, 255, 255, 0);
    let ipv4 = Ipv4Config { address: ip(host), netmask, gateway: None, dns_servers: [None; 3] };
    Config {
        memory_budget_bytes,
        seed: [host; 32],
        addressing: Addressing::Static(ipv4),
        machine_has_room: |_| true,
    }
}

pub fn loopback() -> Network {
    Network::new(config(2, BUDGET), None, CPUS)
}

/// Runs the timers of every CPU for `duration`, as their interrupts would.
pub fn wait(network: &Network, duration: u64, mut each_step: impl FnMut()) {
    let (own, limit) = (CPU.get(), NOW.get() + duration);
    while NOW.get() < limit {
        NOW.set(NOW.get() + (duration / 100).max(MS));
        each_step();
        for cpu in 0..CPUS {
            CPU.set(cpu);
            let has_frames = cpu == 0 && network.with_device(|nic| nic.has_frames()) == Some(true);
            network.on_interrupt(has_frames, NOW.get());
        }
    }
    CPU.set(own);
}

/// Host 2 has the shards, and host 1 is a plain stack.
pub struct Link {
    pub network: Network,
    pub peer: Peer,
    pub is_cut: bool,
}

impl Link {
    pub fn new() -> Self {
        let network = Network::new(config(2, BUDGET), Some(Nic::new(2)), CPUS);
        network.start();
        let mut peer = Peer::new(config(1, BUDGET), Some(Nic::new(1)));
        peer.start_ipv6();
        Self { network, peer, is_cut: false }
    }

    pub fn run_for(&mut self, duration: u64) {
        let Self { network, peer, is_cut } = self;
        wait(network, duration, || {
            let sent = network.with_device(Nic::sent).unwrap();
            peer.device_mut().unwrap().arrived.extend(sent.into_iter().filter(|_| !*is_cut));
            while peer.poll(NOW.get()) {}
            network.with_device(|nic| nic.arrived.extend(peer.device_mut().unwrap().sent()));
        });
    }
}

pub trait Calls {
    fn tcp(&self) -> Socket;
    fn listen_on(&self, port: u16, backlog: i32) -> Socket;
    fn dial(&self, address: SocketAddr) -> Socket;
    fn take(&self, listener: &Socket) -> Result<(Socket, SocketAddr)>;
    fn set(&self, socket: &Socket, option: SocketOption, value: i32);
    fn address(&self, socket: &Socket) -> SocketAddr;
    fn write(&self, socket: &Socket, bytes: &[u8]) -> Result<usize>;
    fn read(&self, socket: &Socket) -> Result<Vec<u8>>;
    fn each(&self, figure: fn(Stats) -> usize) -> Vec<usize>;
}

impl Calls for Network {
    fn tcp(&self) -> Socket {
        self.open(Family::Ipv4, Protocol::Tcp, Watcher::default()).unwrap()
    }

    fn listen_on(&self, port: u16, backlog: i32) -> Socket {
        let socket = self.tcp();
        self.bind(&socket, (Ipv4Addr::UNSPECIFIED, port).into()).unwrap();
        self.listen(&socket, backlog).unwrap();
        socket
    }

    fn dial(&self, address: SocketAddr) -> Socket {
        let socket = self.tcp();
        assert_eq!(self.connect(&socket, address), Err(Error::InProgress));
        socket
    }

    fn take(&self, listener: &Socket) -> Result<(Socket, SocketAddr)> {
        self.accept(listener, Watcher::default).map(|(socket, _, peer)| (socket, peer))
    }

    fn set(&self, socket: &Socket, option: SocketOption, value: i32) {
        self.change(socket, |stack, handle| stack.set_option(handle, option, value)).unwrap();
    }

    fn address(&self, socket: &Socket) -> SocketAddr {
        self.with(socket, |stack, handle| stack.local_address(handle)).unwrap()
    }

    fn write(&self, socket: &Socket, bytes: &[u8]) -> Result<usize> {
        self.with(socket, |stack, handle| {
            stack.send(handle, bytes.len(), None, MessageFlags::empty(), |offset, piece| {
                piece.copy_from_slice(&bytes[offset..][..piece.len()]);
                Ok(())
            })
        })
    }

    fn read(&self, socket: &Socket) -> Result<Vec<u8>> {
        self.with(socket, read_all)
    }

    fn each(&self, figure: fn(Stats) -> usize) -> Vec<usize> {
        let mut all = Vec::new();
        self.for_each_stack(|stack| all.push(figure(stack.stats())));
        all
    }
}

pub fn read_all<D: unikiln_net::Device>(
    stack: &mut unikiln_net::Stack<D>,
    socket: unikiln_net::Socket,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stack.recv(socket, usize::MAX, MessageFlags::empty(), |_, piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    })?;
    Ok(bytes)
}

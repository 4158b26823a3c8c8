pub mod frames;
pub mod namespace;
pub mod net;
pub mod nic;
pub mod pump;
pub mod script;
pub mod sockets;
pub mod wire;

use std::net::{Ipv4Addr, SocketAddr};

pub use net::Net;
pub use nic::Nic;
pub use unikiln_net::*;

pub const MS: u64 = 1_000_000;
pub const SECOND: u64 = 1_000 * MS;
pub const BUDGET: usize = 64 << 20;

pub type Host = Stack<Nic>;

pub fn ip(host: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, host)
}

pub fn at(host: u8, port: u16) -> SocketAddr {
    (ip(host), port).into()
}

pub fn mac(host: u8) -> [u8; 6] {
    [2, 0, 0, 0, 0, host]
}

thread_local! {
    /// Whether the machine that the stacks run on has memory to spare.
    pub static MACHINE_HAS_ROOM: std::cell::Cell<bool> = const { std::cell::Cell::new(true) };
}

pub fn config(memory_budget_bytes: usize, seed: u8, addressing: Addressing) -> Config {
    Config { memory_budget_bytes, seed: [seed; 32], addressing, machine_has_room: |_| MACHINE_HAS_ROOM.get() }
}

/// The stack at 10.0.0.`number`/24, whose gateway is host 254.
pub fn host_with(number: u8, memory_budget_bytes: usize, nic: Nic) -> Host {
    let netmask = Ipv4Addr::new(255, 255, 255, 0);
    let ipv4 = Ipv4Config { address: ip(number), netmask, gateway: Some(ip(254)), dns_servers: [None; 3] };
    Stack::new(config(memory_budget_bytes, number, Addressing::Static(ipv4)), Some(nic))
}

pub fn host(number: u8) -> Host {
    host_with(number, BUDGET, Nic::new(number))
}

pub fn loopback_host() -> Host {
    Stack::new(config(BUDGET, 7, Addressing::Dhcp), None)
}

pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub trait Calls {
    fn nic(&mut self) -> &mut Nic;
    fn tcp(&mut self) -> Socket;
    fn udp_on(&mut self, port: u16) -> Socket;
    fn listen_on(&mut self, port: u16, backlog: i32) -> Socket;
    fn dial(&mut self, address: SocketAddr) -> Socket;
    fn write_to(&mut self, socket: Socket, bytes: &[u8], to: Option<SocketAddr>) -> Result<usize>;
    fn read_with(&mut self, socket: Socket, len: usize, flags: MessageFlags) -> Result<(Vec<u8>, Received)>;
    fn events(&mut self) -> Vec<Event>;
    fn assert_holds_nothing(&mut self);

    fn write(&mut self, socket: Socket, bytes: &[u8]) -> Result<usize> {
        self.write_to(socket, bytes, None)
    }

    fn read(&mut self, socket: Socket, len: usize) -> Result<Vec<u8>> {
        Ok(self.read_with(socket, len, MessageFlags::empty())?.0)
    }
}

impl Calls for Host {
    fn nic(&mut self) -> &mut Nic {
        self.device_mut().unwrap()
    }

    fn tcp(&mut self) -> Socket {
        self.open(Family::Ipv4, Protocol::Tcp).unwrap()
    }

    fn udp_on(&mut self, port: u16) -> Socket {
        let socket = self.open(Family::Ipv4, Protocol::Udp).unwrap();
        self.bind(socket, (Ipv4Addr::UNSPECIFIED, port).into()).unwrap();
        socket
    }

    fn listen_on(&mut self, port: u16, backlog: i32) -> Socket {
        let socket = self.tcp();
        self.set_option(socket, SocketOption::ReuseAddress, 1).unwrap();
        self.bind(socket, (Ipv4Addr::UNSPECIFIED, port).into()).unwrap();
        self.listen(socket, backlog).unwrap();
        socket
    }

    fn dial(&mut self, address: SocketAddr) -> Socket {
        let socket = self.tcp();
        assert_eq!(self.connect(socket, address), Err(Error::InProgress));
        socket
    }

    fn write_to(&mut self, socket: Socket, bytes: &[u8], to: Option<SocketAddr>) -> Result<usize> {
        self.send(socket, bytes.len(), to, MessageFlags::empty(), |offset, piece| {
            piece.copy_from_slice(&bytes[offset..][..piece.len()]);
            Ok(())
        })
    }

    fn read_with(&mut self, socket: Socket, len: usize, flags: MessageFlags) -> Result<(Vec<u8>, Received)> {
        let mut bytes = Vec::new();
        let received = self.recv(socket, len, flags, |offset, piece| {
            assert_eq!(offset, bytes.len());
            bytes.extend_from_slice(piece);
            Ok(())
        })?;
        assert_eq!(received.len, bytes.len());
        Ok((bytes, received))
    }

    fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.next_event()).collect()
    }

    fn assert_holds_nothing(&mut self) {
        let stats = self.stats();
        assert_eq!((stats.sockets, stats.connections, stats.time_wait, stats.buffer_bytes), (0, 0, 0, 0));
        assert_eq!(self.device_mut().map_or(0, |nic| nic.buffers_out), 0);
        assert_eq!(self.next_deadline(), None);
    }
}

//! Which sockets are bound to which port. Connections are found by their flow instead, and are here only if the
//! program bound them itself.

use hashbrown::HashTable;

use crate::{
    Error, Protocol, Result, SocketOption,
    address::Endpoint,
    table::{Entry, Kind, Table},
};

const FIRST_EPHEMERAL: u32 = 32768;
const EPHEMERAL_COUNT: u32 = 61000 - FIRST_EPHEMERAL;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Binding {
    protocol: Protocol,
    port: u16,
    index: u32,
}

#[derive(Default)]
pub struct Ports(HashTable<Binding>);

/// Needs no key, since only the program chooses what is in the table.
fn hash(port: u16) -> u64 {
    u64::from(port).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn rehash(binding: &Binding) -> u64 {
    hash(binding.port)
}

/// Linux's default range, starting anywhere.
pub fn ephemeral(random: u32) -> impl Iterator<Item = u16> {
    let start = random % EPHEMERAL_COUNT;
    (0..EPHEMERAL_COUNT).map(move |step| (FIRST_EPHEMERAL + (start + step) % EPHEMERAL_COUNT) as u16)
}

impl Ports {
    pub fn insert(&mut self, protocol: Protocol, port: u16, index: u32) -> Result<()> {
        self.0.try_reserve(1, rehash).map_err(|_| Error::NoBuffers)?;
        self.0.insert_unique(hash(port), Binding { protocol, port, index }, rehash);
        Ok(())
    }

    pub fn shrink(&mut self) {
        crate::memory::trim_table(&mut self.0, rehash);
    }

    pub fn remove(&mut self, port: u16, index: u32) {
        if let Ok(found) = self.0.find_entry(hash(port), |binding| binding.index == index) {
            found.remove();
        }
    }

    pub fn sockets(&self, protocol: Protocol, port: u16) -> impl Iterator<Item = u32> {
        let bindings = self.0.iter_hash(hash(port));
        bindings.filter(move |it| it.protocol == protocol && it.port == port).map(|it| it.index)
    }

    pub fn is_free(&self, protocol: Protocol, port: u16) -> bool {
        self.sockets(protocol, port).next().is_none()
    }

    /// Whether another socket keeps the one at `index` from having its binding's address with `port`.
    pub fn conflicts(&self, table: &Table, index: u32, port: u16) -> bool {
        let entry = &table[index];
        self.sockets(entry.protocol(), port).filter(|&other| other != index).any(|other| {
            let other = &table[other];
            let both = |option| entry.options.is_on(option) && other.options.is_on(option);
            let may_share = both(SocketOption::ReusePort)
                || both(SocketOption::ReuseAddress) && !matches!(other.kind, Kind::Listener(_));
            let [own, others] = [entry, other].map(|it| it.options.get(SocketOption::BoundDevice));
            let shares_device = own == others || own == 0 || others == 0;
            !may_share && shares_device && (entry.covers(other.binding.ip) || other.covers(entry.binding.ip))
        })
    }

    /// The socket for a packet to `local`. `rank` rules sockets out or prefers some; next, a specific address
    /// beats a wildcard and IPv4 beats dual-stack; `flow_hash` spreads flows evenly over what is left.
    pub fn choose(
        &self,
        table: &Table,
        protocol: Protocol,
        local: Endpoint,
        flow_hash: u32,
        rank: impl Fn(&Entry) -> Option<bool>,
    ) -> Option<u32> {
        let candidates = self.sockets(protocol, local.port).filter_map(|index| {
            let entry = &table[index];
            let preferred = rank(entry).filter(|_| entry.covers(local.ip))?;
            let ip = entry.binding.ip;
            let score = u64::from(preferred) << 2 | u64::from(!ip.is_any()) << 1 | u64::from(ip.is_v4());
            let lot = flow_hash.wrapping_mul((2 * index + 1).wrapping_mul(0x9e37_79b9));
            Some((score << 32 | u64::from(lot), index))
        });
        candidates.max_by_key(|&(score, _)| score).map(|(_, index)| index)
    }
}

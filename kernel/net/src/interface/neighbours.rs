//! The table of Ethernet addresses on the link. A stale entry stays in use while it is being confirmed.

use alloc::vec::Vec;

use smoltcp::wire::EthernetAddress;

use crate::{
    address::Ip,
    time::{NEVER, SECOND},
};

const MAX_ENTRIES: usize = 512;
const FRESH_FOR: u64 = 60 * SECOND;
const PROBE_INTERVAL: u64 = SECOND;
const MAX_PROBES: u8 = 3;

struct Neighbour {
    ip: Ip,
    mac: Option<EthernetAddress>,
    /// Requests without an answer. While there are none, `due_at` is when the entry goes stale.
    probes: u8,
    due_at: u64,
}

pub enum Due {
    Probe(Ip),
    Failed(Ip),
}

pub struct Neighbours {
    entries: Vec<Neighbour>,
    /// Nearly every packet goes to the same neighbour as the last.
    recent: usize,
    pub deadline: u64,
}

impl Neighbours {
    pub const fn new() -> Self {
        Self { entries: Vec::new(), recent: 0, deadline: NEVER }
    }

    /// What [`Self::resolve`] would give, if it gave it last and there is nothing to ask.
    #[inline(always)]
    pub fn recent_if_fresh(&self, ip: Ip, now: u64) -> Option<EthernetAddress> {
        self.entries.get(self.recent).filter(|entry| entry.ip == ip && now < entry.due_at)?.mac
    }

    /// The address if it is known, and whether the caller should send a request.
    pub fn resolve(&mut self, ip: Ip, now: u64) -> (Option<EthernetAddress>, bool) {
        let Some(position) = self.position(ip).or_else(|| self.add_unresolved(ip)) else {
            return (None, false);
        };
        self.recent = position;
        let entry = &mut self.entries[position];
        let must_probe = entry.probes == 0 && entry.due_at <= now;
        if must_probe {
            (entry.probes, entry.due_at) = (1, now + PROBE_INTERVAL);
            self.deadline = self.deadline.min(entry.due_at);
        }
        (entry.mac, must_probe)
    }

    pub fn knows_of(&self, ip: Ip) -> bool {
        self.position(ip).is_some()
    }

    /// Returns whether the address is new.
    pub fn learn(&mut self, ip: Ip, mac: EthernetAddress, now: u64) -> bool {
        let Some(position) = self.position(ip).or_else(|| self.add(ip)) else { return false };
        let entry = &mut self.entries[position];
        let former = entry.mac.replace(mac);
        if former.is_some_and(|former| former != mac) {
            // As on Linux, a change is used but not yet believed, so one wrong frame does not cut a neighbour off.
            (entry.probes, entry.due_at) = (0, now);
        } else if former.is_none() || entry.probes > 0 {
            (entry.probes, entry.due_at) = (0, now + FRESH_FOR);
        }
        former.is_none()
    }

    /// Call it until it gives `None`.
    pub fn next_due(&mut self, now: u64) -> Option<Due> {
        let probing = self.entries.iter_mut().enumerate().filter(|(_, entry)| entry.probes > 0);
        let first = probing.min_by_key(|(_, entry)| entry.due_at);
        self.deadline = first.as_ref().map_or(NEVER, |(_, entry)| entry.due_at);
        let (position, entry) = first.filter(|_| self.deadline <= now)?;
        if entry.probes == MAX_PROBES {
            return Some(Due::Failed(self.entries.swap_remove(position).ip));
        }
        (entry.probes, entry.due_at) = (entry.probes + 1, now + PROBE_INTERVAL);
        Some(Due::Probe(entry.ip))
    }

    fn position(&self, ip: Ip) -> Option<usize> {
        if self.entries.get(self.recent).is_some_and(|entry| entry.ip == ip) {
            return Some(self.recent);
        }
        self.entries.iter().position(|entry| entry.ip == ip)
    }

    /// Replies to forged addresses must not crowd out the neighbours that exist.
    #[cold]
    fn add_unresolved(&mut self, ip: Ip) -> Option<usize> {
        let unresolved = self.entries.iter().filter(|entry| entry.mac.is_none()).count();
        if unresolved < MAX_ENTRIES / 2 { self.add(ip) } else { None }
    }

    /// A full table gives up its stalest entry, but none that packets are waiting for.
    #[cold]
    fn add(&mut self, ip: Ip) -> Option<usize> {
        if self.entries.len() == MAX_ENTRIES {
            let resolved = self.entries.iter().enumerate().filter(|(_, entry)| entry.mac.is_some());
            let (stalest, _) = resolved.min_by_key(|(_, entry)| entry.due_at)?;
            self.entries.swap_remove(stalest);
        }
        self.entries.try_reserve(1).ok()?;
        self.entries.push(Neighbour { ip, mac: None, probes: 0, due_at: 0 });
        Some(self.entries.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_address_is_asked_about_however_often_it_is_claimed() {
        let (ip, [real, claimed]) = (Ip::LOOPBACK_V4, [[2; 6], [4; 6]].map(EthernetAddress));
        let mut table = Neighbours::new();
        table.learn(ip, real, 0);
        assert_eq!(table.resolve(ip, 1), (Some(real), false));
        table.learn(ip, claimed, 2);
        table.learn(ip, claimed, 3);
        assert_eq!(table.resolve(ip, 4), (Some(claimed), true));
    }
}

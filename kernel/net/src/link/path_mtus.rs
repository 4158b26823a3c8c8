//! The MTUs that routers have reported for datagrams (RFC 1191, RFC 8201). A TCP connection keeps its own.

use alloc::vec::Vec;

use crate::{address::Ip, time::SECOND};

const MAX_PATHS: usize = 64;
/// After this long a larger datagram is tried again, in case the path has changed.
const LIFETIME: u64 = 600 * SECOND;
const MIN_IPV6_MTU: usize = 1280;

struct Path {
    destination: Ip,
    mtu: usize,
    expires_at: u64,
}

/// Oldest first.
#[derive(Default)]
pub struct PathMtus(Vec<Path>);

impl PathMtus {
    pub fn get(&self, destination: Ip, now: u64) -> Option<usize> {
        self.0.iter().find(|path| path.destination == destination && now < path.expires_at).map(|it| it.mtu)
    }

    /// A report can only lower an MTU, and never below what every link must carry.
    #[cold]
    pub fn learn(&mut self, destination: Ip, mtu: u16, now: u64) {
        let mtu = usize::from(mtu).max(if destination.is_v4() { super::MIN_MTU } else { MIN_IPV6_MTU });
        if self.get(destination, now).is_some_and(|known| known <= mtu) {
            return;
        }
        self.0.retain(|path| path.destination != destination);
        if self.0.len() == MAX_PATHS {
            self.0.remove(0);
        }
        if self.0.try_reserve(1).is_ok() {
            self.0.push(Path { destination, mtu, expires_at: now + LIFETIME });
        }
    }
}

//! Datagrams that wait for their next hop's Ethernet address.

use super::{Datagram, Link};
use crate::{Device, address::Ip, memory::Memory};

const MAX_PARKED: usize = 64;

impl<D: Device> Link<D> {
    pub(super) fn park(&mut self, datagram: Datagram, memory: &mut Memory) {
        if self.parked.len() == MAX_PARKED
            && let Some(oldest) = self.parked.pop_front()
        {
            memory.release(oldest.packet);
        }
        self.parked.push_back(datagram);
    }

    /// Those whose neighbour is still unknown will be parked again.
    pub fn unpark(&mut self) {
        if self.outbox.try_reserve(self.parked.len()).is_err() {
            return;
        }
        while let Some(datagram) = self.parked.pop_back() {
            self.outbox_bytes += datagram.cost();
            self.outbox.push_front(datagram);
        }
    }

    pub fn give_up_on(&mut self, neighbour: Ip, memory: &mut Memory) {
        for datagram in core::mem::take(&mut self.parked) {
            if self.interface.next_hop(datagram.route.destination) == Some(neighbour) {
                memory.release(datagram.packet);
            } else {
                self.parked.push_back(datagram);
            }
        }
        self.unpark();
    }
}

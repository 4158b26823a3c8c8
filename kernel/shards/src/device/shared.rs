//! Several shards share the device, under a lock of its own.
//!
//! Whichever CPU polls moves frames from the device to their shards' inboxes, and then runs those shards. A frame
//! enters an inbox under the device's lock and leaves it under the shard's, so those of one flow stay in order.

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::mem;

use unikiln_hal::sync::{AtomicBool, Rank, Shared, SpinLock};
use unikiln_net::{Capabilities, Device, Incoming, Outgoing, RingFull, Steering};

use super::Driver;
use crate::{Kernel, Network, Stack};

/// The most frames that one poll takes from the device.
const BATCH: usize = 256;
/// A shard gives buffers back this many at a time, unless it needs the device sooner.
const MAX_SPENT: usize = 32;

struct Switch<D> {
    device: D,
    inboxes: Box<[VecDeque<Incoming>]>,
    /// A bit for each inbox that has frames.
    pending: u64,
}

pub struct Hub<D> {
    switch: Option<Shared<SpinLock<Switch<D>>>>,
    steering: Steering,
    /// The next frame will raise an interrupt, so no CPU need look for it. Written under the device's lock.
    is_interrupt_requested: AtomicBool,
}

pub struct Port<D> {
    switch: Shared<SpinLock<Switch<D>>>,
    shard: usize,
    /// Taken from the inbox.
    arrived: VecDeque<Incoming>,
    spent: Vec<Box<[u8]>>,
}

impl<D: Driver> Hub<D> {
    pub fn new(device: Option<D>, steering: Steering) -> (Self, impl Iterator<Item = Port<D>>) {
        let inboxes = (0..steering.count()).map(|_| VecDeque::new()).collect();
        let switch = device
            .map(|device| Shared::new(SpinLock::new(Rank::Device, Switch { device, inboxes, pending: 0 })));
        let hub = Self { switch: switch.clone(), steering, is_interrupt_requested: AtomicBool::new(false) };
        let port = move |shard| {
            Some(Port {
                switch: switch.clone()?,
                shard,
                arrived: VecDeque::new(),
                spent: Vec::with_capacity(MAX_SPENT),
            })
        };
        (hub, (0..).map_while(port))
    }
}

impl<D: Driver> Port<D> {
    /// Gives back the spent buffers, and takes the inbox. The stack has emptied the last.
    fn exchange(&mut self) {
        let mut switch = self.switch.lock();
        self.spent.drain(..).for_each(|buffer| switch.device.recycle(buffer));
        mem::swap(&mut self.arrived, &mut switch.inboxes[self.shard]);
        switch.pending &= !(1 << self.shard);
    }
}

impl<D: Driver> Device for Port<D> {
    const IS_SHARED: bool = true;

    fn capabilities(&self) -> Capabilities {
        self.switch.lock().device.capabilities()
    }

    fn receive(&mut self) -> Option<Incoming> {
        self.arrived.pop_front()
    }

    fn recycle(&mut self, buffer: Box<[u8]>) {
        if self.spent.len() == MAX_SPENT {
            let mut switch = self.switch.lock();
            self.spent.drain(..).for_each(|buffer| switch.device.recycle(buffer));
        }
        self.spent.push(buffer);
    }

    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        self.switch.lock().device.transmit(frame)
    }
}

impl<K: Kernel> Network<K> {
    /// `None` if there is no device.
    pub fn with_device<T>(&self, action: impl FnOnce(&mut K::Device) -> T) -> Option<T> {
        self.hub.switch.as_ref().map(|switch| action(&mut switch.lock().device))
    }

    /// May miss frames that an interrupt or another CPU will see to. So CPUs that only use loopback share no lock.
    #[inline]
    pub(crate) fn seems_to_have_frames(&self) -> bool {
        let switch = self.hub.switch.as_ref().filter(|_| !self.hub.is_interrupt_requested.load());
        switch.and_then(|switch| switch.try_lock()).is_some_and(|switch| switch.device.has_frames())
    }

    /// Returns false if frames came before the request, and so will raise no interrupt.
    pub(crate) fn request_interrupt(&self) -> bool {
        let request = |device: &mut K::Device| {
            device.request_interrupt();
            let is_quiet = !device.has_frames();
            self.hub.is_interrupt_requested.store(is_quiet);
            is_quiet
        };
        self.hub.is_interrupt_requested.load() || self.with_device(request) != Some(false)
    }

    pub(crate) fn acknowledge_interrupt(&self) {
        self.with_device(|device| {
            device.acknowledge_interrupt();
            self.hub.is_interrupt_requested.store(false);
        });
    }

    /// Returns the shards that have frames to take in, and whether the device may have more.
    pub(crate) fn steer_frames(&self) -> (u64, bool) {
        let Some(switch) = &self.hub.switch else { return (0, false) };
        let Switch { device, inboxes, pending } = &mut *switch.lock();
        for _ in 0..BATCH {
            let Some(incoming) = device.receive() else { return (*pending, false) };
            let shard =
                self.hub.steering.shard_of_frame(incoming.buffer.get(incoming.frame.clone()).unwrap_or(&[]));
            if inboxes[shard].try_reserve(1).is_ok() {
                inboxes[shard].push_back(incoming);
                *pending |= 1 << shard;
            } else {
                device.recycle(incoming.buffer);
            }
        }
        (*pending, true)
    }

    /// Returns whether the device may have more frames for this stack.
    pub(crate) fn poll_stack(stack: &mut Stack<K>, now: u64) -> bool {
        stack.device_mut().into_iter().for_each(Port::exchange);
        while stack.poll(now) {}
        false
    }

    /// Follows the polls of one run.
    pub(crate) fn kick(&self) {
        self.with_device(Driver::kick);
    }
}

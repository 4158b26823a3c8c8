//! With one shard, its stack owns the device.

use core::marker::PhantomData;

use unikiln_net::Steering;

use super::Driver;
use crate::{Kernel, Network, Stack};

pub type Port<D> = D;

pub struct Hub<D>(PhantomData<fn(D)>);

impl<D> Hub<D> {
    pub fn new(device: Option<D>, _: Steering) -> (Self, impl Iterator<Item = Port<D>>) {
        (Self(PhantomData), device.into_iter())
    }
}

/// `shared.rs` describes these.
impl<K: Kernel> Network<K> {
    #[inline(always)]
    pub fn with_device<T>(&self, action: impl FnOnce(&mut K::Device) -> T) -> Option<T> {
        self.shards.get(0).state.lock().stack.device_mut().map(action)
    }

    #[inline(always)]
    pub(crate) fn seems_to_have_frames(&self) -> bool {
        self.with_device(|device| device.has_frames()) == Some(true)
    }

    #[inline(always)]
    pub(crate) fn request_interrupt(&self) -> bool {
        let has_frames = self.with_device(|device| {
            device.request_interrupt();
            device.has_frames()
        });
        has_frames != Some(true)
    }

    pub(crate) fn acknowledge_interrupt(&self) {
        self.with_device(Driver::acknowledge_interrupt);
    }

    #[inline(always)]
    pub(crate) fn steer_frames(&self) -> (u64, bool) {
        (1, false)
    }

    #[inline(always)]
    pub(crate) fn poll_stack(stack: &mut Stack<K>, now: u64) -> bool {
        let has_more = stack.poll(now);
        stack.device_mut().into_iter().for_each(Driver::kick);
        has_more
    }

    #[inline(always)]
    pub(crate) fn kick(&self) {}
}

//! The counter of `eventfd(2)`.

use super::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::{Errno, Outcome, PROCESSES, Result, errno::ensure};
use linux_raw_sys::general::{EFD_SEMAPHORE, POLLERR, POLLIN, POLLOUT};
use unikiln_hal::sync::{Rank, SpinLock};
use zerocopy::IntoBytes;

pub struct EventFd {
    value: SpinLock<u64>,
    /// The most that one read takes.
    most: u64,
    watchers: WaitQueue,
}

impl EventFd {
    pub fn new(value: u32, flags: u32) -> Self {
        let most = if flags & EFD_SEMAPHORE == 0 { u64::MAX } else { 1 };
        Self { value: SpinLock::new(Rank::Object, value.into()), most, watchers: WaitQueue::new() }
    }

    /// Adds 1 for the kernel, which cannot wait. So the counter may reach the value that means overflow.
    #[cfg_attr(not(all(feature = "network", feature = "processes")), expect(dead_code))]
    pub fn signal(&self) {
        let mut value = self.value.lock();
        *value = value.saturating_add(1);
        drop(value);
        self.watchers.notify(IN);
    }
}

/// What a read of an `eventfd` or a `timerfd` gives.
pub fn store_count(to: &mut Buffers, count: u64) -> Result<()> {
    ensure(to.len() >= size_of::<u64>(), Errno::EINVAL)?;
    ensure(count > 0, Errno::EAGAIN)?;
    to.store(0, count.as_bytes())
}

impl Object for EventFd {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[eventfd]")
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        {
            let mut value = self.value.lock();
            let taken = self.most.min(*value);
            store_count(to, taken)?;
            *value -= taken;
        }
        self.watchers.notify(OUT);
        Ok(size_of::<u64>())
    }

    fn write(&self, _: &OpenFile, from: &mut Buffers, message: &Message) -> Outcome {
        let mut added = 0_u64;
        ensure(from.len() >= size_of::<u64>() && message.done == 0, Errno::EINVAL)?;
        from.fetch(0, added.as_mut_bytes())?;
        ensure(added != u64::MAX, Errno::EINVAL)?;
        {
            let mut value = self.value.lock();
            ensure(added < u64::MAX - *value, Errno::EAGAIN)?;
            *value += added;
        }
        self.watchers.notify(IN);
        Ok(size_of::<u64>())
    }

    fn readiness(&self) -> Events {
        let value = *self.value.lock();
        events_if(PROCESSES && value == u64::MAX, POLLERR)
            | events_if(value > 0, POLLIN)
            | events_if(value < u64::MAX - 1, POLLOUT)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.watchers)
    }
}

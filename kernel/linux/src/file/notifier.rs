//! The files whose reads report events: `eventfd`, `timerfd` and `signalfd`.

use super::watch::{IN, OUT};
use super::{FileId, Object};
use crate::buffers::Buffers;
use crate::time::interval::TimerId;
use crate::{Errno, Kernel, Result, errno::ensure, signal};
use linux_raw_sys::general::{SI_TIMER, SIGCHLD};
use zerocopy::IntoBytes;

const SIGNAL_RECORD_BYTES: usize = 128;

fn store_count(to: &mut Buffers, count: u64) -> Result {
    ensure(to.len() >= 8, Errno::EINVAL)?;
    ensure(count > 0, Errno::EAGAIN)?;
    to.store(0, count.as_bytes()).map(|()| 8)
}

impl Kernel {
    #[inline(never)]
    pub(super) fn read_counter(&mut self, file: FileId, to: &mut Buffers) -> Result {
        let Object::Counter { value, is_semaphore } = &mut self.files[file].object else {
            return Err(Errno::EINVAL);
        };
        let taken = if *is_semaphore { 1.min(*value) } else { *value };
        store_count(to, taken)?;
        *value -= taken;
        self.notify(file, OUT);
        Ok(8)
    }

    #[inline(never)]
    pub(super) fn write_counter(&mut self, file: FileId, from: &mut Buffers) -> Result {
        let Object::Counter { value, .. } = &mut self.files[file].object else { return Err(Errno::EINVAL) };
        let mut added = 0_u64;
        ensure(from.len() >= 8, Errno::EINVAL)?;
        from.fetch(0, added.as_mut_bytes())?;
        ensure(added != u64::MAX, Errno::EINVAL)?;
        ensure(added < u64::MAX - *value, Errno::EAGAIN)?;
        *value += added;
        self.notify(file, IN);
        Ok(8)
    }

    #[inline(never)]
    pub(super) fn read_timer(&mut self, timer: TimerId, to: &mut Buffers) -> Result {
        self.expire_timer(timer);
        store_count(to, self.timers[timer].unread_expiries)
            .inspect(|_| self.timers[timer].unread_expiries = 0)
    }

    #[inline(never)]
    pub(super) fn read_signals(&mut self, set: signal::Set, to: &mut Buffers) -> Result {
        ensure(to.len() >= SIGNAL_RECORD_BYTES, Errno::EINVAL)?;
        ensure(self.pending_signals() & set != 0, Errno::EAGAIN)?;
        let mut done = 0;
        // The first store finds any absent page while the signal is still pending.
        while to.len() - done >= SIGNAL_RECORD_BYTES
            && self.pending_signals() & set != 0
            && to.store(done, &[0; SIGNAL_RECORD_BYTES]).is_ok()
            && let Some(info) = self.take_signal(set)
        {
            let ([pid, uid], [timer, overruns]) =
                if info.code == SI_TIMER { ([0; 2], info.source) } else { (info.source, [0; 2]) };
            let (low, high) = (info.value as u32, (info.value >> 32) as u32);
            let status = if info.signal == SIGCHLD { low } else { 0 };
            let record = [
                info.signal,
                info.errno as u32,
                info.code as u32,
                pid,
                uid,
                0,
                timer,
                0,
                overruns,
                0,
                status,
                low,
                low,
                high,
            ];
            to.store(done, record.as_bytes())?;
            done += SIGNAL_RECORD_BYTES;
        }
        Ok(done)
    }
}

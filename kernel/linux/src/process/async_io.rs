//! The signals that an open file sends its owner: `SIGIO` or the one of `F_SETSIG`, and a socket's `SIGURG`.
//! The minimal kernel keeps the owner, and sends nothing.

use super::{Target, find_process, find_thread, processes};
use crate::file::{Attachment, Object, OpenFile, pipe::PipeEnd};
use crate::gated::Gated;
use crate::sched::{Events, IN, OUT, Observer, cpu};
use crate::signal::Info;
use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Fd, ids::Pid};
use alloc::boxed::Box;
use core::any::Any;
use linux_raw_sys::general::*;
use unikiln_hal::sync::{AtomicBool, AtomicU32, Shared, Weak};

pub struct SignalOwner {
    /// A process or a thread, or a group's negative, as the bits of an `i32`.
    id: AtomicU32,
    delivery: Gated<Delivery>,
}

struct Delivery {
    file: Weak<OpenFile>,
    is_for_thread: AtomicBool,
    /// 0 for a plain `SIGIO`.
    signal: AtomicU32,
    /// The descriptor that a chosen signal names.
    fd: AtomicU32,
    /// The effective user of whoever named the owner, who can signal only what `kill` would let them.
    sender: AtomicU32,
}

impl Attachment for Shared<SignalOwner> {
    fn detach(&self, object: &dyn Object) {
        object.wait_queue().filter(|_| PROCESSES).into_iter().for_each(|queue| queue.remove(&**self));
    }
}

fn owner_among(attachments: &[Box<dyn Attachment>]) -> Option<&Shared<SignalOwner>> {
    attachments.iter().find_map(|it| (&**it as &dyn Any).downcast_ref())
}

impl SignalOwner {
    /// The file's, which is made when it is first asked for.
    pub fn of(file: &Shared<OpenFile>) -> Result<Shared<Self>> {
        file.with_attachments(|all| {
            if let Some(owner) = owner_among(all) {
                return Ok(owner.clone());
            }
            let delivery = Gated::new(|| {
                let ([signal, fd, sender], is_for_thread) = Default::default();
                Delivery { file: Shared::downgrade(file), is_for_thread, signal, fd, sender }
            });
            let owner = Shared::new(Self { id: AtomicU32::new(0), delivery });
            all.try_reserve(1)?;
            let queue = file.object().wait_queue().filter(|_| PROCESSES);
            ensure(
                queue.is_none_or(|queue| queue.add(owner.clone(), POLLIN | POLLOUT | POLLPRI)),
                Errno::ENOMEM,
            )?;
            all.push(Box::new(owner.clone()));
            Ok(owner)
        })
    }

    /// As `F_GETOWN` gives it.
    pub fn id(&self) -> i32 {
        self.id.load().cast_signed()
    }

    /// `F_OWNER_*`.
    pub fn kind(&self) -> u32 {
        match self.delivery.get() {
            _ if self.id() < 0 => F_OWNER_PGRP,
            Some(delivery) if delivery.is_for_thread.load() => F_OWNER_TID,
            _ => F_OWNER_PID,
        }
    }

    /// `sender` is the caller's effective user.
    pub fn set(&self, kind: u32, id: Pid, sender: u32) -> Result<()> {
        if let Some(delivery) = self.delivery.get() {
            ensure(kind <= F_OWNER_PGRP, Errno::EINVAL)?;
            ensure(find_process(id).is_ok() || processes().any(|it| it.group.get() == id), Errno::ESRCH)?;
            delivery.is_for_thread.store(kind == F_OWNER_TID);
            delivery.sender.store(sender);
        }
        self.id.store(if kind == F_OWNER_PGRP { id.0.wrapping_neg() } else { id.0 });
        Ok(())
    }

    /// That of `F_SETSIG`.
    pub fn signal(&self) -> &AtomicU32 {
        &self.delivery.signal
    }

    pub fn set_descriptor(&self, fd: Fd) {
        self.delivery.fd.store(fd.0.cast_unsigned());
    }

    /// `code` is `POLL_*`, and `band` the events that it stands for. The caller holds no lock.
    pub fn raise(&self, code: u32, band: Events) {
        let Delivery { signal, fd, .. } = &*self.delivery;
        self.send(match signal.load() {
            0 => Info::from_kernel(SIGIO),
            signal => Info { value: fd.load() as usize, ..Info::new(signal, code as i32, [band, 0]) },
        });
    }

    fn send(&self, info: Info) {
        let (id, sender) = (Pid(self.id().unsigned_abs()), self.delivery.sender.load());
        let send = |target: Target| {
            let [real, _, saved] = target.process().credentials().ids[0];
            // A full queue falls back on the plain signal.
            if [0, real, saved].contains(&sender) && target.send(info).is_err() {
                let _ = target.send(Info::from_kernel(SIGIO));
            }
        };
        match self.kind() {
            _ if id == Pid::ZERO => {}
            F_OWNER_TID => find_thread(id).into_iter().map(Target::Thread).for_each(send),
            F_OWNER_PID => find_process(id).into_iter().map(Target::Process).for_each(send),
            _ => processes().filter(|it| it.group.get() == id).map(Target::Process).for_each(send),
        }
    }
}

impl Observer for SignalOwner {
    fn notify(self: Shared<Self>, events: Events) {
        let Some(file) = self.delivery.get().and_then(|delivery| delivery.file.upgrade()) else { return };
        if events & POLLPRI != 0 {
            let (owner, file) = (self.clone(), file.clone());
            cpu::defer(move || {
                if file.object().readiness() & POLLPRI != 0 {
                    owner.send(Info::from_kernel(SIGURG));
                }
            });
        }
        if !file.has_flag(FASYNC) {
            return;
        }
        if events & (POLLIN | POLLHUP) != 0 && file.is_readable() {
            cpu::defer(move || self.raise(POLL_IN, IN));
        } else if events & POLLOUT != 0 && file.is_writable() && file.as_a::<PipeEnd>().is_some() {
            // Only a pipe tells of room just when it has been full.
            cpu::defer(move || self.raise(POLL_OUT, OUT));
        }
    }
}

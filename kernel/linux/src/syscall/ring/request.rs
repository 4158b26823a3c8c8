//! One submitted operation, and what an attempt at it can come to.
//!
//! What a request points to, such as a path or a list of buffers, is saved when it is submitted. The program may then use
//! that memory again, though the request runs much later (`IORING_FEAT_SUBMIT_STABLE`).

use super::resources::Tag;
use crate::file::OpenFile;
use crate::file::buffers::{MAX_TRANSFER_BYTES, Span};
use crate::sched::{Events, NEVER};
use crate::syscall::arguments::Reply;
use crate::task::{Task, work::SAVED_AT};
use crate::{Errno, Result, Stop, ids::Fd};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use unikiln_hal::{sync::Shared, time};
use zerocopy::{FromBytes, IntoBytes};

/// What a handler is given in place of a descriptor, since it finds the request's file as one that it has waited on.
pub const OWN_FILE: Fd = Fd(-1);
/// How soon a request tries again when no wait queue would tell it to.
const RETRY_NANOSECONDS: u64 = 10_000_000;

/// `IOSQE_*`.
pub mod flag {
    pub const FIXED_FILE: u8 = 1;
    pub const DRAIN: u8 = 1 << 1;
    pub const LINK: u8 = 1 << 2;
    pub const HARD_LINK: u8 = 1 << 3;
    pub const BUFFER_SELECT: u8 = 1 << 5;
    pub const SKIP_SUCCESS: u8 = 1 << 6;
    pub const ALL: u8 = 0x7f;
}

/// `struct io_uring_sqe`. Many operations give a field a meaning other than that of its name.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct Sqe {
    pub opcode: u8,
    pub flags: u8,
    pub ioprio: u16,
    pub fd: Fd,
    /// Also `addr2`.
    pub offset: usize,
    pub address: usize,
    pub len: u32,
    pub op_flags: u32,
    pub user_data: u64,
    /// A registered buffer, or a group of provided ones.
    pub buffer: u16,
    pub personality: u16,
    /// `file_index`, which counts from 1, or `splice_fd_in`, or `addr_len`.
    pub slot: u32,
    pub address3: usize,
    padding: u64,
}

impl Sqe {
    #[inline(always)]
    pub fn has(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }
}

pub struct Request {
    pub sqe: Sqe,
    /// Found at the first attempt, and kept even if its descriptor is closed.
    pub file: Option<Shared<OpenFile>>,
    /// The bytes that earlier attempts have moved.
    pub progress: usize,
    /// `IORING_CQE_F_*`, for its last result.
    pub result_flags: u32,
    pub extra: Option<Box<Extra>>,
}

/// What the most frequent requests do without.
#[derive(Default)]
pub struct Extra {
    /// What handlers find at [`SAVED_AT`].
    saved: Vec<u8>,
    /// If there are any, they take the place of the address and the length.
    pub spans: Vec<Span>,
    /// A message's address, its control messages, and where its `struct msghdr` is.
    pub name: Span,
    pub control: Span,
    pub header: usize,
    /// What `splice` reads.
    pub source: Option<Shared<OpenFile>>,
    /// The file to wait on, if not the request's own.
    pub awaited: Option<Shared<OpenFile>>,
    /// Those of the registered file and buffer that it uses.
    pub tags: [Option<Shared<Tag>>; 2],
    /// When a timeout that has begun ends, as a reading of its clock.
    pub due: Option<u64>,
    /// Why it could not be submitted.
    pub refusal: Option<Errno>,
    /// AIO's `aio_data` and `aio_resfd`.
    pub receipt: (u64, Option<Shared<OpenFile>>),
}

impl Request {
    #[inline(always)]
    pub fn new(sqe: Sqe) -> Self {
        Self { sqe, file: None, progress: 0, result_flags: 0, extra: None }
    }

    pub fn extra(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    #[inline(always)]
    pub fn file(&self) -> Result<&Shared<OpenFile>> {
        self.file.as_ref().ok_or(Errno::EBADF)
    }

    pub fn awaited(&self) -> Option<&Shared<OpenFile>> {
        self.extra.as_ref().and_then(|extra| extra.awaited.as_ref()).or(self.file.as_ref())
    }

    /// Keeps `bytes`, and returns the address at which a handler finds them.
    pub fn save(&mut self, bytes: &[u8]) -> Result {
        let saved = &mut self.extra().saved;
        saved.try_reserve(bytes.len())?;
        saved.extend_from_slice(bytes);
        Ok(SAVED_AT + saved.len() - bytes.len())
    }

    pub fn save_from(&mut self, task: &mut Task, address: usize, len: usize) -> Result {
        let saved = &mut self.extra().saved;
        let start = saved.len();
        saved.try_reserve_exact(len)?;
        saved.resize(start + len, 0);
        task.read_bytes(address, &mut saved[start..]).and(Ok(SAVED_AT + start))
    }

    pub fn save_path(&mut self, task: &mut Task, address: usize) -> Result {
        let start = self.save(&task.read_path_text(address)?)?;
        self.save(&[0]).and(Ok(start))
    }

    pub fn set_spans(&mut self, spans: &[Span]) -> Result<()> {
        let [address, len] = spans.first().copied().unwrap_or_default();
        (self.sqe.address, self.sqe.len) = (address, len.min(MAX_TRANSFER_BYTES) as u32);
        if spans.len() > 1 {
            self.extra().spans.try_reserve_exact(spans.len())?;
            self.extra().spans.extend_from_slice(spans);
        }
        Ok(())
    }

    /// The buffers that are still to be moved. `one` is room for a lone one.
    #[inline(always)]
    pub fn spans<'a>(&'a self, one: &'a mut Span) -> &'a [Span] {
        match &self.extra {
            Some(extra) if !extra.spans.is_empty() => &extra.spans,
            _ => {
                *one = [self.sqe.address, self.sqe.len as usize];
                core::slice::from_ref(one)
            }
        }
    }

    pub fn bytes_left(&self) -> usize {
        self.spans(&mut [0; 2]).iter().fold(0, |sum, span| span[1].saturating_add(sum))
    }

    pub fn advance(&mut self, mut bytes: usize) {
        self.progress += bytes;
        self.sqe.address = self.sqe.address.wrapping_add(bytes);
        self.sqe.len = self.sqe.len.saturating_sub(bytes as u32);
        for [address, len] in self.extra.iter_mut().flat_map(|extra| &mut extra.spans) {
            let part = bytes.min(*len);
            (*address, *len, bytes) = (*address + part, *len - part, bytes - part);
        }
    }

    /// Runs a system call's handler, which finds the request's file and saved arguments, and gives `EAGAIN` for a wait.
    #[inline(always)]
    pub fn call<R: Reply>(&mut self, task: &mut Task, handler: impl FnOnce(&mut Task, &Self) -> R) -> Result {
        self.begin_call(task);
        let outcome = handler(task, self).encode();
        self.end_call(task);
        outcome.map_err(errno_of)
    }

    #[inline(never)]
    fn begin_call(&mut self, task: &mut Task) {
        self.swap_saved(task);
        task.begin_attempt(self.file.clone());
    }

    #[inline(never)]
    fn end_call(&mut self, task: &mut Task) {
        task.end_attempt();
        self.swap_saved(task);
    }

    #[inline(always)]
    fn swap_saved(&mut self, task: &mut Task) {
        if let Some(extra) = &mut self.extra {
            core::mem::swap(&mut extra.saved, &mut task.work.saved);
        }
    }
}

#[inline(always)]
pub fn errno_of(stop: Stop) -> Errno {
    stop.errno().unwrap_or(if stop == Stop::BLOCKED { Errno::EAGAIN } else { Errno::EINTR })
}

/// Linked requests. Each begins when the one before it has ended.
pub struct Chain {
    pub head: Request,
    pub rest: VecDeque<Request>,
}

impl Chain {
    #[inline(always)]
    pub fn of(head: Request) -> Self {
        Self { head, rest: VecDeque::new() }
    }

    /// Whether it must run alone, after all that were submitted before it.
    #[inline(always)]
    pub fn drains(&self) -> bool {
        self.head.sqe.has(flag::DRAIN)
            || !self.rest.is_empty() && self.rest.iter().any(|it| it.sqe.has(flag::DRAIN))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Request> {
        core::iter::once(&self.head).chain(&self.rest)
    }
}

/// A request's last result.
#[derive(Clone, Copy)]
pub struct Ending {
    /// A count, or the negative of an error's number.
    pub result: i32,
    /// Whether it cancels the requests that are linked to it, as an error or a short transfer does.
    pub is_failure: bool,
}

impl Ending {
    pub const CANCELLED: Self = Self::of(Err(Errno::ECANCELED));

    #[inline(always)]
    pub const fn of(result: Result) -> Self {
        match result {
            Ok(count) => Self { result: count as i32, is_failure: false },
            Err(error) => Self { result: -(error.0 as i32), is_failure: true },
        }
    }
}

/// Does all of a request, and may park.
pub type DiskWork = fn(&mut Task, &mut Request) -> Result<Ending>;

/// What an attempt comes to.
#[derive(Clone, Copy)]
pub enum Step {
    Done(Ending),
    /// Try again when the file has one of the events, or at the time, where 0 is as soon as others have had their turn.
    Wait {
        events: Events,
        until: u64,
    },
    Disk(DiskWork),
}

impl Step {
    #[inline(always)]
    pub const fn done(count: usize) -> Self {
        Self::Done(Ending::of(Ok(count)))
    }

    #[inline(always)]
    pub const fn wait(events: Events) -> Self {
        Self::Wait { events, until: NEVER }
    }

    pub fn retry() -> Self {
        Self::Wait { events: 0, until: time::now() + RETRY_NANOSECONDS }
    }
}

//! The submission and completion queues, as `io_uring(7)` lays them out.
//!
//! The kernel keeps its own copy of each index that it moves. A result for which the program has left no room is kept
//! until there is (`IORING_FEAT_NODROP`), and later ones go behind it.

use super::super::pages::SharedPages;
use super::super::request::{Ending, Request, Sqe};
use super::super::{Timing, signal};
use crate::file::OpenFile;
use crate::sched::{Events, IN, OUT, events_if};
use crate::{Errno, Result, budget, errno::ensure};
use alloc::collections::VecDeque;
use linux_raw_sys::io_uring::io_uring_op::IORING_OP_TIMEOUT;
use linux_raw_sys::io_uring::{
    IORING_CQ_EVENTFD_DISABLED, IORING_CQE_F_MORE, IORING_SETUP_CQE32, IORING_SETUP_R_DISABLED,
    IORING_SETUP_SQE128, IORING_SETUP_SQPOLL, IORING_SQ_CQ_OVERFLOW, IORING_SQ_NEED_WAKEUP,
};
use unikiln_hal::sync::{AtomicBool, Rank, Shared, SpinLock};
use zerocopy::{Immutable, IntoBytes};

// Where each word lies. Those that the two sides write have a cache line each.
const SQ_HEAD: usize = 0;
const SQ_TAIL: usize = 64;
const CQ_HEAD: usize = 128;
const CQ_TAIL: usize = 192;
const SQ_MASK: usize = 256;
const CQ_MASK: usize = 260;
const SQ_SIZE: usize = 264;
const CQ_SIZE: usize = 268;
const SQ_DROPPED: usize = 272;
const SQ_FLAGS: usize = 276;
const CQ_FLAGS: usize = 280;
const CQ_DROPPED: usize = 284;
const CQES: usize = 320;

/// `struct io_uring_cqe`.
#[derive(Clone, Copy, IntoBytes, Immutable)]
#[repr(C)]
struct Cqe {
    user_data: u64,
    result: i32,
    flags: u32,
}

#[derive(Default)]
struct Completions {
    tail: u32,
    overflow: VecDeque<Cqe>,
    /// Whether a result has been lost for want of memory, and no call has yet said so.
    has_dropped: bool,
    /// Whether there are results that have not been announced.
    has_news: bool,
    /// How many requests have ended, and apart from them how many timeouts.
    counts: (u32, u32),
    /// With the earliest timing that it hears of.
    eventfd: Option<(Shared<OpenFile>, Timing)>,
}

pub struct Queues {
    /// `IORING_SETUP_*`.
    flags: u32,
    pub(super) rings: SharedPages,
    pub(super) entries: SharedPages,
    sq_size: u32,
    cq_size: u32,
    sqe_bytes: usize,
    cqe_bytes: usize,
    array_at: usize,
    is_enabled: AtomicBool,
    completions: SpinLock<Completions>,
}

impl Queues {
    /// Both sizes are powers of two.
    pub(super) fn new(flags: u32, sq_size: u32, cq_size: u32) -> Result<Self> {
        let sqe_bytes = size_of::<Sqe>() << u32::from(flags & IORING_SETUP_SQE128 != 0);
        let cqe_bytes = size_of::<Cqe>() << u32::from(flags & IORING_SETUP_CQE32 != 0);
        let array_at = (CQES + cq_size as usize * cqe_bytes).next_multiple_of(64);
        let queues = Self {
            flags,
            rings: SharedPages::new(array_at + sq_size as usize * size_of::<u32>(), b"[io_uring]")?,
            entries: SharedPages::new(sq_size as usize * sqe_bytes, b"[io_uring]")?,
            sq_size,
            cq_size,
            sqe_bytes,
            cqe_bytes,
            array_at,
            is_enabled: AtomicBool::new(flags & IORING_SETUP_R_DISABLED == 0),
            completions: SpinLock::new(Rank::Leaf, Completions::default()),
        };
        queues.rings.write(SQ_MASK, &[sq_size - 1, cq_size - 1, sq_size, cq_size]);
        const _: () = assert!(CQ_MASK == SQ_MASK + 4 && SQ_SIZE == SQ_MASK + 8 && CQ_SIZE == SQ_MASK + 12);
        queues.publish_flags(0);
        Ok(queues)
    }

    /// `struct io_sqring_offsets` and `struct io_cqring_offsets`.
    pub(super) fn offsets(&self) -> [[u32; 10]; 2] {
        [
            [SQ_HEAD, SQ_TAIL, SQ_MASK, SQ_SIZE, SQ_FLAGS, SQ_DROPPED, self.array_at, 0, 0, 0],
            [CQ_HEAD, CQ_TAIL, CQ_MASK, CQ_SIZE, CQ_DROPPED, CQES, CQ_FLAGS, 0, 0, 0],
        ]
        .map(|offsets| offsets.map(|offset| offset as u32))
    }

    #[inline(always)]
    pub(super) fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        self.is_enabled.load()
    }

    pub(super) fn enable(&self) -> Result<()> {
        ensure(!self.is_enabled.swap(true), Errno::EBADFD)
    }

    fn publish_flags(&self, flags: u32) {
        self.rings
            .store(SQ_FLAGS, flags | if self.has(IORING_SETUP_SQPOLL) { IORING_SQ_NEED_WAKEUP } else { 0 });
    }

    /// How many entries the program has added from `head` on.
    #[inline]
    pub(super) fn submissions(&self, head: u32) -> u32 {
        self.rings.load(SQ_TAIL).wrapping_sub(head).min(self.sq_size)
    }

    /// `None` if the array names no entry at `head`.
    #[inline(always)]
    pub(super) fn entry(&self, head: u32) -> Option<Sqe> {
        let index = self.rings.load(self.array_at + (head & (self.sq_size - 1)) as usize * size_of::<u32>());
        if index >= self.sq_size {
            self.rings.store(SQ_DROPPED, self.rings.load(SQ_DROPPED).wrapping_add(1));
            return None;
        }
        Some(self.entries.read(index as usize * self.sqe_bytes))
    }

    /// Gives the entries before `head` back to the program.
    #[inline]
    pub(super) fn release_entries(&self, head: u32) {
        self.rings.store(SQ_HEAD, head);
    }

    #[inline(always)]
    fn unread(&self, completions: &Completions) -> u32 {
        completions.tail.wrapping_sub(self.rings.load(CQ_HEAD)).min(self.cq_size)
    }

    /// Returns whether there was room.
    #[inline(always)]
    fn write(&self, completions: &mut Completions, cqe: Cqe) -> bool {
        let has_room = self.unread(completions) < self.cq_size;
        if has_room {
            let at = CQES + (completions.tail & (self.cq_size - 1)) as usize * self.cqe_bytes;
            self.rings.write(at, &cqe);
            if self.cqe_bytes > size_of::<Cqe>() {
                self.rings.write(at + size_of::<Cqe>(), &[0_u64; 2]);
            }
            (completions.tail, completions.has_news) = (completions.tail.wrapping_add(1), true);
            self.rings.store(CQ_TAIL, completions.tail);
        }
        has_room
    }

    /// Returns whether the result was kept.
    #[inline(always)]
    fn post(&self, completions: &mut Completions, cqe: Cqe) -> bool {
        completions.overflow.is_empty() && self.write(completions, cqe) || self.put_aside(completions, cqe)
    }

    #[cold]
    fn put_aside(&self, completions: &mut Completions, cqe: Cqe) -> bool {
        completions.has_news = true;
        if budget::ensure_room().is_err() || completions.overflow.try_reserve(1).is_err() {
            self.rings.store(CQ_DROPPED, self.rings.load(CQ_DROPPED).wrapping_add(1));
            completions.has_dropped = true;
            return false;
        }
        completions.overflow.push_back(cqe);
        self.publish_flags(IORING_SQ_CQ_OVERFLOW);
        true
    }

    pub fn post_last(&self, request: &Request, ending: Ending) {
        let completions = &mut *self.completions.lock();
        let (ended, timeouts) = &mut completions.counts;
        let count = if request.sqe.is(IORING_OP_TIMEOUT) { timeouts } else { ended };
        *count = count.wrapping_add(1);
        self.post(
            completions,
            Cqe { user_data: request.sqe.user_data, result: ending.result, flags: request.result_flags },
        );
    }

    /// For a result that is not a request's last. Returns whether it was kept.
    pub fn post_extra(&self, user_data: u64, result: i32, flags: u32) -> bool {
        self.post(&mut self.completions.lock(), Cqe { user_data, result, flags })
    }

    /// As `post_extra`, but only if the queue has room.
    pub fn post_more(&self, user_data: u64, result: i32, flags: u32) -> bool {
        let completions = &mut *self.completions.lock();
        completions.overflow.is_empty()
            && self.write(completions, Cqe { user_data, result, flags: flags | IORING_CQE_F_MORE })
    }

    /// How many requests have ended, and apart from them how many timeouts.
    pub fn counts(&self) -> (u32, u32) {
        self.completions.lock().counts
    }

    /// Moves in what was put aside, as far as there is room. Returns whether the program has `wanted` results to read, or
    /// as many as fit, and whether it has any.
    #[inline]
    pub(super) fn has_results(&self, wanted: u32) -> (bool, bool) {
        let completions = &mut *self.completions.lock();
        if !completions.overflow.is_empty() {
            self.take_in_overflow(completions);
        }
        let unread = self.unread(completions);
        (unread >= wanted.min(self.cq_size), unread > 0)
    }

    #[cold]
    fn take_in_overflow(&self, completions: &mut Completions) {
        while let Some(&first) = completions.overflow.front() {
            if !self.write(completions, first) {
                return;
            }
            completions.overflow.pop_front();
        }
        completions.overflow = VecDeque::new();
        self.publish_flags(0);
    }

    /// Gives `EBADR`, once, if a result has been lost.
    pub(super) fn report_loss(&self) -> Result<()> {
        ensure(!core::mem::take(&mut self.completions.lock().has_dropped), Errno::EBADR)
    }

    /// Signals the ring's `eventfd` if there are new results, and returns whether there are.
    #[inline]
    pub fn announce(&self, timing: Timing) -> bool {
        let mut completions = self.completions.lock();
        let has_news = core::mem::take(&mut completions.has_news);
        if let Some((eventfd, earliest)) = completions.eventfd.as_ref().filter(|_| has_news)
            && (*earliest == Timing::AtOnce || timing == Timing::Later)
            && self.rings.load(CQ_FLAGS) & IORING_CQ_EVENTFD_DISABLED == 0
        {
            let eventfd = eventfd.clone();
            drop(completions);
            signal(&eventfd);
        }
        has_news
    }

    /// With `None`, removes the one that it has.
    pub(super) fn set_eventfd(&self, eventfd: Option<(Shared<OpenFile>, Timing)>) -> Result<()> {
        let mut completions = self.completions.lock();
        let error = if eventfd.is_some() { Errno::EBUSY } else { Errno::ENXIO };
        ensure(completions.eventfd.is_some() != eventfd.is_some(), error)?;
        let _old = core::mem::replace(&mut completions.eventfd, eventfd);
        drop(completions);
        Ok(())
    }

    pub fn readiness(&self) -> Events {
        let completions = self.completions.lock();
        let has_results = self.unread(&completions) > 0 || !completions.overflow.is_empty();
        events_if(has_results, IN) | events_if(self.submissions(self.rings.load(SQ_HEAD)) < self.sq_size, OUT)
    }
}

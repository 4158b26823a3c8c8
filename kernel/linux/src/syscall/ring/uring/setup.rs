//! `io_uring_setup(2)`, and mapping a ring's queues.

use super::super::{Interface, Ring, State, is_ring};
use super::{Admission, Queues};
use crate::file::OpenFile;
use crate::memory::regions::FileView;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Fd};
use linux_raw_sys::general::O_CLOEXEC;
use linux_raw_sys::io_uring::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MAX_ENTRIES: u32 = 32768;
/// All those of Linux 6.1, which are the lowest bits.
const KNOWN_FLAGS: u32 = 2 * IORING_SETUP_DEFER_TASKRUN - 1;
const FEATURES: u32 = 2 * IORING_FEAT_LINKED_FILE - 1;

/// `struct io_uring_params`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Parameters {
    sq_size: u32,
    cq_size: u32,
    flags: u32,
    thread_cpu: u32,
    thread_idle: u32,
    features: u32,
    other_ring: Fd,
    reserved: [u32; 3],
    offsets: [[u32; 10]; 2],
}

impl Parameters {
    fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    fn check(&self, task: &Task) -> Result<()> {
        let needs = |flag: u32, others: u32| !self.has(flag) || self.has(others);
        let task_work = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_DEFER_TASKRUN;
        let is_valid = self.reserved == [0; 3]
            && !self.has(!KNOWN_FLAGS)
            && needs(IORING_SETUP_TASKRUN_FLAG, task_work)
            && needs(IORING_SETUP_DEFER_TASKRUN, IORING_SETUP_SINGLE_ISSUER)
            && needs(IORING_SETUP_SQ_AFF, IORING_SETUP_SQPOLL)
            && !(self.has(IORING_SETUP_SQPOLL) && self.has(task_work))
            && (!self.has(IORING_SETUP_SQ_AFF) || (self.thread_cpu as usize) < unikiln_hal::smp::cpu_count());
        ensure(is_valid, Errno::EINVAL)?;
        if self.has(IORING_SETUP_ATTACH_WQ) {
            ensure(is_ring(&*task.file(self.other_ring).or(Err(Errno::ENXIO))?), Errno::EINVAL)?;
        }
        Ok(())
    }

    fn size_for(&self, wanted: u32, most: u32) -> Result<u32> {
        ensure(wanted > 0 && (wanted <= most || self.has(IORING_SETUP_CLAMP)), Errno::EINVAL)?;
        Ok(wanted.min(most).next_power_of_two())
    }
}

pub fn setup(task: &mut Task, entries: u32, address: usize) -> Result {
    let given: Parameters = task.read(address)?;
    given.check(task)?;
    let sq_size = given.size_for(entries, MAX_ENTRIES)?;
    let cq_size = given.size_for(
        if given.has(IORING_SETUP_CQSIZE) { given.cq_size } else { 2 * sq_size },
        2 * MAX_ENTRIES,
    )?;
    ensure(cq_size >= sq_size, Errno::EINVAL)?;
    let queues = Queues::new(given.flags, sq_size, cq_size)?;
    let admission = Admission {
        is_polled: given.has(IORING_SETUP_IOPOLL),
        issuer: (given.has(IORING_SETUP_SINGLE_ISSUER) && queues.is_enabled()).then(|| task.thread.tid()),
        ..Admission::default()
    };
    task.write(
        address,
        Parameters { sq_size, cq_size, features: FEATURES, offsets: queues.offsets(), ..given },
    )?;
    task.process
        .install(Ring::open(Interface::Uring(queues), State { admission, ..State::default() }), O_CLOEXEC)
}

/// What `mmap` gives of `file`, or `None` if that is no ring.
#[cold]
pub fn mapping(file: &OpenFile, offset: u64) -> Option<Result<FileView>> {
    let queues = Ring::of(file)?.queues()?;
    let pages = match u32::try_from(offset) {
        Ok(IORING_OFF_SQ_RING | IORING_OFF_CQ_RING) => Some(&queues.rings),
        Ok(IORING_OFF_SQES) => Some(&queues.entries),
        _ => None,
    };
    Some(pages.map(|pages| pages.view.clone()).ok_or(Errno::EINVAL))
}

//! Linux AIO: `io_setup(2)` and its kin. A context is a ring whose requests come as `struct iocb`.
//!
//! Its results lie in a ring that is mapped at the context's id, where libaio and fio read them with no system call. A
//! request is accepted only if its result will have room there.

use super::operations::{timeout, transfer};
use super::pages::SharedPages;
use super::request::{Chain, Ending, Request, Sqe};
use super::resources::count_successes;
use super::waiting::Waiting;
use super::{Context, Interface, Ring, State, signal, uring};
use crate::file::{OpenFile, buffers::Buffers};
use crate::memory::regions::Region;
use crate::process::aio::Allowance;
use crate::sched::{IN, NEVER, has_passed};
use crate::task::Task;
use crate::task::wait::{FileWait, Wait};
use crate::{Errno, Outcome, Result, Stop, errno::ensure, ids::Fd};
use core::mem::offset_of;
use linux_raw_sys::general::{O_NONBLOCK, RLIMIT_AS, RWF_NOWAIT};
use linux_raw_sys::io_uring::{IORING_FSYNC_DATASYNC, io_uring_op::*};
use unikiln_hal::sync::{AtomicU32, Mutex, Rank, Shared};
use unikiln_hal::{Protection, smp};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

/// `struct io_event`: the request's data and address, and two results.
type Event = [u64; 4];

// Of `struct aio_ring`, which is as long as an event.
const HEAD: usize = 8;
const TAIL: usize = 12;
const MAGIC: u32 = 0xa10a_10a1;
const MAX_RING_BYTES: usize = 1 << 28;

// `IOCB_CMD_*`.
const PREAD: u16 = 0;
const PWRITE: u16 = 1;
const FSYNC: u16 = 2;
const FDSYNC: u16 = 3;
const POLL: u16 = 5;
const PREADV: u16 = 7;
const PWRITEV: u16 = 8;
/// `IOCB_FLAG_RESFD`.
const HAS_EVENTFD: u32 = 1;

/// `struct iocb`.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct ControlBlock {
    data: u64,
    key: u32,
    rw_flags: u32,
    command: u16,
    priority: i16,
    fd: Fd,
    address: usize,
    len: usize,
    offset: usize,
    reserved: u64,
    flags: u32,
    eventfd: Fd,
}

pub(super) struct Events {
    pages: SharedPages,
    /// One place always stays empty.
    size: u32,
    /// Moved under the ring's lock.
    tail: AtomicU32,
    /// Held by a call that takes events.
    taking: Mutex<()>,
}

impl Events {
    fn new(count: usize) -> Result<Self> {
        let pages = SharedPages::new((count + 3) * size_of::<Event>(), b"[aio]")?;
        let size = (pages.len() / size_of::<Event>() - 1) as u32;
        pages.write(0, &[0, size, 0, 0, MAGIC, 1, 0, size_of::<Event>() as u32]);
        Ok(Self { pages, size, tail: AtomicU32::new(0), taking: Mutex::new(Rank::Ring, ()) })
    }

    fn place(index: u32) -> usize {
        (index as usize + 1) * size_of::<Event>()
    }

    fn head(&self) -> u32 {
        self.pages.load(HEAD) % self.size
    }

    fn unread(&self) -> usize {
        ((self.tail.load() + self.size - self.head()) % self.size) as usize
    }

    pub fn post(&self, request: &Request, ending: Ending) {
        let (tail, receipt) = (self.tail.load(), request.extra.as_ref().map(|extra| &extra.receipt));
        let result = i64::from(ending.result).cast_unsigned();
        self.pages
            .write(Self::place(tail), &[receipt.map_or(0, |it| it.0), request.sqe.user_data, result, 0]);
        self.tail.store((tail + 1) % self.size);
        self.pages.store(TAIL, self.tail.load());
        receipt.and_then(|it| it.1.as_deref()).into_iter().for_each(signal);
    }

    /// Copies up to `most` events to the program. Returns how many, and fails only if that is none.
    fn take(&self, task: &mut Task, address: usize, most: usize) -> Result {
        let _taking = self.taking.lock();
        count_successes(self.unread().min(most), |at| {
            let head = self.head();
            task.write(
                address.wrapping_add(at * size_of::<Event>()),
                self.pages.read::<Event>(Self::place(head)),
            )?;
            self.pages.store(HEAD, (head + 1) % self.size);
            Ok(())
        })
    }
}

fn open(file: &OpenFile) -> Result<(&Shared<Ring>, &Events)> {
    let ring = Ring::of(file).ok_or(Errno::EINVAL)?;
    let Interface::Aio(events) = &ring.interface else { return Err(Errno::EINVAL) };
    Ok((ring, events))
}

pub fn setup(task: &mut Task, count: u32, id_at: usize) -> Result<()> {
    // As on Linux, the ring has room for twice what was asked for.
    let room = 2 * (count as usize).max(4 * smp::cpu_count());
    ensure(task.read::<usize>(id_at)? == 0 && count > 0, Errno::EINVAL)?;
    ensure(room <= MAX_RING_BYTES / size_of::<Event>(), Errno::EINVAL)?;
    let (allowance, events) = (Allowance::take(count as usize)?, Events::new(room)?);
    let (bytes, mut mappings) = (events.pages.len(), task.memory.lock());
    ensure(mappings.may_grow(bytes, task.process.limits.soft(RLIMIT_AS)), Errno::ENOMEM)?;
    let id = mappings.find_gap(bytes)?;
    mappings.map(Region::new(id..id + bytes, Protection::READ_WRITE, Some(events.pages.view.clone())))?;
    drop(mappings);
    let file = Ring::open(Interface::Aio(events), State::default());
    let added = task.write(id_at, id).and_then(|()| task.process.aio.add(id, file, allowance));
    added.inspect_err(|_| _ = task.memory.lock().unmap(id..id + bytes))
}

/// It waits for the disk's transfers, which no signal cuts short, since their buffers are the program's again afterwards.
pub fn destroy(task: &mut Task, id: usize) -> Outcome<()> {
    let file =
        task.last_file_wait().map_or_else(|| task.process.aio.remove(id), |wait| Ok(wait.file.clone()))?;
    let (ring, events) = open(&file)?;
    if task.last_wait().is_none() {
        // This also wakes the threads that wait for its events.
        ring.enter(task, |context| context.state.close());
    }
    let ticket = file.ticket();
    if ring.state.lock().waiting.len() > 0 {
        ring.watchers.join(&task.thread.waker, IN, ticket);
        return Err(task.block(Wait::File(FileWait { file, events: IN, progress: 0 }), NEVER));
    }
    let mut mappings = task.memory.lock();
    let view = mappings.regions().find(id).and_then(|region| region.view.as_ref());
    if view.is_some_and(|view| view.file.is(&events.pages.view.file)) {
        // It can fail only by splitting a region, and the ring is a whole one.
        let _ = mappings.unmap(id..id + events.pages.len());
    }
    Ok(())
}

pub fn submit(task: &mut Task, id: usize, count: i64, list: usize) -> Result {
    let (count, file) = (usize::try_from(count).or(Err(Errno::EINVAL))?, task.process.aio.find(id)?);
    let (ring, events) = open(&file)?;
    ring.enter(task, |context| {
        ensure(!context.state.is_closed, Errno::EINVAL)?;
        count_successes(count.min(events.size as usize), |at| {
            let address = context.task.read(list.wrapping_add(at * size_of::<usize>()))?;
            let request = translate(context, address)?;
            ensure(events.unread() + context.state.waiting.len() + 1 < events.size as usize, Errno::EAGAIN)?;
            context.run(Chain::of(request));
            Ok(())
        })
    })
}

/// Makes the checks that fail `io_submit` itself. What else goes wrong is the request's result.
fn translate(context: &mut Context, address: usize) -> Result<Request> {
    let block: ControlBlock = context.task.read(address)?;
    ensure(block.reserved == 0 && block.len.cast_signed() >= 0, Errno::EINVAL)?;
    let file = context.task.file(block.fd)?;
    let eventfd =
        (block.flags & HAS_EVENTFD != 0).then(|| uring::eventfd(context.task, block.eventfd)).transpose()?;
    context.task.write(address + offset_of!(ControlBlock, key), 0_u32)?;
    let mut request = Request::new(Sqe::new_zeroed());
    (request.sqe.user_data, request.extra().receipt) = (address as u64, (block.data, eventfd));
    let has_no_range = block.len == 0 && block.offset == 0 && block.rw_flags == 0;
    let (opcode, flags) = match block.command {
        PREAD | PREADV => (IORING_OP_READ, translate_transfer(context.task, &block, &file, &mut request)?),
        PWRITE | PWRITEV => (IORING_OP_WRITE, translate_transfer(context.task, &block, &file, &mut request)?),
        FSYNC | FDSYNC if has_no_range && block.address == 0 && file.regular().is_some() => {
            (IORING_OP_FSYNC, if block.command == FDSYNC { IORING_FSYNC_DATASYNC } else { 0 })
        }
        POLL if has_no_range && block.address <= u16::MAX.into() => {
            (IORING_OP_POLL_ADD, block.address as u32)
        }
        _ => return Err(Errno::EINVAL),
    };
    (request.sqe.opcode, request.sqe.op_flags, request.file) = (opcode as u8, flags, Some(file));
    Ok(request)
}

/// Gives the request its buffers and its offset, and returns its `RWF_*` flags.
fn translate_transfer(
    task: &mut Task,
    block: &ControlBlock,
    file: &OpenFile,
    request: &mut Request,
) -> Result<u32> {
    ensure(block.rw_flags & !transfer::KNOWN_FLAGS == 0, Errno::EOPNOTSUPP)?;
    ensure(
        if matches!(block.command, PREAD | PREADV) { file.is_readable() } else { file.is_writable() },
        Errno::EBADF,
    )?;
    ensure(file.node().is_none_or(|node| !node.is_folder()), Errno::EINVAL)?;
    if matches!(block.command, PREAD | PWRITE) {
        request.set_spans(&[[block.address, block.len]])?;
    } else {
        request.set_spans(&task.read_spans(block.address, block.len)?)?;
    }
    let len = Buffers::user(request.spans(&mut [0; 2]))?.len();
    ensure(block.offset <= i64::MAX as usize - len, Errno::EINVAL)?;
    request.sqe.offset = block.offset;
    Ok(block.rw_flags | if file.has_flag(O_NONBLOCK) && file.regular().is_none() { RWF_NOWAIT } else { 0 })
}

/// The result comes as an event, so success is `EINPROGRESS`. A transfer to or from a disk cannot be cancelled.
pub fn cancel(task: &mut Task, id: usize, address: usize) -> Result<()> {
    ensure(task.read::<u32>(address.wrapping_add(offset_of!(ControlBlock, key)))? == 0, Errno::EINVAL)?;
    let file = task.process.aio.find(id)?;
    let mut state = open(&file)?.0.state.lock();
    let waiting = state.waiting.find(address as u64, &Waiting::is_armed).ok_or(Errno::EINVAL)?;
    // A poll reports that nothing happened.
    let is_poll = waiting.chain.head.sqe.is(IORING_OP_POLL_ADD);
    waiting.cancel(if is_poll { Ending::of(Ok(0)) } else { Ending::CANCELLED }).and(Err(Errno::EINPROGRESS))
}

/// `mask_at` is that of `io_pgetevents`: where the address and the size of a signal mask are.
pub fn get_events(
    task: &mut Task,
    id: usize,
    [least, most]: [i64; 2],
    address: usize,
    timeout_at: usize,
    mask_at: usize,
) -> Outcome {
    let timeout = timeout::read_wait(task, timeout_at)?;
    let [mask, mask_bytes] = task.read_optional(mask_at)?.unwrap_or([0; 2]);
    task.use_mask_for_call(mask, mask_bytes)?;
    ensure((0..=most).contains(&least), Errno::EINVAL)?;
    let (mut done, deadline) = (task.progress(), task.deadline_after(timeout));
    let mut ticket = task.last_file_wait().map(|wait| wait.file.ticket());
    let taken = task.process.aio.find(id).and_then(|file| {
        ticket.get_or_insert_with(|| file.ticket());
        task.run_work();
        done += open(&file)?.1.take(
            task,
            address.wrapping_add(done * size_of::<Event>()),
            most as usize - done,
        )?;
        Ok(file)
    });
    let stop = match taken {
        Ok(_) if done >= least as usize && (done > 0 || !task.thread.is_interrupted()) => return Ok(done),
        Ok(_) if has_passed(deadline) && !task.thread.is_interrupted() => return Ok(done),
        Ok(file) => {
            let wait = FileWait { file, events: IN, progress: done };
            task.wait_on_file(wait, ticket.unwrap_or_default(), deadline, Stop::INTERRUPTED)
        }
        Err(error) => error.into(),
    };
    if done > 0 && stop != Stop::BLOCKED { Ok(done) } else { Err(stop) }
}

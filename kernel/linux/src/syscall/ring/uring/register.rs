//! `io_uring_register(2)`.

use super::super::operations::cancel::{self, Criteria};
use super::super::operations::{self, timeout};
use super::super::resources::{Items, Table, count_successes};
use super::super::{Context, Timing, is_ring};
use super::{Queues, Restrictions, enter};
use crate::file::{OpenFile, eventfd::EventFd};
use crate::sched::{IN, has_passed};
use crate::task::{Task, wait::FileWait};
use crate::{Errno, Outcome, Result, Stop, errno::ensure, ids::Fd};
use alloc::vec::Vec;
use linux_raw_sys::io_uring::io_uring_register_op::*;
use linux_raw_sys::io_uring::{
    IO_URING_OP_SUPPORTED, IORING_RSRC_REGISTER_SPARSE, IORING_SETUP_SINGLE_ISSUER,
};
use unikiln_hal::sync::Shared;
use unikiln_hal::{Access, PAGE_BYTES};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const OPCODE_COUNT: u32 = IORING_REGISTER_FILE_ALLOC_RANGE as u32 + 1;
/// For each thread.
const MAX_RINGS: usize = 16;
const MAX_RESTRICTIONS: usize = 128;

/// `struct io_uring_rsrc_update`, and the start of `io_uring_rsrc_update2` and of `io_uring_rsrc_register`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Update {
    first: u32,
    reserved: u32,
    data: usize,
}

pub fn register(task: &mut Task, fd: Fd, opcode: u32, address: usize, count: u32) -> Outcome {
    let file = task.file_to_wait_on(fd)?;
    let ((ring, queues), ticket) = (enter::open(&file)?, file.ticket());
    let result = ring.enter(task, |context| {
        let admission = &context.state.admission;
        admission.check_thread(context.task)?;
        ensure(opcode < OPCODE_COUNT, Errno::EINVAL)?;
        let rules = admission.restrictions.filter(|_| queues.is_enabled());
        ensure(rules.is_none_or(|rules| rules.register_opcodes >> opcode & 1 != 0), Errno::EACCES)?;
        dispatch(context, queues, opcode, address, count as usize)
    });
    if result != Err(Errno::EALREADY) {
        return Ok(result?);
    }
    // A cancellation waits for the requests that are with the disk.
    let timeout = match task.read::<[i64; 2]>(address + 16)? {
        [-1, -1] => None,
        _ => timeout::read_wait(task, address + 16)?,
    };
    let deadline = task.deadline_after(timeout);
    ensure(!has_passed(deadline), Errno::ETIME)?;
    Err(task.wait_on_file(FileWait { file, events: IN, progress: 0 }, ticket, deadline, Stop::INTERRUPTED))
}

fn dispatch(context: &mut Context, queues: &Queues, opcode: u32, address: usize, count: usize) -> Result {
    let is = |wanted| opcode == wanted as u32;
    let names_buffers = [
        IORING_REGISTER_BUFFERS,
        IORING_UNREGISTER_BUFFERS,
        IORING_REGISTER_BUFFERS2,
        IORING_REGISTER_BUFFERS_UPDATE,
    ];
    let table = if names_buffers.into_iter().any(is) { Table::Buffers } else { Table::Files };
    let takes_nothing = ensure(address == 0 && count == 0, Errno::EINVAL);
    let takes_one = ensure(address != 0 && count == 1, Errno::EINVAL);
    let done = match () {
        () if is(IORING_REGISTER_BUFFERS) || is(IORING_REGISTER_FILES) => ensure(address != 0, Errno::EFAULT)
            .and_then(|()| context.register(table, Items { address, tags: 0, count })),
        () if is(IORING_REGISTER_BUFFERS2) || is(IORING_REGISTER_FILES2) => {
            register_tagged(context, table, address, count)
        }
        () if is(IORING_UNREGISTER_BUFFERS) || is(IORING_UNREGISTER_FILES) => {
            takes_nothing.and_then(|()| context.state.resources.unregister(table))
        }
        () if is(IORING_REGISTER_FILES_UPDATE) => return update(context, table, address, 0, count),
        () if is(IORING_REGISTER_FILES_UPDATE2) || is(IORING_REGISTER_BUFFERS_UPDATE) => {
            ensure(count == size_of::<[usize; 4]>(), Errno::EINVAL)?;
            let [_, _, tags, count]: [usize; 4] = context.task.read(address)?;
            return update(context, table, address, tags, count);
        }
        () if is(IORING_REGISTER_FILE_ALLOC_RANGE) => {
            ensure(address != 0 && count == 0, Errno::EINVAL)?;
            let [first, len, reserved @ ..]: [u32; 4] = context.task.read(address)?;
            let end = first.checked_add(len).ok_or(Errno::EOVERFLOW)?;
            ensure(reserved == [0; 2], Errno::EINVAL)?;
            context.state.resources.set_choices(first as usize..end as usize)
        }
        () if is(IORING_REGISTER_EVENTFD) || is(IORING_REGISTER_EVENTFD_ASYNC) => {
            ensure(count == 1, Errno::EINVAL)?;
            let earliest = if is(IORING_REGISTER_EVENTFD) { Timing::AtOnce } else { Timing::Later };
            let fd = context.task.read(address)?;
            queues.set_eventfd(Some((eventfd(context.task, fd)?, earliest)))
        }
        () if is(IORING_UNREGISTER_EVENTFD) => takes_nothing.and_then(|()| queues.set_eventfd(None)),
        () if is(IORING_REGISTER_PROBE) => probe(context.task, address, count),
        () if is(IORING_REGISTER_RESTRICTIONS) => restrict(context, queues, address, count),
        () if is(IORING_REGISTER_ENABLE_RINGS) => takes_nothing.and_then(|()| queues.enable()).map(|()| {
            context.state.admission.issuer =
                queues.has(IORING_SETUP_SINGLE_ISSUER).then(|| context.task.thread.tid());
        }),
        () if is(IORING_REGISTER_RING_FDS) => return each_ring(context.task, address, count, add_ring),
        () if is(IORING_UNREGISTER_RING_FDS) => return each_ring(context.task, address, count, remove_ring),
        () if is(IORING_REGISTER_PBUF_RING) => takes_one.and_then(|()| add_buffer_ring(context, address)),
        () if is(IORING_UNREGISTER_PBUF_RING) => {
            let (_, _, group) = takes_one.and_then(|()| read_buffer_ring(context.task, address))?;
            context.state.groups.remove_ring(group)
        }
        () if is(IORING_REGISTER_SYNC_CANCEL) => {
            return takes_one.and_then(|()| cancel_now(context, address));
        }
        // Personalities, and the settings of worker threads.
        () => Err(Errno::EINVAL),
    };
    done.and(Ok(0))
}

pub(in super::super) fn eventfd(task: &Task, fd: Fd) -> Result<Shared<OpenFile>> {
    let file = task.file(fd)?;
    ensure(file.as_a::<EventFd>().is_some(), Errno::EINVAL).and(Ok(file))
}

/// Takes a `struct io_uring_rsrc_register`.
fn register_tagged(context: &mut Context, table: Table, address: usize, bytes: usize) -> Result<()> {
    ensure(bytes == size_of::<[usize; 4]>(), Errno::EINVAL)?;
    let [count_and_flags, reserved, address, tags]: [usize; 4] = context.task.read(address)?;
    let (count, flags) = (count_and_flags as u32 as usize, (count_and_flags >> 32) as u32);
    let is_sparse = flags == IORING_RSRC_REGISTER_SPARSE && address == 0;
    ensure(count > 0 && reserved == 0 && (flags == 0 || is_sparse), Errno::EINVAL)?;
    context.register(table, Items { address, tags, count })
}

fn update(context: &mut Context, table: Table, address: usize, tags: usize, count: usize) -> Result {
    let Update { first, reserved, data } = context.task.read(address)?;
    ensure(reserved == 0 && (1..=u32::MAX as usize).contains(&count), Errno::EINVAL)?;
    context.update(table, first, Items { address: data, tags, count })
}

/// Fills a `struct io_uring_probe`, which must be all zeros.
fn probe(task: &mut Task, address: usize, room: usize) -> Result<()> {
    const HEADER_WORDS: usize = 2;
    ensure(address != 0 && room <= 256, Errno::EINVAL)?;
    let count = room.min(operations::COUNT);
    let mut words: Vec<u64> = task.read_array(address, HEADER_WORDS + count)?;
    ensure(words.iter().all(|&word| word == 0), Errno::EINVAL)?;
    words[0] = (operations::COUNT - 1) as u64 | (count as u64) << 8;
    for (opcode, word) in words[HEADER_WORDS..].iter_mut().enumerate() {
        let flags = if operations::is_supported(opcode) { IO_URING_OP_SUPPORTED } else { 0 };
        *word = opcode as u64 | u64::from(flags) << 16;
    }
    task.write_bytes(address, words.as_bytes())
}

/// Takes an array of `struct io_uring_restriction`.
fn restrict(context: &mut Context, queues: &Queues, address: usize, count: usize) -> Result<()> {
    ensure(!queues.is_enabled(), Errno::EBADFD)?;
    ensure(context.state.admission.restrictions.is_none(), Errno::EBUSY)?;
    ensure(address != 0 && count <= MAX_RESTRICTIONS, Errno::EINVAL)?;
    let mut rules = Restrictions::default();
    for entry in context.task.read_array::<[u8; 16]>(address, count)? {
        let (kind, high, value) = (entry[0], entry[1], entry[2]);
        match (kind, high) {
            (0, 0) if u32::from(value) < OPCODE_COUNT => rules.register_opcodes |= 1 << value,
            (1, 0) if usize::from(value) < operations::COUNT => rules.opcodes |= 1 << value,
            (2, 0) => rules.allowed_flags = value,
            (3, 0) => rules.required_flags = value,
            _ => return Err(Errno::EINVAL),
        }
    }
    context.state.admission.restrictions = Some(rules);
    Ok(())
}

fn each_ring(
    task: &mut Task,
    address: usize,
    count: usize,
    action: fn(&mut Task, usize, Update) -> Result<()>,
) -> Result {
    ensure((1..=MAX_RINGS).contains(&count), Errno::EINVAL)?;
    task.work.rings.resize(MAX_RINGS, None);
    count_successes(count, |at| {
        let address = address.wrapping_add(at * size_of::<Update>());
        let update: Update = task.read(address)?;
        ensure(update.reserved == 0, Errno::EINVAL).and_then(|()| action(task, address, update))
    })
}

fn add_ring(task: &mut Task, address: usize, Update { first, data, .. }: Update) -> Result<()> {
    let mut choices = if first == u32::MAX { 0..MAX_RINGS } else { first as usize..first as usize + 1 };
    ensure(choices.end <= MAX_RINGS, Errno::EINVAL)?;
    let file = task.file(Fd(data as i32))?;
    ensure(is_ring(&file), Errno::EOPNOTSUPP)?;
    let index = choices.find(|&index| task.work.rings[index].is_none()).ok_or(Errno::EBUSY)?;
    task.write(address, index as u32).map(|()| task.work.rings[index] = Some(file))
}

fn remove_ring(task: &mut Task, _: usize, Update { first, data, .. }: Update) -> Result<()> {
    *task.work.rings.get_mut(first as usize).filter(|_| data == 0).ok_or(Errno::EINVAL)? = None;
    Ok(())
}

/// A `struct io_uring_buf_reg`: the ring's address, its size and its group.
fn read_buffer_ring(task: &mut Task, address: usize) -> Result<(usize, u32, u16)> {
    let [ring, packed, reserved @ ..]: [usize; 5] = task.read(address)?;
    ensure(packed >> 48 == 0 && reserved == [0; 3], Errno::EINVAL)?;
    Ok((ring, packed as u32, (packed >> 32) as u16))
}

fn add_buffer_ring(context: &mut Context, address: usize) -> Result<()> {
    let (start, size, group) = read_buffer_ring(context.task, address)?;
    ensure(start != 0, Errno::EFAULT)?;
    let size =
        u16::try_from(size).ok().filter(|size| size.is_power_of_two() && start.is_multiple_of(PAGE_BYTES));
    let size = size.ok_or(Errno::EINVAL)?;
    let end = start
        .checked_add(usize::from(size) * size_of::<super::super::groups::Buffer>())
        .ok_or(Errno::EFAULT)?;
    context.task.memory.populate(start..end, Access::Write)?;
    context.state.groups.add_ring(group, start, size)
}

/// Takes a `struct io_uring_sync_cancel_reg`. Gives `EALREADY` while it must wait.
fn cancel_now(context: &mut Context, address: usize) -> Result {
    let [user_data, fd_and_flags, _, _, opcode, reserved @ ..]: [u64; 8] = context.task.read(address)?;
    ensure(opcode <= u8::MAX.into() && reserved == [0; 3], Errno::EINVAL)?;
    let criteria = Criteria {
        flags: (fd_and_flags >> 32) as u32,
        user_data,
        fd: Fd(fd_and_flags as i32),
        opcode: opcode as u32,
    };
    criteria.check()?;
    match cancel::cancel(context, criteria)? {
        [_, (1..)] => Err(Errno::EALREADY),
        [cancelled, _] if criteria.wants_all() => Ok(cancelled),
        [0, _] if context.task.last_wait().is_none() => Err(Errno::ENOENT),
        _ => Ok(0),
    }
}

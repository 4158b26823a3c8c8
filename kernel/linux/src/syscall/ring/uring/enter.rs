//! `io_uring_enter(2)`: submitting entries, and waiting for results.

use super::super::operations::{self, timeout};
use super::super::request::{Chain, Request, flag};
use super::super::{Context, Ring, Timing, engine};
use super::Queues;
use crate::file::OpenFile;
use crate::sched::{IN, has_passed};
use crate::task::{Task, wait::FileWait};
use crate::{Errno, Outcome, Result, Stop, budget, errno::ensure, ids::Fd, network};
use linux_raw_sys::io_uring::{
    IORING_ENTER_EXT_ARG, IORING_ENTER_GETEVENTS, IORING_ENTER_REGISTERED_RING, IORING_SETUP_DEFER_TASKRUN,
    IORING_SETUP_SQPOLL, IORING_SETUP_SUBMIT_ALL,
};
use unikiln_hal::sync::Shared;

const KNOWN_FLAGS: u32 = 2 * IORING_ENTER_REGISTERED_RING - 1;

/// What a call that waits remembers, in one word.
#[derive(Clone, Copy)]
struct Progress {
    submitted: u32,
    /// How many timeouts had ended when it began. Any more end the wait.
    timeouts: u32,
}

pub fn enter(task: &mut Task, fd: Fd, count: u32, wanted: u32, flags: u32, argument: [usize; 2]) -> Outcome {
    if let Some(FileWait { file, progress, .. }) = task.last_file_wait() {
        let progress = Progress { submitted: *progress as u32, timeouts: (progress >> 32) as u32 };
        return wait(task, &file.clone(), progress, wanted, flags, argument);
    }
    ensure(flags & !KNOWN_FLAGS == 0, Errno::EINVAL)?;
    let file =
        if flags & IORING_ENTER_REGISTERED_RING == 0 { task.file(fd)? } else { registered_ring(task, fd)? };
    let (ring, queues) = open(&file)?;
    ensure(queues.is_enabled(), Errno::EBADFD)?;
    let submitted = if queues.has(IORING_SETUP_SQPOLL) {
        ring.enter(task, |context| submit_all(context, queues));
        count
    } else if count > 0 {
        ring.enter(task, |context| {
            context.state.admission.check_thread(context.task).map(|()| submit(context, queues, count))
        })?
    } else {
        0
    };
    if submitted != count || flags & IORING_ENTER_GETEVENTS == 0 {
        return Ok(submitted as usize);
    }
    if count == 0 && queues.has(IORING_SETUP_DEFER_TASKRUN) {
        ring.state.lock().admission.check_thread(task)?;
    }
    wait(task, &file, Progress { submitted, timeouts: queues.counts().1 }, wanted, flags, argument)
}

#[inline]
pub(super) fn open(file: &OpenFile) -> Result<(&Shared<Ring>, &Queues)> {
    Ring::of(file).and_then(|ring| Some((ring, ring.queues()?))).ok_or(Errno::EOPNOTSUPP)
}

fn registered_ring(task: &Task, index: Fd) -> Result<Shared<OpenFile>> {
    task.work.rings.get(index.index()).ok_or(Errno::EINVAL)?.clone().ok_or(Errno::EBADF)
}

/// In place of the polling thread, which goes on after an entry that is refused.
#[cold]
fn submit_all(context: &mut Context, queues: &Queues) {
    let end = context.state.admission.head.wrapping_add(queues.submissions(context.state.admission.head));
    loop {
        let head = context.state.admission.head;
        submit(context, queues, end.wrapping_sub(head));
        if [head, end].contains(&context.state.admission.head) {
            return;
        }
    }
}

/// Returns how many entries it took. It stops after a chain that is refused, unless the ring says otherwise.
fn submit(context: &mut Context, queues: &Queues, most: u32) -> u32 {
    let first = context.state.admission.head;
    let (count, mut taken, mut skipped) = (queues.submissions(first).min(most), 0, 0);
    // The chain that is not yet whole, and whether any of it has been refused.
    let (mut open, mut is_refused) = (None::<Chain>, false);
    while taken < count {
        if open
            .as_mut()
            .is_some_and(|chain| budget::ensure_room().is_err() || chain.rest.try_reserve(1).is_err())
        {
            break;
        }
        let Some(sqe) = queues.entry(first.wrapping_add(taken)) else {
            skipped = 1;
            break;
        };
        taken += 1;
        let mut request = Request::new(sqe);
        let prepared = prepare(context, &mut request, open.as_ref());
        if let Err(error) = prepared {
            (request.extra().refusal, is_refused) = (Some(error), true);
        }
        let is_last = !request.sqe.has(flag::LINK | flag::HARD_LINK);
        let chain = match open.take() {
            None => Chain::of(request),
            Some(mut chain) => {
                chain.rest.push_back(request);
                chain
            }
        };
        if !is_last {
            open = Some(chain);
            continue;
        }
        start(context, chain, core::mem::take(&mut is_refused));
        if prepared.is_err() && !queues.has(IORING_SETUP_SUBMIT_ALL) {
            break;
        }
    }
    open.into_iter().for_each(|chain| start(context, chain, is_refused));
    context.state.admission.head = first.wrapping_add(taken + skipped);
    queues.release_entries(context.state.admission.head);
    taken
}

#[inline(always)]
fn prepare(context: &mut Context, request: &mut Request, before: Option<&Chain>) -> Result<()> {
    context.state.admission.check_entry(&request.sqe)?;
    if timeout::is_linked(request) {
        let last = before.map(|chain| chain.rest.back().unwrap_or(&chain.head));
        ensure(last.is_some_and(|last| !timeout::is_linked(last)), Errno::EINVAL)?;
    }
    operations::prepare(context, request)
}

#[inline(always)]
fn start(context: &mut Context, chain: Chain, is_refused: bool) {
    if is_refused {
        engine::refuse(context.ring, &chain);
    } else if context.state.waiting.is_draining() || chain.drains() {
        context.hold(chain);
    } else {
        context.run(chain);
    }
}

/// Only a call that has submitted nothing can fail here.
fn wait(
    task: &mut Task,
    file: &Shared<OpenFile>,
    progress: Progress,
    wanted: u32,
    flags: u32,
    argument: [usize; 2],
) -> Outcome {
    match try_wait(task, file, progress, wanted, flags, argument) {
        Err(stop) if stop == Stop::BLOCKED || progress.submitted == 0 => Err(stop),
        _ => Ok(progress.submitted as usize),
    }
}

fn try_wait(
    task: &mut Task,
    file: &Shared<OpenFile>,
    progress: Progress,
    wanted: u32,
    flags: u32,
    argument: [usize; 2],
) -> Outcome<()> {
    let (ring, queues) = open(file)?;
    let ([mask, mask_bytes], timeout) =
        if flags & IORING_ENTER_EXT_ARG == 0 { (argument, None) } else { read_argument(task, argument)? };
    network::flush();
    task.run_work();
    let ticket = file.ticket();
    let (has_enough, has_any) = queues.has_results(wanted);
    ring.announce(Timing::Later);
    if has_enough || queues.counts().1 != progress.timeouts {
        return Ok(());
    }
    queues.report_loss()?;
    task.use_mask_for_call(mask, mask_bytes)?;
    let deadline = task.deadline_after(timeout);
    let stop = if has_passed(deadline) {
        Errno::ETIME.into()
    } else {
        let progress = progress.submitted as usize | (progress.timeouts as usize) << 32;
        task.wait_on_file(
            FileWait { file: file.clone(), events: IN, progress },
            ticket,
            deadline,
            Stop::INTERRUPTED,
        )
    };
    if has_any && stop != Stop::BLOCKED { Ok(()) } else { Err(stop) }
}

/// A `struct io_uring_getevents_arg`: where the signal mask is, its size, and the timeout.
fn read_argument(task: &mut Task, [address, len]: [usize; 2]) -> Result<([usize; 2], Option<u64>)> {
    ensure(len == size_of::<[usize; 3]>(), Errno::EINVAL)?;
    let [mask, mask_bytes, timeout_at]: [usize; 3] = task.read(address)?;
    ensure(mask_bytes <= u32::MAX as usize, Errno::EINVAL)?;
    Ok(([mask, mask_bytes], timeout::read_wait(task, timeout_at)?))
}

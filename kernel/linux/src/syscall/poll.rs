//! `poll` and `select`.

use crate::process::Traits;
use crate::sched::{ALWAYS, Events, IN, OUT, has_passed};
use crate::task::{Task, wait::Wait};
use crate::time::Unit;
use crate::{Errno, Outcome, SMP, Stop, budget, errno::ensure, ids::Fd, network};
use alloc::vec::Vec;
use linux_raw_sys::general::{POLLERR, POLLNVAL, POLLPRI, RLIMIT_NOFILE};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `struct pollfd`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Request {
    fd: Fd,
    wanted: u16,
    ready: u16,
}

/// A negative timeout is endless.
pub fn milliseconds(timeout: i32) -> Option<u64> {
    u64::try_from(timeout).ok().map(|milliseconds| milliseconds * 1_000_000)
}

/// Fills in which of the wanted events and of `extra` are ready, or blocks until one is. Returns how many files are.
fn await_any(task: &mut Task, requests: &mut [Request], extra: Events, deadline: u64) -> Outcome {
    network::flush();
    let (wanted, mut count) = (|request: &Request| Events::from(request.wanted) | extra, 0);
    for request in requests.iter_mut() {
        request.ready = match task.file(request.fd) {
            Ok(file) => (file.object().readiness() & wanted(request)) as u16,
            Err(_) => u16::from(request.fd.0 >= 0) * POLLNVAL as u16,
        };
        count += usize::from(request.ready != 0);
    }
    if count > 0 || has_passed(deadline) {
        return Ok(count);
    }
    ensure(!task.thread.is_interrupted(), Errno::EINTR)?;
    let (waker, mut files) = (&task.thread.waker, Vec::new());
    files.try_reserve_exact(requests.len())?;
    for request in requests {
        let Ok(file) = task.file(request.fd) else { continue };
        if let Some(queue) = file.object().wait_queue() {
            if !queue.add(waker.clone(), wanted(request)) {
                // The call runs again at once, and so polls with no queue.
                waker.wake();
                break;
            }
            // On another CPU it may have become ready since the first look.
            if SMP && file.object().readiness() & wanted(request) != 0 {
                waker.wake();
            }
            files.push(file);
        }
    }
    Err(task.block(Wait::AnyOf(files), deadline))
}

pub fn poll(task: &mut Task, address: usize, count: u32, timeout: Option<u64>) -> Outcome {
    poll_until(task, address, count, task.deadline_after(timeout))
}

fn poll_until(task: &mut Task, address: usize, count: u32, deadline: u64) -> Outcome {
    ensure(count as usize <= task.process.limits.soft(RLIMIT_NOFILE), Errno::EINVAL)?;
    let mut requests: Vec<Request> = task.read_array(address, count as usize)?;
    let count = await_any(task, &mut requests, ALWAYS, deadline)?;
    task.write_bytes(address, requests.as_bytes())?;
    Ok(count)
}

pub fn ppoll(
    task: &mut Task,
    address: usize,
    count: u32,
    timeout_at: usize,
    [mask, mask_bytes]: [usize; 2],
) -> Outcome {
    task.use_mask_for_call(mask, mask_bytes)?;
    with_timeout(task, (timeout_at, Unit::Nanoseconds), &mut |task, deadline| {
        poll_until(task, address, count, deadline)
    })
}

pub fn select(
    task: &mut Task,
    count: i32,
    sets_at: [usize; 3],
    timeout: (usize, Unit),
    mask_at: usize,
) -> Outcome {
    ensure(count >= 0, Errno::EINVAL)?;
    let [mask, mask_bytes] = task.read_optional(mask_at)?.unwrap_or([0; 2]);
    task.use_mask_for_call(mask, mask_bytes)?;
    let count = (count as usize).min(task.process.descriptors.end().max(1024));
    with_timeout(task, timeout, &mut |task, deadline| select_until(task, count, sets_at, deadline))
}

fn select_until(task: &mut Task, count: usize, sets_at: [usize; 3], deadline: u64) -> Outcome {
    const WANTED: [u16; 3] = [(IN | ALWAYS) as u16, (OUT | POLLERR) as u16, POLLPRI as u16];
    let sets = || sets_at.into_iter().zip(WANTED).filter(|&(address, _)| address != 0);
    let mut requests = Vec::new();
    for (address, wanted) in sets() {
        let set: Vec<u8> = task.read_array(address, count.div_ceil(8))?;
        for number in (0..count).filter(|number| set[number / 8] & 1 << (number % 8) != 0) {
            let fd = Fd(number as i32);
            // One that was opened with `O_PATH` counts as ready for anything.
            task.process.descriptors.file_or_path(fd)?;
            budget::push(&mut requests, Request { fd, wanted, ready: 0 })?;
        }
    }
    let ready = await_any(task, &mut requests, 0, deadline)?;
    for (address, wanted) in sets() {
        let mut set = budget::zeroed::<u8>(count.div_ceil(64) * 8)?;
        for request in requests.iter().filter(|request| request.wanted == wanted && request.ready != 0) {
            set[request.fd.index() / 8] |= 1 << (request.fd.index() % 8);
        }
        task.write_bytes(address, &set)?;
    }
    Ok(ready)
}

/// These calls write back how much of their timeout is left.
fn with_timeout(
    task: &mut Task,
    (address, unit): (usize, Unit),
    wait: &mut dyn FnMut(&mut Task, u64) -> Outcome,
) -> Outcome {
    let timeout = task.read_timeout(address, unit)?;
    let deadline = task.deadline_after(timeout);
    let outcome = wait(task, deadline);
    if timeout.is_some()
        && outcome != Err(Stop::BLOCKED)
        && !task.thread.has_personality(Traits::STICKY_TIMEOUTS)
    {
        // Linux lets a timeout in read-only memory pass.
        let _ = task.write(address, unit.encode(deadline.saturating_sub(unikiln_hal::time::now())));
    }
    outcome
}

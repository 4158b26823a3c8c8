//! `poll` and `select`.

use crate::file::watch::{ALWAYS, Events, IN, OUT};
use crate::task::wait::has_passed;
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::{POLLERR, POLLNVAL, POLLPRI, RLIMIT_NOFILE};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `struct pollfd`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Request {
    descriptor: i32,
    wanted: u16,
    ready: u16,
}

/// A negative timeout is endless.
pub fn milliseconds(timeout: i32) -> Option<u64> {
    u64::try_from(timeout).ok().map(|milliseconds| milliseconds * 1_000_000)
}

/// Fills in what is ready, or blocks until something is. Only the wanted events are reported.
fn await_any(k: &mut Kernel, requests: &mut [Request], deadline: u64) -> Result<()> {
    k.flush_network();
    for request in requests.iter_mut() {
        request.ready = match k.file(request.descriptor) {
            Ok(file) => k.readiness(file) as u16 & request.wanted,
            Err(_) => u16::from(request.descriptor >= 0) * POLLNVAL as u16,
        };
    }
    if requests.iter().any(|request| request.ready != 0) || has_passed(deadline) {
        return Ok(());
    }
    for request in requests {
        k.file(request.descriptor).into_iter().for_each(|file| k.watch(file, request.wanted.into()));
    }
    Err(k.block(deadline, Errno::EINTR))
}

pub fn poll(k: &mut Kernel, address: usize, count: u32, timeout: Option<u64>) -> Result {
    let deadline = k.deadline_after(timeout);
    poll_until(k, address, count, deadline)
}

fn poll_until(k: &mut Kernel, address: usize, count: u32, deadline: u64) -> Result {
    ensure(count as usize <= k.process().limit(RLIMIT_NOFILE), Errno::EINVAL)?;
    let mut given: Vec<Request> = k.read_array(address, count as usize)?;
    let mut requests: Vec<Request> =
        given.iter().map(|&it| Request { wanted: it.wanted | ALWAYS as u16, ..it }).collect();
    await_any(k, &mut requests, deadline)?;
    given.iter_mut().zip(requests).for_each(|(given, request)| given.ready = request.ready);
    k.write_bytes(address, given.as_bytes())?;
    Ok(given.iter().filter(|request| request.ready != 0).count())
}

pub fn ppoll(
    k: &mut Kernel,
    address: usize,
    count: u32,
    timeout_at: usize,
    [mask, mask_bytes]: [usize; 2],
) -> Result {
    k.use_mask_for_call(mask, mask_bytes)?;
    with_timeout(k, timeout_at, Unit::Nanoseconds, &mut |k, deadline| poll_until(k, address, count, deadline))
}

pub fn select(
    k: &mut Kernel,
    count: i32,
    sets_at: [usize; 3],
    timeout_at: usize,
    unit: Unit,
    mask_at: usize,
) -> Result {
    ensure(count >= 0, Errno::EINVAL)?;
    let [mask, mask_bytes] = k.read_optional(mask_at)?.unwrap_or([0; 2]);
    k.use_mask_for_call(mask, mask_bytes)?;
    let count = (count as usize).min(k.process().descriptors.end().max(1024));
    with_timeout(k, timeout_at, unit, &mut |k, deadline| select_until(k, count, sets_at, deadline))
}

fn select_until(k: &mut Kernel, count: usize, sets_at: [usize; 3], deadline: u64) -> Result {
    const WANTED: [Events; 3] = [IN | ALWAYS, OUT | POLLERR, POLLPRI];
    let sets =
        || sets_at.into_iter().zip(WANTED.map(|events| events as u16)).filter(|&(address, _)| address != 0);
    let mut requests = Vec::new();
    for (address, wanted) in sets() {
        let set: Vec<u8> = k.read_array(address, count.div_ceil(8))?;
        for descriptor in (0..count).filter(|number| set[number / 8] & 1 << (number % 8) != 0) {
            k.file(descriptor as i32)?;
            requests.push(Request { descriptor: descriptor as i32, wanted, ready: 0 });
        }
    }
    await_any(k, &mut requests, deadline)?;
    requests.retain(|request| request.ready != 0);
    for (address, wanted) in sets() {
        let mut set = alloc::vec![0_u8; count.div_ceil(64) * 8];
        for request in requests.iter().filter(|request| request.wanted == wanted) {
            set[request.descriptor as usize / 8] |= 1 << (request.descriptor % 8);
        }
        k.write_bytes(address, &set)?;
    }
    Ok(requests.len())
}

/// These calls write back how much of their timeout is left.
fn with_timeout(
    k: &mut Kernel,
    address: usize,
    unit: Unit,
    wait: &mut dyn FnMut(&mut Kernel, u64) -> Result,
) -> Result {
    let timeout = k.read_timeout(address, unit)?;
    let deadline = k.deadline_after(timeout);
    let result = wait(k, deadline);
    if timeout.is_some() && result != Err(Errno::BLOCKED) {
        // Linux lets a timeout in read-only memory pass.
        let _ = k.write(address, unit.encode(deadline.saturating_sub(unikiln_hal::time::now())));
    }
    result
}

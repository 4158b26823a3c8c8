//! Cancelling requests. One that is cancelled is never attempted again, and its own thread posts its result.

use super::super::request::{Request, Sqe, Step, flag};
use super::super::waiting::{Stage, Waiting};
use super::{Context, cut_short};
use crate::{Errno, Result, errno::ensure, ids::Fd};
use linux_raw_sys::io_uring::{
    IORING_ASYNC_CANCEL_ALL as ALL, IORING_ASYNC_CANCEL_ANY as ANY, IORING_ASYNC_CANCEL_FD as FD,
    IORING_ASYNC_CANCEL_FD_FIXED as FD_FIXED, IORING_ASYNC_CANCEL_OP as OP,
    IORING_ASYNC_CANCEL_USERDATA as USER_DATA,
};
use unikiln_hal::sync::Shared;

/// Which requests to cancel.
#[derive(Clone, Copy)]
pub struct Criteria {
    pub flags: u32,
    pub user_data: u64,
    pub fd: Fd,
    pub opcode: u32,
}

impl Criteria {
    fn of(sqe: &Sqe) -> Self {
        let flags = sqe.op_flags | if sqe.has(flag::FIXED_FILE) { FD_FIXED } else { 0 };
        Self { flags, user_data: sqe.address as u64, fd: sqe.fd, opcode: sqe.len }
    }

    fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub fn check(&self) -> Result<()> {
        ensure(!self.has(!(ALL | FD | ANY | FD_FIXED | USER_DATA | OP)), Errno::EINVAL)?;
        ensure(!(self.has(ANY) && self.has(FD | OP)), Errno::EINVAL)
    }

    pub fn wants_all(&self) -> bool {
        self.has(ALL | ANY)
    }
}

/// Returns how many requests it cancelled, and how many it could not because they are with the disk.
pub fn cancel(context: &mut Context, criteria: Criteria) -> Result<[usize; 2]> {
    let file = match (criteria.has(FD), criteria.has(FD_FIXED)) {
        (false, _) => None,
        (true, false) => Some(context.task.file(criteria.fd)?),
        (true, true) => Some(context.state.resources.file(criteria.fd.index())?),
    };
    let goes_by_data = criteria.has(USER_DATA) || !criteria.has(FD | OP | ANY);
    let is_meant = |it: &Request| {
        (!goes_by_data || it.sqe.user_data == criteria.user_data)
            && (!criteria.has(OP) || u32::from(it.sqe.opcode) == criteria.opcode)
            && file.as_ref().is_none_or(|file| it.file.as_ref().is_some_and(|own| Shared::ptr_eq(own, file)))
    };
    let list = &mut context.state.waiting;
    if goes_by_data && !criteria.wants_all() {
        let Some(waiting) = list.find(criteria.user_data, &|it| it.is_armed() && is_meant(&it.chain.head))
        else {
            let is_running = |it: &Waiting| matches!(it.stage, Stage::OnDisk) && is_meant(&it.chain.head);
            return Ok([0, list.find(criteria.user_data, &is_running).is_some().into()]);
        };
        return waiting.cancel(cut_short(&waiting.chain.head, Errno::ECANCELED)).and(Ok([1, 0]));
    }
    let [mut cancelled, mut running] = [0; 2];
    for waiting in list.iter_mut().filter(|it| is_meant(&it.chain.head)) {
        match waiting.cancel(cut_short(&waiting.chain.head, Errno::ECANCELED)) {
            Ok(()) if !criteria.wants_all() => return Ok([1, 0]),
            Ok(()) => cancelled += 1,
            Err(error) => running += usize::from(error == Errno::EALREADY),
        }
    }
    Ok([cancelled, running])
}

pub fn prepare(_: &mut Context, request: &mut Request) -> Result<()> {
    Criteria::of(&request.sqe).check()
}

pub fn attempt(context: &mut Context, request: &mut Request) -> Result<Step> {
    let criteria = Criteria::of(&request.sqe);
    match cancel(context, criteria)? {
        [cancelled, running] if criteria.wants_all() => Ok(Step::done(cancelled + running)),
        [0, 0] => Err(Errno::ENOENT),
        [0, _] => Err(Errno::EALREADY),
        _ => Ok(Step::done(0)),
    }
}

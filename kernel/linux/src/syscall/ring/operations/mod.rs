//! Every operation of io_uring, as of Linux 6.1. The probe reports what this table has.

pub mod cancel;
mod message;
mod names;
mod poll;
mod socket;
mod tables;
pub mod timeout;
pub mod transfer;

use super::Context;
use super::request::{Ending, Request, Sqe, Step, flag};
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::io_uring::io_uring_op::{self, *};

/// One more than the last opcode.
pub const COUNT: usize = IORING_OP_SENDMSG_ZC as usize + 1;

// The fields of an entry that an operation has no use for, and that must be 0.
const PRIO: u16 = 1;
const OFF: u16 = 1 << 1;
const ADDR: u16 = 1 << 2;
const LEN: u16 = 1 << 3;
const FLAGS: u16 = 1 << 4;
const BUF: u16 = 1 << 5;
const SLOT: u16 = 1 << 6;

/// It works on the file that its entry names.
const FILE: u8 = 1;
/// It takes only a real descriptor.
const UNFIXED: u8 = 1 << 1;
/// It can take a provided buffer.
const SELECTS: u8 = 1 << 2;
/// A ring with `IORING_SETUP_IOPOLL` allows it.
const POLLED: u8 = 1 << 3;

#[derive(Clone, Copy)]
struct Operation {
    traits: u8,
    unused: u16,
    /// Checks the entry, and saves what it points to.
    prepare: fn(&mut Context, &mut Request) -> Result<()>,
    attempt: fn(&mut Context, &mut Request) -> Result<Step>,
}

macro_rules! operations {
    ($($($opcode:ident)|+: $traits:expr, $unused:expr, $prepare:expr, $attempt:expr;)*) => {
        static OPERATIONS: [Option<Operation>; COUNT] = {
            let mut all = [None; COUNT];
            $(
                let operation = Operation { traits: $traits, unused: $unused, prepare: $prepare, attempt: $attempt };
                $(all[$opcode as usize] = Some(operation);)+
            )*
            all
        };
    };
}

operations! {
    IORING_OP_NOP: POLLED, PRIO, nothing, |_, _| Ok(Step::done(0));

    IORING_OP_READ: FILE | SELECTS | POLLED, 0, transfer::check_priority, transfer::read;
    IORING_OP_READV: FILE | SELECTS | POLLED, 0, transfer::save_spans, transfer::read;
    IORING_OP_READ_FIXED: FILE | POLLED, 0, transfer::check_buffer, transfer::read;
    IORING_OP_WRITE: FILE | POLLED, 0, transfer::check_priority, transfer::write;
    IORING_OP_WRITEV: FILE | POLLED, 0, transfer::save_spans, transfer::write;
    IORING_OP_WRITE_FIXED: FILE | POLLED, 0, transfer::check_buffer, transfer::write;
    IORING_OP_FSYNC: FILE, PRIO | ADDR | BUF | SLOT, transfer::check_fsync, transfer::maintain;
    IORING_OP_SYNC_FILE_RANGE | IORING_OP_FADVISE: FILE, PRIO | ADDR | BUF | SLOT, nothing, transfer::maintain;
    IORING_OP_FALLOCATE: FILE, PRIO | FLAGS | BUF | SLOT, nothing, transfer::maintain;
    IORING_OP_SPLICE: FILE, PRIO, transfer::prepare_splice, transfer::splice;
    IORING_OP_TEE: FILE, PRIO | OFF | ADDR, transfer::prepare_splice, transfer::splice;

    IORING_OP_OPENAT | IORING_OP_OPENAT2: UNFIXED, PRIO | BUF, names::prepare_open, names::open;
    IORING_OP_CLOSE: UNFIXED, PRIO | OFF | ADDR | LEN | FLAGS | BUF, names::check_close, names::close;
    IORING_OP_STATX: UNFIXED, PRIO | BUF | SLOT, names::save_path, names::call;
    IORING_OP_UNLINKAT: UNFIXED, PRIO | OFF | LEN | BUF | SLOT, names::save_path, names::call;
    IORING_OP_MKDIRAT: UNFIXED, PRIO | OFF | FLAGS | BUF | SLOT, names::save_path, names::call;
    IORING_OP_SYMLINKAT: UNFIXED, PRIO | LEN | FLAGS | BUF | SLOT, names::save_paths, names::call;
    IORING_OP_RENAMEAT | IORING_OP_LINKAT: UNFIXED, PRIO | BUF | SLOT, names::save_paths, names::call;
    IORING_OP_GETXATTR | IORING_OP_SETXATTR: UNFIXED, PRIO, names::save_attribute, names::call;
    IORING_OP_FGETXATTR | IORING_OP_FSETXATTR: FILE, PRIO, names::save_attribute, names::call;
    IORING_OP_MADVISE: 0, PRIO | OFF | BUF | SLOT, nothing, names::call;
    IORING_OP_EPOLL_CTL: 0, PRIO | BUF | SLOT, names::save_event, names::call;

    IORING_OP_SOCKET: 0, PRIO | ADDR | FLAGS | BUF, socket::check_socket, socket::socket;
    IORING_OP_ACCEPT: FILE, LEN | BUF, socket::check_accept, socket::accept;
    IORING_OP_CONNECT: FILE, PRIO | LEN | FLAGS | BUF | SLOT, socket::save_address, socket::connect;
    IORING_OP_SHUTDOWN: FILE, PRIO | OFF | ADDR | FLAGS | BUF | SLOT, nothing, socket::shutdown;
    IORING_OP_SEND | IORING_OP_SEND_ZC: FILE, 0, message::prepare_send, message::send;
    IORING_OP_SENDMSG | IORING_OP_SENDMSG_ZC: FILE, OFF | SLOT, message::prepare_send, message::send;
    IORING_OP_RECV | IORING_OP_RECVMSG: FILE | SELECTS, OFF | SLOT, message::prepare_receive, message::receive;

    IORING_OP_POLL_ADD: FILE, PRIO | OFF | ADDR | BUF, poll::prepare, poll::attempt;
    IORING_OP_POLL_REMOVE: 0, PRIO | BUF | SLOT, poll::check_update, poll::update;
    IORING_OP_TIMEOUT: 0, PRIO | BUF | SLOT, timeout::prepare, |it, request| Ok(timeout::attempt(it.ring, request));
    // It only ever limits the request before it.
    IORING_OP_LINK_TIMEOUT: 0, PRIO | OFF | BUF | SLOT, timeout::prepare, |_, _| Err(Errno::EINVAL);
    IORING_OP_TIMEOUT_REMOVE: UNFIXED, PRIO | LEN | BUF | SLOT, timeout::prepare_update, timeout::update;
    IORING_OP_ASYNC_CANCEL: 0, PRIO | OFF | SLOT, cancel::prepare, cancel::attempt;

    IORING_OP_PROVIDE_BUFFERS: POLLED, PRIO | FLAGS | SLOT, tables::check_provide, tables::provide;
    IORING_OP_REMOVE_BUFFERS: POLLED, PRIO | OFF | ADDR | LEN | FLAGS | SLOT, tables::check_count, tables::remove;
    IORING_OP_FILES_UPDATE: UNFIXED | POLLED, PRIO | FLAGS | SLOT, tables::check_update, tables::update_files;
    IORING_OP_MSG_RING: FILE | POLLED, PRIO | BUF, tables::check_message, tables::message_ring;
}

fn nothing(_: &mut Context, _: &mut Request) -> Result<()> {
    Ok(())
}

pub fn is_supported(opcode: usize) -> bool {
    OPERATIONS.get(opcode).is_some_and(Option::is_some)
}

impl Sqe {
    #[inline(always)]
    pub fn is(&self, opcode: io_uring_op) -> bool {
        self.opcode == opcode as u8
    }

    /// Whether any of `fields` is not 0.
    #[inline(always)]
    fn uses(&self, fields: u16) -> bool {
        let has = |field: u16, is_set: bool| is_set && fields & field != 0;
        has(PRIO, self.ioprio != 0)
            || has(OFF, self.offset != 0)
            || has(ADDR, self.address != 0)
            || has(LEN, self.len != 0)
            || has(FLAGS, self.op_flags != 0)
            || has(BUF, self.buffer != 0)
            || has(SLOT, self.slot != 0)
    }
}

#[inline(always)]
fn operation_of(sqe: &Sqe) -> Result<&'static Operation> {
    OPERATIONS.get(usize::from(sqe.opcode)).ok_or(Errno::EINVAL)?.as_ref().ok_or(Errno::EOPNOTSUPP)
}

/// For a request that is being submitted.
#[inline]
pub fn prepare(context: &mut Context, request: &mut Request) -> Result<()> {
    let (sqe, operation) = (&request.sqe, operation_of(&request.sqe)?);
    let has = |wanted: u8| operation.traits & wanted != 0;
    if sqe.flags != 0 {
        ensure(!sqe.has(!flag::ALL), Errno::EINVAL)?;
        ensure(!sqe.has(flag::BUFFER_SELECT) || has(SELECTS), Errno::EOPNOTSUPP)?;
        ensure(!sqe.has(flag::FIXED_FILE) || !has(UNFIXED), Errno::EBADF)?;
    }
    ensure(sqe.personality == 0 && (operation.unused == 0 || !sqe.uses(operation.unused)), Errno::EINVAL)?;
    ensure(!context.state.admission.is_polled || has(POLLED), Errno::EINVAL)?;
    (operation.prepare)(context, request)
}

#[inline]
pub fn attempt(context: &mut Context, request: &mut Request) -> Step {
    let step = operation_of(&request.sqe).and_then(|operation| {
        if operation.traits & FILE != 0 && request.file.is_none() {
            context.find_file(request)?;
        }
        (operation.attempt)(context, request)
    });
    step.unwrap_or_else(|error| Step::Done(cut_short(request, error)))
}

/// The ending of a request that can get no further. One that has moved some bytes gives their count.
#[cold]
pub fn cut_short(request: &Request, error: Errno) -> Ending {
    let ending = Ending::of(if request.progress > 0 { Ok(request.progress) } else { Err(error) });
    Ending { is_failure: true, ..ending }
}

impl Context<'_> {
    /// Posts one result of a multishot request. If the queue is full it does not, and the request must end with it.
    #[inline]
    fn post_more(&self, request: &Request, result: usize, flags: u32) -> bool {
        self.ring.queues().is_some_and(|queues| queues.post_more(request.sqe.user_data, result as i32, flags))
    }
}

/// How many results a multishot request posts before others get their turn.
const SHOTS_IN_A_ROW: usize = 32;

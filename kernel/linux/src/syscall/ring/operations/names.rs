//! The operations on paths and descriptors, and the others that never wait for a file to be ready.

use super::super::is_ring;
use super::super::request::{Request, Step};
use super::Context;
use crate::file::epoll::Event;
use crate::syscall::arguments::Reply;
use crate::syscall::xattr::{self, Subject};
use crate::syscall::{epoll, folder, open, pages, stat};
use crate::{Errno, Result, errno::ensure, ids::Fd};
use linux_raw_sys::general::*;
use linux_raw_sys::io_uring::io_uring_op::*;

pub fn save_path(context: &mut Context, request: &mut Request) -> Result<()> {
    request.sqe.address = request.save_path(context.task, request.sqe.address)?;
    Ok(())
}

pub fn save_paths(context: &mut Context, request: &mut Request) -> Result<()> {
    request.sqe.offset = request.save_path(context.task, request.sqe.offset)?;
    save_path(context, request)
}

/// Leaves the flags, the mode and the rules for the path where `IORING_OP_OPENAT` has the first two.
pub fn prepare_open(context: &mut Context, request: &mut Request) -> Result<()> {
    save_path(context, request)?;
    let sqe = &mut request.sqe;
    sqe.offset = if sqe.is(IORING_OP_OPENAT2) {
        let how = open::read_how(context.task, sqe.offset, sqe.len as usize)?;
        (sqe.op_flags, sqe.len) = (how.flags, how.mode);
        how.resolve as usize
    } else {
        0
    };
    ensure(sqe.slot == 0 || sqe.op_flags & O_CLOEXEC == 0, Errno::EINVAL)
}

/// As Linux does, it opens with `O_NONBLOCK`. So a FIFO's reader does not wait for a writer.
pub fn open(context: &mut Context, request: &mut Request) -> Result<Step> {
    let (sqe, added) = (request.sqe, O_NONBLOCK & !request.sqe.op_flags);
    let how = open::How { flags: sqe.op_flags | O_NONBLOCK, mode: sqe.len, resolve: sqe.offset as u32 };
    let number = match request.call(context.task, |task, _| open::open(task, sqe.fd, sqe.address, how)) {
        // A lease is being broken.
        Err(Errno::EAGAIN) if added != 0 && how.resolve & RESOLVE_CACHED == 0 => return Ok(Step::retry()),
        opened => opened?,
    };
    context.task.process.descriptors.file_or_path(Fd(number as i32))?.set_flags(added, 0);
    context.place_file(request, number).map(Step::done)
}

pub fn check_close(_: &mut Context, request: &mut Request) -> Result<()> {
    ensure(request.sqe.slot == 0 || request.sqe.fd == Fd(0), Errno::EINVAL)
}

pub fn close(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<Step> {
    if sqe.slot == 0 {
        ensure(!is_ring(&*context.task.process.descriptors.file_or_path(sqe.fd)?), Errno::EBADF)?;
        context.task.close(sqe.fd)?;
    } else {
        context.state.resources.close(sqe.slot)?;
    }
    Ok(Step::done(0))
}

pub fn save_attribute(context: &mut Context, request: &mut Request) -> Result<()> {
    let (sqe, task) = (request.sqe, &mut *context.task);
    let name = task.read_string(sqe.address, XATTR_NAME_MAX as usize + 1)?;
    request.sqe.address = request.save(&name)?;
    request.save(&[0])?;
    if sqe.is(IORING_OP_GETXATTR) || sqe.is(IORING_OP_SETXATTR) {
        request.sqe.address3 = request.save_path(task, sqe.address3)?;
    }
    if sqe.is(IORING_OP_GETXATTR) || sqe.is(IORING_OP_FGETXATTR) {
        return ensure(sqe.op_flags == 0, Errno::EINVAL);
    }
    ensure(sqe.len <= XATTR_SIZE_MAX, Errno::E2BIG)?;
    request.sqe.offset = request.save_from(task, sqe.offset, sqe.len as usize)?;
    Ok(())
}

pub fn save_event(context: &mut Context, request: &mut Request) -> Result<()> {
    if request.sqe.len != EPOLL_CTL_DEL {
        request.sqe.address = request.save_from(context.task, request.sqe.address, size_of::<Event>())?;
    }
    Ok(())
}

/// For an operation that is only its system call, with the arguments in other places.
pub fn call(context: &mut Context, request: &mut Request) -> Result<Step> {
    let result = request.call(context.task, |task, Request { sqe, file, .. }| {
        let (fd, first, second, len, flags) = (sqe.fd, sqe.address, sqe.offset, sqe.len, sqe.op_flags);
        let other = Fd(len.cast_signed());
        let subject = if file.is_some() { Subject::Descriptor(fd) } else { Subject::Path(sqe.address3) };
        match () {
            () if sqe.is(IORING_OP_STATX) => stat::statx(task, fd, first, flags, len, second).encode(),
            () if sqe.is(IORING_OP_UNLINKAT) => folder::unlinkat(task, fd, first, flags).encode(),
            () if sqe.is(IORING_OP_MKDIRAT) => folder::mkdirat(task, fd, first, len).encode(),
            () if sqe.is(IORING_OP_SYMLINKAT) => folder::symlinkat(task, first, fd, second).encode(),
            () if sqe.is(IORING_OP_RENAMEAT) => {
                folder::renameat(task, fd, first, other, second, flags).encode()
            }
            () if sqe.is(IORING_OP_LINKAT) => folder::linkat(task, fd, first, other, second, flags).encode(),
            () if sqe.is(IORING_OP_MADVISE) => pages::madvise(task, first, len as usize, flags).encode(),
            () if sqe.is(IORING_OP_EPOLL_CTL) => {
                epoll::control(task, fd, len, Fd(second as i32), first).encode()
            }
            () if sqe.is(IORING_OP_GETXATTR) || sqe.is(IORING_OP_FGETXATTR) => {
                xattr::get(task, subject, first, second, len as usize).encode()
            }
            () => xattr::set(task, subject, first, second, len as usize, flags).encode(),
        }
    });
    result.map(Step::done)
}

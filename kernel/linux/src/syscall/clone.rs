//! Starting and ending threads and processes.

use crate::file::Object;
use crate::task::{Thread, family::Status, scheduler::NEVER};
use crate::{EXTENDED, Errno, Kernel, Result, errno::ensure, memory::has_headroom, signal::MAX_SIGNAL};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use unikiln_hal::{PAGE_BYTES, USER_END};
use zerocopy::IntoBytes;

/// A thread has all of these. A process may have only the first.
const SHARED: u32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
const NAMESPACES: u32 =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

/// The first eight fields of `struct clone_args`, with the stack as its top.
#[derive(Default)]
pub struct Request {
    flags: u64,
    pidfd_at: usize,
    child_tid_at: usize,
    parent_tid_at: usize,
    exit_signal: u32,
    stack: usize,
    tls: usize,
}

impl Request {
    fn has(&self, flag: impl Into<u64>) -> bool {
        self.flags & flag.into() != 0
    }
}

pub fn clone(
    k: &mut Kernel,
    flags: u32,
    stack: usize,
    parent_tid_at: usize,
    child_tid_at: usize,
    tls: usize,
) -> Result {
    let (flags, exit_signal) = ((flags & !CSIGNAL).into(), flags & CSIGNAL);
    start(k, Request { flags, pidfd_at: parent_tid_at, child_tid_at, parent_tid_at, exit_signal, stack, tls })
}

pub fn clone3(k: &mut Kernel, address: usize, bytes: usize) -> Result {
    // The child may have changed the arguments since.
    if k.thread().call.is_waiting {
        return await_child(k);
    }
    let mut arguments = [0_usize; 11];
    ensure(bytes <= PAGE_BYTES, Errno::E2BIG)?;
    ensure(bytes >= CLONE_ARGS_SIZE_VER0 as usize, Errno::EINVAL)?;
    k.read_bytes(address, &mut arguments.as_mut_bytes()[..bytes.min(CLONE_ARGS_SIZE_VER2 as usize)])?;
    let [flags, pidfd_at, child_tid_at, parent_tid_at, signal, stack, stack_bytes, tls, _, chosen_tids, _] =
        arguments;
    ensure(chosen_tids == 0 && (stack == 0) == (stack_bytes == 0) && flags >> 33 == 0, Errno::EINVAL)?;
    let (exit_signal, stack) = (signal.try_into().unwrap_or(u32::MAX), stack.wrapping_add(stack_bytes));
    start(k, Request { flags: flags as u64, pidfd_at, child_tid_at, parent_tid_at, exit_signal, stack, tls })
}

fn start(k: &mut Kernel, request: Request) -> Result {
    if k.thread().call.is_waiting {
        return await_child(k);
    }
    check(k, &request)?;
    let tid = k.next_tid();
    if EXTENDED && request.has(CLONE_PIDFD) {
        let descriptor = k.open_object(Object::Process(tid), O_RDWR | O_CLOEXEC)?;
        k.write(request.pidfd_at, descriptor as u32).inspect_err(|_| _ = k.close(descriptor as i32))?;
    }
    let space = if !EXTENDED || request.has(CLONE_VM) {
        k.memory().users += 1;
        k.current_space
    } else {
        let copy = k.spaces[k.current_space].fork(&mut k.fs)?;
        k.spaces.insert(copy)
    };
    let process = if !EXTENDED || request.has(CLONE_THREAD) {
        k.current_process
    } else {
        new_process(k, tid, &request)
    };
    let child = copy_thread(k, Thread::new(tid, process, space), &request);
    let id = k.threads.insert(child);
    k.processes[process].threads.push(id);
    k.scheduler.queue.push_back(id);

    // Linux starts the child even if these writes fail.
    let _ = request.has(CLONE_PARENT_SETTID) && k.write(request.parent_tid_at, tid).is_ok();
    let _ =
        request.has(CLONE_CHILD_SETTID) && k.in_space(space, |k| k.write(request.child_tid_at, tid)).is_ok();
    if !request.has(CLONE_VFORK) || request.has(CLONE_THREAD) {
        return Ok(tid as usize);
    }
    k.processes[process].lender = Some(k.thread().tid);
    (k.thread().call.awaits_child, k.thread().call.progress) = (true, tid as usize);
    await_child(k)
}

fn check(k: &mut Kernel, request: &Request) -> Result<()> {
    let shared = request.flags as u32 & SHARED;
    ensure(
        request.exit_signal <= MAX_SIGNAL && (shared == SHARED) == request.has(CLONE_THREAD),
        Errno::EINVAL,
    )?;
    ensure(!request.has(CLONE_SETTLS) || request.tls < USER_END, Errno::EPERM)?;
    if shared != SHARED && !EXTENDED {
        k.not_implemented("fork")?;
    }
    if request.has(NAMESPACES) || shared != SHARED && shared & !CLONE_VM != 0 {
        k.not_implemented("clone(namespaces or partial sharing)").or(Err(Errno::EINVAL))?;
    }
    let (uid, limit) = (k.process().credentials.real().uid, k.process().limit(RLIMIT_NPROC));
    let owned = || {
        k.threads
            .iter()
            .filter(|(_, thread)| k.processes[thread.process].credentials.real().uid == uid)
            .count()
    };
    ensure(has_headroom() && (uid == 0 || k.threads.len() < limit || owned() < limit), Errno::EAGAIN)
}

fn new_process(k: &mut Kernel, pid: u32, request: &Request) -> usize {
    // A sibling ends with the caller's own signal, or the caller could send any signal to a parent of another user.
    let (parent, exit_signal) = if request.has(CLONE_PARENT) {
        (k.process().parent, k.process().exit_signal)
    } else {
        (Some(k.current_process), request.exit_signal)
    };
    let id = k.copy_process(pid, parent);
    k.processes[id].exit_signal = exit_signal;
    if request.has(CLONE_CLEAR_SIGHAND) {
        k.processes[id].signals.forget_handlers();
    }
    id
}

fn copy_thread(k: &mut Kernel, child: Thread, request: &Request) -> Box<Thread> {
    k.unload_vectors();
    let (parent, mut child) = (k.thread(), Box::new(child));
    child.registers.clone_from(&parent.registers);
    child.vectors.clone_from(&parent.vectors);
    (child.segment_bases, child.name, child.affinity) = (parent.segment_bases, parent.name, parent.affinity);
    (child.registers.rax, child.signals.blocked) = (0, parent.signals.blocked);
    if !request.has(CLONE_VM) || request.has(CLONE_VFORK) {
        child.signals.stack = parent.signals.stack;
    }
    if request.stack != 0 {
        child.registers.rsp = request.stack;
    }
    if request.has(CLONE_SETTLS) {
        child.segment_bases[0] = request.tls;
    }
    if request.has(CLONE_CHILD_CLEARTID) {
        child.clear_tid_at = request.child_tid_at;
    }
    child
}

fn await_child(k: &mut Kernel) -> Result {
    if k.thread().call.awaits_child {
        Err(k.block_despite_signals(NEVER))
    } else {
        Ok(k.thread().call.progress)
    }
}

pub fn exit(k: &mut Kernel, code: u8) -> Result {
    if k.live_threads(k.current_process).nth(1).is_none() {
        return exit_group(k, code);
    }
    k.exit_thread();
    Ok(0)
}

pub fn exit_group(k: &mut Kernel, code: u8) -> Result {
    k.end_process(k.current_process, Status::Exited(code));
    Ok(0)
}

pub fn set_tid_address(k: &mut Kernel, address: usize) -> Result {
    k.thread().clear_tid_at = address;
    Ok(k.thread().tid as usize)
}

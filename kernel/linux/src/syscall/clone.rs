//! Starting and ending threads and processes.

use super::namespace::{self, ALL as NAMESPACES};
use crate::file::OpenFile;
use crate::process::control::{self, Parentage};
use crate::process::{PidFd, Process, Thread, WaitStatus, thread_count, threads};
use crate::sched::NEVER;
use crate::task::{Task, wait::Wait};
use crate::{
    Errno, Outcome, PROCESSES, Result, budget, errno::ensure, ids::Fd, ids::Pid, report, signal::MAX_SIGNAL,
};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use linux_raw_sys::ptrace::{
    PTRACE_EVENT_CLONE, PTRACE_EVENT_FORK, PTRACE_EVENT_VFORK, PTRACE_EVENT_VFORK_DONE,
};
use unikiln_hal::sync::Shared;
use unikiln_hal::{PAGE_BYTES, USER_END};
use zerocopy::IntoBytes;

/// A thread has all of these. A process may have only the first.
const SHARED: u32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

/// The first eight fields of `struct clone_args`, with the stack as its top.
struct Request {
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

    fn ptrace_event(&self) -> u32 {
        match self.exit_signal {
            _ if self.has(CLONE_VFORK) => PTRACE_EVENT_VFORK,
            SIGCHLD => PTRACE_EVENT_FORK,
            _ => PTRACE_EVENT_CLONE,
        }
    }
}

pub fn clone(
    task: &mut Task,
    flags: u32,
    stack: usize,
    parent_tid_at: usize,
    child_tid_at: usize,
    tls: usize,
) -> Outcome<Pid> {
    let (flags, exit_signal) = ((flags & !CSIGNAL).into(), flags & CSIGNAL);
    let request =
        Request { flags, pidfd_at: parent_tid_at, child_tid_at, parent_tid_at, exit_signal, stack, tls };
    resume_vfork(task).unwrap_or_else(|| start(task, &request))
}

pub fn clone3(task: &mut Task, address: usize, bytes: usize) -> Outcome<Pid> {
    // The child may have changed the arguments since.
    if let Some(outcome) = resume_vfork(task) {
        return outcome;
    }
    let mut arguments = [0_usize; 11];
    ensure(bytes <= PAGE_BYTES, Errno::E2BIG)?;
    ensure(bytes >= CLONE_ARGS_SIZE_VER0 as usize, Errno::EINVAL)?;
    task.read_bytes(address, &mut arguments.as_mut_bytes()[..bytes.min(CLONE_ARGS_SIZE_VER2 as usize)])?;
    ensure(!PROCESSES || task.is_zero_past(address, CLONE_ARGS_SIZE_VER2 as usize, bytes)?, Errno::E2BIG)?;
    let [flags, pidfd_at, child_tid_at, parent_tid_at, signal, stack, stack_bytes, tls, _, chosen_tids, _] =
        arguments;
    ensure(chosen_tids == 0 && (stack == 0) == (stack_bytes == 0) && flags >> 33 == 0, Errno::EINVAL)?;
    let (exit_signal, stack) = (signal.try_into().unwrap_or(u32::MAX), stack.wrapping_add(stack_bytes));
    start(
        task,
        &Request { flags: flags as u64, pidfd_at, child_tid_at, parent_tid_at, exit_signal, stack, tls },
    )
}

fn start(task: &mut Task, request: &Request) -> Outcome<Pid> {
    check(task, request)?;
    let tid = Thread::next_id()?;
    let mut child = if !PROCESSES || request.has(CLONE_THREAD) {
        let thread = Thread::new(tid, task.process.clone(), Some(&task.thread))?;
        thread.register(Some(&task.thread))?;
        Task::new(thread, task.memory.clone())
    } else {
        new_process(task, tid, request)?
    };
    copy_state(task, &mut child, request);
    // Linux starts the child even if these writes fail.
    let _ = request.has(CLONE_PARENT_SETTID) && task.write(request.parent_tid_at, tid).is_ok();
    let _ =
        request.has(CLONE_CHILD_SETTID) && child.memory.write(request.child_tid_at, tid.as_bytes()).is_ok();
    if task.thread.has_tracing() {
        task.pass_on_tracer(&child, request.ptrace_event(), request.flags as u32);
    }
    if !PROCESSES || !request.has(CLONE_VFORK) || request.has(CLONE_THREAD) {
        child.start();
        return Ok(tid);
    }
    let process = child.process.clone();
    process.set_vfork_parent(task.thread.waker.clone());
    // The child takes this CPU, which its parent is about to give up.
    crate::sched::run_queue::set_hands_off(true);
    child.start();
    Err(task.block(Wait::Vfork(process), NEVER))
}

fn check(task: &Task, request: &Request) -> Result<()> {
    let shared = request.flags as u32 & SHARED;
    ensure(
        request.exit_signal <= MAX_SIGNAL && (shared == SHARED) == request.has(CLONE_THREAD),
        Errno::EINVAL,
    )?;
    ensure(!request.has(CLONE_THREAD) || !request.has(CLONE_PIDFD), Errno::EINVAL)?;
    ensure(!request.has(CLONE_SETTLS) || request.tls < USER_END, Errno::EPERM)?;
    if shared != SHARED && !PROCESSES {
        return Err(report::not_implemented("fork"));
    }
    if PROCESSES && request.has(NAMESPACES) {
        ensure(!request.has(CLONE_NEWNS) || !request.has(CLONE_FS), Errno::EINVAL)?;
        return Err(namespace::refusal(task, request.flags as u32));
    }
    if request.has(NAMESPACES) || shared != SHARED && shared & !CLONE_VM != 0 {
        report::not_implemented(if PROCESSES { "clone(partial sharing)" } else { "clone(namespaces)" });
        return Err(Errno::EINVAL);
    }
    let uid_of = |process: &Process| process.credentials().real().uid;
    let (uid, limit) = (uid_of(&task.process), task.process.limits.soft(RLIMIT_NPROC));
    let owned = || threads().filter(|thread| uid_of(&thread.process) == uid).count();
    ensure(
        budget::ensure_room().is_ok() && (uid == 0 || thread_count() < limit || owned() < limit),
        Errno::EAGAIN,
    )
}

/// The first task of a new process, which is in the tree when this returns.
fn new_process(task: &mut Task, pid: Pid, request: &Request) -> Result<Box<Task>> {
    let memory = if request.has(CLONE_VM) { task.memory.clone() } else { task.memory.fork()? };
    let process = task.process.fork(pid, memory.clone())?;
    if request.has(CLONE_CLEAR_SIGHAND) {
        process.forget_handlers();
    }
    let thread = Thread::new(pid, process, Some(&task.thread))?;
    let pidfd =
        request.has(CLONE_PIDFD).then(|| open_pidfd(task, &thread.process, request.pidfd_at)).transpose()?;
    let parentage = if request.has(CLONE_PARENT) {
        Parentage::CallersParent
    } else {
        Parentage::Caller { exit_signal: request.exit_signal }
    };
    let result = control::lock().add_child(&task.thread, &thread, parentage);
    result.inspect_err(|_| pidfd.into_iter().for_each(|fd| _ = task.close(fd)))?;
    Ok(Task::new(thread, memory))
}

fn open_pidfd(task: &mut Task, process: &Shared<Process>, address: usize) -> Result<Fd> {
    let file = OpenFile::new(Box::new(PidFd(process.clone())), O_RDWR, None);
    let fd = Fd(task.process.install(file, O_CLOEXEC)? as i32);
    task.write(address, fd).map(|()| fd).inspect_err(|_| _ = task.close(fd))
}

fn copy_state(parent: &mut Task, child: &mut Task, request: &Request) {
    child.registers.clone_from(&parent.registers);
    child.vectors().clone_from(parent.vectors());
    (child.registers.rax, child.segment_bases, child.habit) = (0, parent.segment_bases, parent.habit);
    child.is_observed = parent.is_observed;
    if !request.has(CLONE_VM) || request.has(CLONE_VFORK) {
        child.signals.stack = parent.signals.stack;
    }
    if PROCESSES && !request.has(CLONE_VM) {
        child.rseq = parent.rseq;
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
}

/// `None` unless this is a later run of a `vfork`. No signal ends its wait.
fn resume_vfork(task: &mut Task) -> Option<Outcome<Pid>> {
    let Wait::Vfork(child) = task.last_wait().filter(|_| PROCESSES)? else { return None };
    Some(if child.has_vfork_parent() {
        Err(task.block(Wait::Vfork(child.clone()), NEVER))
    } else {
        let pid = child.pid;
        task.note_event(PTRACE_EVENT_VFORK_DONE, pid.0 as usize);
        Ok(pid)
    })
}

pub fn exit_group(task: &Task, code: u8) {
    task.process.end(WaitStatus::Exited(code));
}

pub fn set_tid_address(task: &mut Task, address: usize) -> Pid {
    task.clear_tid_at = address;
    task.thread.tid()
}

//! `ptrace`: attaching to a thread, restarting it and letting it go. `inspect` has the requests that look into it.

mod inspect;

use crate::process::ptrace::{Attachment, Restart, StopKind, request};
use crate::process::{CHILD_CHANGED, Process, Thread, control, find_thread};
use crate::sched::{NEVER, cpu};
use crate::signal::{Info, MAX_SIGNAL};
use crate::task::{Task, wait::Wait};
use crate::{Errno, Outcome, Result, budget, errno::ensure, ids::Pid};
use linux_raw_sys::general::{CAP_SYS_PTRACE, SIGKILL};
use linux_raw_sys::ptrace::*;
use unikiln_hal::sync::Shared;

const OPTIONS: usize = (PTRACE_O_MASK & !PTRACE_O_SUSPEND_SECCOMP) as usize;

pub fn ptrace(task: &mut Task, operation: usize, tid: Pid, address: usize, data: usize) -> Outcome {
    let operation = operation.try_into().unwrap_or(u32::MAX);
    match operation {
        PTRACE_TRACEME => trace_me(task)?,
        PTRACE_ATTACH | PTRACE_SEIZE => {
            if task.last_wait().is_some() || attach(task, operation, tid, address, data)?.process.is_stopped()
            {
                await_ptrace_stop(task, tid)?;
            }
        }
        _ => return Ok(serve(task, operation, tid, address, data)?),
    }
    Ok(0)
}

/// A tracee that was stopped already takes requests as soon as the attachment returns. No signal ends this short wait.
fn await_ptrace_stop(task: &mut Task, tid: Pid) -> Outcome<()> {
    let ticket = task.process.watchers.ticket();
    let is_on_its_way =
        |it: &Shared<Thread>| it.is_traced() && it.process.is_stopped() && !it.is_in_ptrace_stop();
    if !find_thread(tid).is_ok_and(|tracee| is_on_its_way(&tracee)) {
        return Ok(());
    }
    task.process.watchers.join(&task.thread.waker, CHILD_CHANGED, ticket);
    Err(task.block(Wait::Child, NEVER))
}

fn serve(task: &mut Task, operation: u32, tid: Pid, address: usize, data: usize) -> Result {
    let tracee = control::lock().tracees(task.process.pid).find(|thread| thread.tid() == tid).cloned();
    let tracee = tracee.ok_or(Errno::ESRCH)?;
    match operation {
        PTRACE_KILL => tracee.process.signal(Info::from_kernel(SIGKILL)),
        PTRACE_INTERRUPT => {
            ensure(tracee.attachment().is_some_and(|it| it.is_seized), Errno::EIO)?;
            tracee.request_stop(request::INTERRUPT);
        }
        PTRACE_CONT => restart(&tracee, Restart::Continue, data)?,
        PTRACE_SYSCALL => restart(&tracee, Restart::Syscall, data)?,
        PTRACE_SINGLESTEP => restart(&tracee, Restart::SingleStep, data)?,
        PTRACE_LISTEN => restart(&tracee, Restart::Listen, 0)?,
        PTRACE_DETACH => detach(&tracee, data)?,
        PTRACE_SETOPTIONS | PTRACE_OLDSETOPTIONS => tracee.while_stopped(|attachment, _| {
            ensure(data & !OPTIONS == 0, Errno::EINVAL).map(|()| attachment.options = data as u32)
        })?,
        _ => return inspect::serve(task, &tracee, operation, address, data),
    }
    Ok(0)
}

fn new_attachment(tracer: &Shared<Process>) -> Attachment {
    Attachment {
        tracer: tracer.clone(),
        is_seized: false,
        is_privileged: tracer.can(CAP_SYS_PTRACE),
        options: 0,
        restart: Restart::Continue,
        requests: 0,
        wait_status: None,
    }
}

/// The first process and orphans have no parent that could trace them.
fn trace_me(task: &Task) -> Result<()> {
    budget::ensure_room()?;
    let mut control = control::lock();
    let parent = control.get(task.process.parent.get()).cloned().ok_or(Errno::EPERM)?;
    ensure(parent.credentials().has_capabilities_of(&task.process.credentials()), Errno::EPERM)?;
    cpu::need_attention();
    control.attach(&task.thread, new_attachment(&parent))
}

fn attach(task: &Task, operation: u32, tid: Pid, address: usize, options: usize) -> Result<Shared<Thread>> {
    ensure(tid != Pid::ZERO, Errno::ESRCH)?;
    // The kernel stands in for init.
    ensure(tid != Pid::INIT, Errno::EPERM)?;
    let is_zombie = || control::lock().get(tid).is_some();
    let tracee = find_thread(tid).map_err(|error| if is_zombie() { Errno::EPERM } else { error })?;
    let is_seized = operation == PTRACE_SEIZE;
    ensure(!is_seized || address == 0 && options & !OPTIONS == 0, Errno::EIO)?;
    ensure(tracee.process.pid != task.process.pid, Errno::EPERM)?;
    let attachment = Attachment {
        is_seized,
        options: if is_seized { options as u32 } else { 0 },
        requests: if is_seized { 0 } else { request::SIGSTOP },
        ..new_attachment(&task.process)
    };
    budget::ensure_room()?;
    // Under this lock, an `execve` that raises the tracee's privileges is either seen here, or sees the tracer.
    let mut control = control::lock();
    task.process.may_inspect(&tracee.process)?;
    control.attach(&tracee, attachment)?;
    tracee.request_stop(if tracee.process.is_stopped() { request::JOB_CONTROL } else { 0 });
    Ok(tracee)
}

fn restart(tracee: &Thread, restart: Restart, signal: usize) -> Result<()> {
    tracee.while_stopped(|attachment, stop| {
        let is_event_stop = stop.kind == StopKind::Event && stop.info.code >> 8 == PTRACE_EVENT_STOP as i32;
        ensure(signal <= MAX_SIGNAL as usize && (restart != Restart::Listen || is_event_stop), Errno::EIO)?;
        (attachment.restart, attachment.wait_status, stop.restarted_with) =
            (restart, None, Some(signal as u32));
        Ok(())
    })?;
    tracee.waker.wake();
    Ok(())
}

fn detach(tracee: &Thread, signal: usize) -> Result<()> {
    let mut control = control::lock();
    tracee.while_stopped(|_, _| ensure(signal <= MAX_SIGNAL as usize, Errno::EIO))?;
    control.detach_with(tracee, Some(signal as u32));
    Ok(())
}

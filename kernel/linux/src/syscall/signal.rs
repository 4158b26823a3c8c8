//! Handling, blocking, awaiting and sending signals.

use crate::process::{Process, Target, find_process, find_thread, processes};
use crate::sched::{NEVER, cpu, has_passed};
use crate::signal::{Action, AlternateStack, Info, MAX_SIGNAL, Set, UNBLOCKABLE, bit};
use crate::task::Task;
use crate::time::Unit;
use crate::{Errno, Outcome, PROCESSES, Result, Stop, errno::ensure, ids::Fd, ids::Pid};
use linux_raw_sys::general::*;

fn check_size(set_bytes: usize) -> Result<()> {
    ensure(set_bytes == size_of::<Set>(), Errno::EINVAL)
}

pub fn sigaction(task: &mut Task, signal: u32, new_at: usize, old_at: usize, set_bytes: usize) -> Result<()> {
    check_size(set_bytes)?;
    ensure((1..=MAX_SIGNAL).contains(&signal), Errno::EINVAL)?;
    let old = match task.read_optional::<Action>(new_at)? {
        Some(_) if bit(signal) & UNBLOCKABLE != 0 => return Err(Errno::EINVAL),
        Some(new) => task.process.set_action(signal, Action { mask: new.mask & !UNBLOCKABLE, ..new }),
        None => task.process.action(signal),
    };
    task.write_optional(old_at, old)
}

pub fn sigprocmask(task: &mut Task, how: u32, new_at: usize, old_at: usize, set_bytes: usize) -> Result<()> {
    check_size(set_bytes)?;
    let old = task.thread.blocked();
    if let Some(set) = task.read_optional::<Set>(new_at)? {
        task.thread.set_blocked(*[old | set, old & !set, set].get(how as usize).ok_or(Errno::EINVAL)?);
    }
    task.write_optional(old_at, old)
}

pub fn sigpending(task: &mut Task, address: usize, set_bytes: usize) -> Result<()> {
    check_size(set_bytes)?;
    task.write(address, task.thread.pending_signals() & task.thread.blocked())
}

pub fn sigreturn(task: &mut Task) -> usize {
    match task.pop_signal_frame() {
        // Linux ignores a stack that it cannot restore.
        Ok(stack) => _ = set_stack(task, stack),
        Err(_) => task.raise_fault(Info::fault(SIGSEGV, SI_KERNEL, 0)),
    }
    task.registers.rax
}

pub fn pause(task: &mut Task) -> Stop {
    task.sleep(NEVER, Stop::INTERRUPTED)
}

pub fn sigtimedwait(
    task: &mut Task,
    set_at: usize,
    info_at: usize,
    timeout_at: usize,
    set_bytes: usize,
) -> Outcome<u32> {
    task.thread.awaited_signals.store(0);
    check_size(set_bytes)?;
    let (set, timeout) =
        (task.read::<Set>(set_at)? & !UNBLOCKABLE, task.read_timeout(timeout_at, Unit::Nanoseconds)?);
    // A sender that comes after this wakes the thread, and one that came before has left its signal pending.
    task.thread.awaited_signals.swap(set);
    let (info, deadline) = (task.thread.take_signal(set), task.deadline_after(timeout));
    let stop = if info.is_some() || has_passed(deadline) {
        Stop::WOULD_BLOCK
    } else {
        task.sleep(deadline, Stop::INTERRUPTED)
    };
    if stop != Stop::BLOCKED {
        task.thread.awaited_signals.swap(0);
        // It may have been chosen for another signal, which it now leaves.
        task.process.hand_over_signals();
    }
    let info = info.ok_or(stop)?;
    task.write_optional(info_at, info.padded())?;
    Ok(info.signal)
}

pub fn sigaltstack(task: &mut Task, new_at: usize, old_at: usize) -> Result<()> {
    let old = task.signals.stack.seen_from(task.registers.rsp);
    if let Some(new) = task.read_optional(new_at)? {
        set_stack(task, new)?;
    }
    task.write_optional(old_at, old)
}

fn set_stack(task: &mut Task, new: AlternateStack) -> Result<()> {
    ensure(!task.signals.stack.contains(task.registers.rsp), Errno::EPERM)?;
    task.signals.stack = match new.flags & !SS_AUTODISARM {
        SS_DISABLE => AlternateStack::default(),
        0 | SS_ONSTACK if new.bytes < MINSIGSTKSZ as usize => return Err(Errno::ENOMEM),
        0 | SS_ONSTACK => AlternateStack { padding: 0, ..new },
        _ => return Err(Errno::EINVAL),
    };
    Ok(())
}

/// `whom` is a process, or else 0 for the caller's group, -1 for all others, or a group's negative.
pub fn kill(task: &mut Task, whom: i32, signal: u32, info_at: Option<usize>) -> Result<()> {
    let (id, own) = (Pid(whom.unsigned_abs()), task.process.pid);
    if whom == 1 {
        // The kernel stands in for init, which ignores every signal.
        ensure(signal <= MAX_SIGNAL, Errno::EINVAL)?;
        return ensure(task.process.can(CAP_KILL), Errno::EPERM);
    }
    if whom > 0 {
        return send(task, Target::Process(find_process(id)?), signal, SI_USER as i32, info_at);
    }
    let (group, mut result) = (if whom == 0 { task.process.group.get() } else { id }, Err(Errno::ESRCH));
    let is_meant =
        |it: &Process| if whom == -1 { it.pid != own && !it.is_agent() } else { it.group.get() == group };
    for process in processes().filter(|it| is_meant(it)) {
        result = result.or(send(task, Target::Process(process), signal, SI_USER as i32, info_at));
        // A stop is put off until now, and there is no room to put off any number of them.
        cpu::run_deferred();
    }
    result
}

/// `rt_sigqueueinfo`, which is never for a group.
pub fn queue(task: &mut Task, whom: i32, signal: u32, info_at: usize) -> Result<()> {
    if PROCESSES {
        let code = task.read::<Info>(info_at)?.code;
        ensure(code < 0 && code != SI_TKILL || whom == task.thread.tid().0.cast_signed(), Errno::EPERM)?;
        ensure(whom > 0, Errno::ESRCH)?;
    }
    kill(task, whom, signal, Some(info_at))
}

pub fn tgkill(
    task: &mut Task,
    pid: Option<Pid>,
    tid: Pid,
    signal: u32,
    info_at: Option<usize>,
) -> Result<()> {
    let is_valid = |id: Pid| id != Pid::ZERO && !id.is_negative();
    ensure(is_valid(tid) && pid.is_none_or(is_valid), Errno::EINVAL)?;
    let thread = find_thread(tid)?;
    ensure(pid.is_none_or(|pid| thread.process.pid == pid), Errno::ESRCH)?;
    send(task, Target::Thread(thread), signal, SI_TKILL, info_at)
}

pub fn pidfd_send_signal(task: &mut Task, fd: Fd, signal: u32, info_at: usize, flags: u32) -> Result<()> {
    ensure(flags == 0, Errno::EINVAL)?;
    // A process's folder in `/proc` serves too.
    let process = match task.file(fd)?.node().and_then(|node| crate::proc::process_of_folder(node)) {
        Some(Pid::INIT) => return kill(task, 1, signal, None),
        Some(pid) => find_process(pid)?,
        None => super::wait::process_of(task, fd)?,
    };
    ensure(info_at == 0 || task.read::<u32>(info_at)? == signal, Errno::EINVAL)?;
    send(task, Target::Process(process), signal, SI_USER as i32, (info_at != 0).then_some(info_at))
}

fn send(task: &mut Task, target: Target, signal: u32, code: i32, info_at: Option<usize>) -> Result<()> {
    ensure(signal <= MAX_SIGNAL, Errno::EINVAL)?;
    let (own, other) = (&task.process, target.process());
    let continues_session = signal == SIGCONT && own.session.get() == other.session.get();
    ensure(own.credentials().may_signal(&other.credentials()) || continues_session, Errno::EPERM)?;
    let is_to_self = own.pid == other.pid;
    let info = match info_at {
        Some(address) => Info { signal, ..task.read(address)? },
        None => own.own_signal(signal, code),
    };
    // Nobody may pose as the kernel, or as `kill`, to another process.
    ensure(info_at.is_none() || is_to_self || info.code < 0 && info.code != SI_TKILL, Errno::EPERM)?;
    if signal == 0 { Ok(()) } else { target.send(info) }
}

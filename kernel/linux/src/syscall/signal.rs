//! Handling, blocking, awaiting and sending signals.

use crate::signal::{Action, AlternateStack, Info, MAX_SIGNAL, Set, Target, UNBLOCKABLE, bit};
use crate::task::{scheduler::NEVER, wait::has_passed};
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

fn check_size(set_bytes: usize) -> Result<()> {
    ensure(set_bytes == size_of::<Set>(), Errno::EINVAL)
}

pub fn sigaction(k: &mut Kernel, signal: u32, new_at: usize, old_at: usize, set_bytes: usize) -> Result {
    check_size(set_bytes)?;
    ensure((1..=MAX_SIGNAL).contains(&signal), Errno::EINVAL)?;
    let old = *k.process().signals.action(signal);
    if let Some(new) = k.read_optional::<Action>(new_at)? {
        ensure(bit(signal) & UNBLOCKABLE == 0, Errno::EINVAL)?;
        *k.process().signals.action(signal) = Action { mask: new.mask & !UNBLOCKABLE, ..new };
        if new.ignores(signal) {
            k.discard_signals(k.current_process, bit(signal));
        }
    }
    k.write_optional(old_at, old).map(|()| 0)
}

pub fn sigprocmask(k: &mut Kernel, how: u32, new_at: usize, old_at: usize, set_bytes: usize) -> Result {
    check_size(set_bytes)?;
    let old = k.thread().signals.blocked;
    if let Some(set) = k.read_optional::<Set>(new_at)? {
        k.set_signal_mask(*[old | set, old & !set, set].get(how as usize).ok_or(Errno::EINVAL)?);
    }
    k.write_optional(old_at, old).map(|()| 0)
}

pub fn sigpending(k: &mut Kernel, address: usize, set_bytes: usize) -> Result {
    check_size(set_bytes)?;
    let set = k.pending_signals() & k.thread().signals.blocked;
    k.write(address, set).map(|()| 0)
}

pub fn sigreturn(k: &mut Kernel) -> Result {
    match k.pop_signal_frame() {
        // Linux ignores a stack that it cannot restore.
        Ok(stack) => drop(set_stack(k, stack)),
        Err(_) => k.raise_fault(Info::fault(SIGSEGV, SI_KERNEL, 0)),
    }
    Ok(k.thread().registers.rax)
}

pub fn pause(k: &mut Kernel) -> Result {
    Err(k.block(NEVER, Errno::EINTR))
}

pub fn sigtimedwait(
    k: &mut Kernel,
    set_at: usize,
    info_at: usize,
    timeout_at: usize,
    set_bytes: usize,
) -> Result {
    k.thread().signals.awaited = 0;
    check_size(set_bytes)?;
    let (set, timeout) =
        (k.read::<Set>(set_at)? & !UNBLOCKABLE, k.read_timeout(timeout_at, Unit::Nanoseconds)?);
    if let Some(info) = k.take_signal(set) {
        return k.write_optional(info_at, info.padded()).map(|()| info.signal as usize);
    }
    let deadline = k.deadline_after(timeout);
    ensure(!has_passed(deadline), Errno::EAGAIN)?;
    let error = k.block(deadline, Errno::EINTR);
    if error == Errno::BLOCKED {
        k.thread().signals.awaited = set;
    }
    Err(error)
}

pub fn sigaltstack(k: &mut Kernel, new_at: usize, old_at: usize) -> Result {
    let thread = k.thread();
    let old = thread.signals.stack.seen_from(thread.registers.rsp);
    if let Some(new) = k.read_optional(new_at)? {
        set_stack(k, new)?;
    }
    k.write_optional(old_at, old).map(|()| 0)
}

fn set_stack(k: &mut Kernel, new: AlternateStack) -> Result<()> {
    let thread = k.thread();
    ensure(!thread.signals.stack.contains(thread.registers.rsp), Errno::EPERM)?;
    thread.signals.stack = match new.flags & !SS_AUTODISARM {
        SS_DISABLE => AlternateStack::default(),
        0 | SS_ONSTACK if new.bytes < MINSIGSTKSZ as usize => return Err(Errno::ENOMEM),
        0 | SS_ONSTACK => AlternateStack { padding: 0, ..new },
        _ => return Err(Errno::EINVAL),
    };
    Ok(())
}

/// `pid` is a process, or else 0 for the caller's group, -1 for all others, or a group's negative.
pub fn kill(k: &mut Kernel, pid: i32, signal: u32, info_at: Option<usize>) -> Result {
    if pid == 1 {
        // The kernel stands in for init, which ignores every signal.
        ensure(signal <= MAX_SIGNAL, Errno::EINVAL)?;
        return ensure(k.process().credentials.can(CAP_KILL), Errno::EPERM).map(|()| 0);
    }
    if pid > 0 {
        return send(k, Target::Process(k.find_process(pid)?), signal, SI_USER as i32, info_at);
    }
    let group = if pid == 0 { k.process().settings.group } else { pid.unsigned_abs() };
    let chosen = k.processes.iter().filter(|&(id, process)| {
        if pid == -1 { id != k.current_process } else { process.settings.group == group }
    });
    let mut result = Err(Errno::ESRCH);
    for id in chosen.map(|(id, _)| id).collect::<alloc::vec::Vec<_>>() {
        let sent = send(k, Target::Process(id), signal, SI_USER as i32, info_at);
        result = result.or(sent);
    }
    result
}

pub fn tgkill(k: &mut Kernel, pid: Option<i32>, tid: i32, signal: u32, info_at: Option<usize>) -> Result {
    ensure(tid > 0 && pid.is_none_or(|pid| pid > 0), Errno::EINVAL)?;
    let thread = k.find_thread(tid)?;
    ensure(pid.is_none_or(|pid| k.processes[k.threads[thread].process].pid == pid as u32), Errno::ESRCH)?;
    send(k, Target::Thread(thread), signal, SI_TKILL, info_at)
}

fn send(k: &mut Kernel, target: Target, signal: u32, code: i32, info_at: Option<usize>) -> Result {
    ensure(signal <= MAX_SIGNAL, Errno::EINVAL)?;
    let (own, other) = (&k.processes[k.current_process], &k.processes[k.process_of(target)]);
    let continues_session = signal == SIGCONT && own.settings.session == other.settings.session;
    ensure(own.credentials.may_signal(&other.credentials) || continues_session, Errno::EPERM)?;
    let info = match info_at {
        Some(address) => Info { signal, ..k.read(address)? },
        None => k.own_signal(signal, code),
    };
    if signal == 0 { Ok(0) } else { k.send_signal(target, info).map(|()| 0) }
}

//! The slow path of a system call, for a thread that has a tracer or a seccomp filter.
//!
//! As on Linux, the tracer sees a call first, and the filters then judge the call as the tracer has left it.

use super::{names::name, run_slowly};
use crate::Errno;
use crate::process::ptrace::{StopKind, request};
use crate::process::seccomp::Seccomp;
use crate::process::{Target, WaitStatus};
use crate::sched::cpu;
use crate::signal::Info;
use crate::task::{Task, tracee::Resumption};
use linux_raw_sys::general::*;
use linux_raw_sys::ptrace::*;
use unikiln_hal::sync::AtomicU32;
use unikiln_hal::{Registers, console};

const STRICT_CALLS: [u32; 4] = [__NR_read, __NR_write, __NR_exit, __NR_rt_sigreturn];
const MAX_ERRNO: u32 = 4095;
/// A program must not fill the console through its filters.
const MAX_LOGGED_CALLS: u32 = 32;

static LOGGED_CALLS: AtomicU32 = AtomicU32::new(0);

/// For a call that has just been made.
pub fn enter(task: &mut Task) {
    if !task.thread.attachment().is_some_and(|attachment| task.enter_traced_call(&attachment)) {
        filter(task, None);
    }
}

/// Takes one step towards the program, for a thread that has or had a tracer. Returns false if it has left that step to
/// the path of every other thread: the thread must exit, or its tracer has gone.
#[cold]
pub fn attend_tracee(task: &mut Task) -> bool {
    match task.resume() {
        Resumption::WasNotStopped => {}
        Resumption::StaysStopped => {
            task.suspend();
            cpu::need_attention();
            return true;
        }
        Resumption::GoesOn(kind) => {
            // A tracer skips a call by setting its number to -1.
            if let (StopKind::SyscallEnter | StopKind::Seccomp, Some(number)) = (kind, task.tracee.call) {
                task.replace_call(number);
                filter(task, Some(kind));
            }
            cpu::need_attention();
            return true;
        }
    }
    let Some(attachment) = task.thread.attachment() else {
        cpu::need_attention();
        return !task.forget_tracer();
    };
    if !task.thread.is_alive() {
        return task.stop_before_exit(&attachment);
    }
    if task.thread.take_requests(request::SIGSTOP) {
        // Only a real-time signal can be refused.
        let _ = Target::Thread(task.thread.clone()).send(Info::new(SIGSTOP, SI_USER as i32, [0; 2]));
    }
    if task.stop_for_event() {
        return true;
    }
    task.run_work();
    if task.last_wait().is_some() {
        run_traced(task);
    } else {
        task.stop_or_return(&attachment);
    }
    true
}

/// `after` is the ptrace-stop that the call has just come from.
fn filter(task: &mut Task, after: Option<StopKind>) {
    let number = task.registers.rax as u32;
    let verdict = match task.thread.seccomp() {
        Seccomp::Off => SECCOMP_RET_ALLOW,
        Seccomp::Strict if STRICT_CALLS.contains(&number) => SECCOMP_RET_ALLOW,
        Seccomp::Strict => return kill_thread(task, Info::from_kernel(SIGKILL)),
        filters => {
            let Registers { rip, rdi, rsi, rdx, r10, r8, r9, .. } = task.registers;
            filters.verdict(&zerocopy::transmute!([
                with_architecture(number),
                rip,
                rdi,
                rsi,
                rdx,
                r10,
                r8,
                r9
            ]))
        }
    };
    let data = verdict & SECCOMP_RET_DATA;
    let sigsys = Info {
        errno: data as i32,
        value: with_architecture(number),
        ..Info::fault(SIGSYS, SYS_SECCOMP, task.registers.rip)
    };
    match verdict & SECCOMP_RET_ACTION_FULL {
        SECCOMP_RET_ALLOW => run_first(task),
        SECCOMP_RET_LOG => {
            log(task, "logged");
            run_first(task);
        }
        SECCOMP_RET_TRACE if after == Some(StopKind::Seccomp) => run_first(task),
        SECCOMP_RET_TRACE => task.stop_for_filter(data),
        SECCOMP_RET_ERRNO => task.registers.rax = (data.min(MAX_ERRNO) as usize).wrapping_neg(),
        // No filter has a listener.
        SECCOMP_RET_USER_NOTIF => task.registers.rax = Errno::ENOSYS.0.wrapping_neg(),
        SECCOMP_RET_TRAP => task.raise_fault(sigsys),
        SECCOMP_RET_KILL_THREAD => kill_thread(task, sigsys),
        _ => {
            log(task, "killed its process for");
            task.take_default_action(sigsys);
        }
    }
}

/// Two `int`s, as `struct seccomp_data` and `siginfo_t` have them.
fn with_architecture(number: u32) -> usize {
    (AUDIT_ARCH_X86_64 as usize) << 32 | number as usize
}

/// The last thread takes its process with it.
fn kill_thread(task: &mut Task, info: Info) {
    log(task, "killed its thread for");
    if task.thread.has_living_siblings() {
        task.tracee.killed_by = Some(WaitStatus::Killed(info.signal as u8));
        task.thread.exit(0);
    } else {
        task.take_default_action(info);
    }
}

/// Stands in for Linux's audit log.
fn log(task: &Task, deed: &str) {
    if LOGGED_CALLS.load() < MAX_LOGGED_CALLS {
        LOGGED_CALLS.fetch_add(1);
        let (pid, call) = (task.process.pid, name(task.registers.rax));
        console::log(format_args!("The seccomp filter of process {pid} {deed} a call of {call}."));
    }
}

fn run_first(task: &mut Task) {
    task.keep_interrupted_deadline();
    if task.thread.has_tracing() { run_traced(task) } else { run_slowly(task) }
}

/// A request to stop cuts a wait short, as a signal would.
fn run_traced(task: &mut Task) {
    let (number, thread) = (task.registers.rax, task.thread.clone());
    let deadline = task.last_wait().map(|_| task.deadline_after(None));
    task.tracee.call = Some(number);
    if thread.attachment().is_some_and(|attachment| attachment.requests != 0) {
        thread.while_interrupted(|| run_slowly(task));
    } else {
        run_slowly(task);
    }
    if number as u32 == __NR_rt_sigreturn {
        // The registers are now those of an earlier entry to the kernel.
        task.tracee.call = None;
    } else if task.has_failed_with_eintr() && number as u32 != __NR_connect {
        // Only `connect` would go differently the second time.
        task.restart_unless_handled(number, deadline);
    }
    cpu::need_attention();
}

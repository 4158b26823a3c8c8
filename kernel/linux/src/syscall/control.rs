//! `arch_prctl` and `prctl`.

use crate::sched::cpu;
use crate::signal::MAX_SIGNAL;
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure};
use linux_raw_sys::prctl::*;
use unikiln_hal::USER_END;

const SET_GS: u32 = 0x1001;
const SET_FS: u32 = 0x1002;
const GET_FS: u32 = 0x1003;
const GET_GS: u32 = 0x1004;
const GET_CPUID: u32 = 0x1011;
const SET_CPUID: u32 = 0x1012;

pub fn arch_prctl(task: &mut Task, operation: u32, address: usize) -> Result {
    let segment = usize::from(matches!(operation, SET_GS | GET_GS));
    match operation {
        SET_FS | SET_GS => {
            ensure(address < USER_END, Errno::EPERM)?;
            task.segment_bases[segment] = address;
            cpu::need_attention();
            Ok(0)
        }
        GET_FS | GET_GS => task.write(address, task.segment_bases[segment]).map(|()| 0),
        // `cpuid` always works, as on a processor that cannot make it fault.
        GET_CPUID if PROCESSES => Ok(1),
        SET_CPUID if PROCESSES => Err(Errno::ENODEV),
        _ => Err(Errno::EINVAL),
    }
}

pub fn prctl(task: &mut Task, operation: u32, argument: usize, second: usize) -> Result {
    if PROCESSES {
        check_unused(operation, [argument, second, task.registers.r10, task.registers.r8])?;
    }
    let process = &task.process;
    match operation {
        PR_SET_NAME => {
            let name = task.read_string(argument, 15)?;
            task.thread.set_name(&name);
        }
        PR_GET_NAME => {
            let name = *task.thread.name.lock();
            task.write(argument, name)?;
        }
        PR_GET_DUMPABLE => return Ok(process.credentials().is_dumpable.into()),
        PR_SET_DUMPABLE if argument <= 1 => process.change_credentials(|own| own.is_dumpable = argument == 1),
        PR_GET_NO_NEW_PRIVS => return Ok(process.credentials().has_no_new_privileges.into()),
        PR_SET_NO_NEW_PRIVS if argument == 1 => {
            process.change_credentials(|own| own.has_no_new_privileges = true)
        }
        PR_SET_PDEATHSIG if argument <= MAX_SIGNAL as usize => {
            process.parent_death_signal.store(argument as u32)
        }
        PR_GET_PDEATHSIG => task.write(argument, process.parent_death_signal.load())?,
        PR_SET_CHILD_SUBREAPER => process.is_subreaper.store(argument != 0),
        PR_GET_CHILD_SUBREAPER => task.write(argument, u32::from(process.is_subreaper.load()))?,
        PR_GET_SECCOMP if PROCESSES => return Ok(task.thread.seccomp().mode()),
        PR_GET_SECCOMP => {}
        PR_SET_SECCOMP if PROCESSES => return super::seccomp::set_mode(task, argument, second),
        PR_GET_SECUREBITS if !PROCESSES => {}
        PR_SET_THP_DISABLE => task.memory.lock().shuns_large_pages = argument != 0,
        PR_GET_THP_DISABLE if PROCESSES => return Ok(task.memory.lock().shuns_large_pages.into()),
        PR_SET_TIMERSLACK => {
            _ = task.thread.traits.get().inspect(|own| own.lock().set_timer_slack(argument as u64))
        }
        PR_GET_TIMERSLACK if PROCESSES => return Ok(task.thread.traits().timer_slack as usize),
        PR_GET_TID_ADDRESS if PROCESSES => task.write(argument, task.clear_tid_at)?,
        PR_GET_TSC if PROCESSES => {
            task.write(
                argument,
                if task.thread.has_tsc_faulting() { PR_TSC_SIGSEGV } else { PR_TSC_ENABLE },
            )?;
        }
        PR_SET_TSC if PROCESSES && matches!(argument as u32, PR_TSC_ENABLE | PR_TSC_SIGSEGV) => {
            task.thread.set_tsc_faulting(argument as u32 == PR_TSC_SIGSEGV);
        }
        // Speculation is on, and there is no defence to turn on.
        PR_GET_SPECULATION_CTRL | PR_SET_SPECULATION_CTRL if PROCESSES => {
            ensure(argument <= PR_SPEC_INDIRECT_BRANCH as usize, Errno::ENODEV)?;
            return ensure(operation == PR_GET_SPECULATION_CTRL, Errno::ENXIO)
                .map(|()| PR_SPEC_ENABLE as usize);
        }
        PR_GET_TIMING if PROCESSES => {}
        PR_SET_TIMING if PROCESSES && argument == PR_TIMING_STATISTICAL as usize => {}
        _ if PROCESSES => {
            return process
                .change_credentials(|own| super::capabilities::control(own, operation, argument, second));
        }
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

/// The newer operations insist on 0 for the arguments that they do not use.
fn check_unused(operation: u32, arguments: [usize; 4]) -> Result<()> {
    let used = match operation {
        PR_GET_NO_NEW_PRIVS | PR_GET_THP_DISABLE => 0,
        PR_SET_NO_NEW_PRIVS | PR_SET_THP_DISABLE | PR_GET_SPECULATION_CTRL => 1,
        PR_CAP_AMBIENT | PR_SET_SPECULATION_CTRL => 2,
        _ => 4,
    };
    ensure(arguments[used..].iter().all(|&argument| argument == 0), Errno::EINVAL)
}

/// All ones only asks.
pub fn personality(task: &Task, new: u32) -> u32 {
    let own = &mut task.thread.traits.lock().personality;
    core::mem::replace(own, if new == u32::MAX { *own } else { new })
}

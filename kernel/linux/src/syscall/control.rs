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

pub fn arch_prctl(task: &mut Task, operation: u32, address: usize) -> Result<()> {
    let segment = usize::from(matches!(operation, SET_GS | GET_GS));
    match operation {
        SET_FS | SET_GS => {
            ensure(address < USER_END, Errno::EPERM)?;
            task.segment_bases[segment] = address;
            cpu::need_attention();
            Ok(())
        }
        GET_FS | GET_GS => task.write(address, task.segment_bases[segment]),
        _ => Err(Errno::EINVAL),
    }
}

pub fn prctl(task: &mut Task, operation: u32, argument: usize, second: usize) -> Result {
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
        PR_GET_SECCOMP | PR_GET_SECUREBITS => {}
        PR_SET_THP_DISABLE => task.memory.lock().shuns_large_pages = argument != 0,
        // A timer may always be less late than it is allowed to be.
        PR_SET_TIMERSLACK => {}
        _ if PROCESSES => {
            return process
                .change_credentials(|own| super::capabilities::control(own, operation, argument, second));
        }
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

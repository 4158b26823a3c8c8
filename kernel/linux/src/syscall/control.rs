//! `arch_prctl` and `prctl`.

use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::prctl::*;
use unikiln_hal::USER_END;

const SET_GS: u32 = 0x1001;
const SET_FS: u32 = 0x1002;
const GET_FS: u32 = 0x1003;
const GET_GS: u32 = 0x1004;

pub fn arch_prctl(k: &mut Kernel, operation: u32, address: usize) -> Result {
    let segment = usize::from(matches!(operation, SET_GS | GET_GS));
    match operation {
        SET_FS | SET_GS => {
            ensure(address < USER_END, Errno::EPERM)?;
            k.thread().segment_bases[segment] = address;
            k.needs_attention = true;
        }
        GET_FS | GET_GS => {
            let base = k.thread().segment_bases[segment];
            k.write(address, base)?;
        }
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

pub fn prctl(k: &mut Kernel, operation: u32, argument: usize, second: usize) -> Result {
    match operation {
        PR_SET_NAME => {
            let name = k.read_string(argument, 15)?;
            k.thread().set_name(&name);
        }
        PR_GET_NAME => {
            let name = k.thread().name;
            k.write(argument, name)?;
        }
        PR_GET_DUMPABLE => return Ok(k.process().settings.is_dumpable.into()),
        PR_SET_DUMPABLE if argument <= 1 => k.process().settings.is_dumpable = argument == 1,
        PR_GET_NO_NEW_PRIVS => return Ok(k.process().settings.forgoes_privileges.into()),
        PR_SET_NO_NEW_PRIVS if argument == 1 => k.process().settings.forgoes_privileges = true,
        PR_SET_PDEATHSIG if argument <= crate::signal::MAX_SIGNAL as usize => {
            k.process().orphan_signal = argument as u32
        }
        PR_GET_PDEATHSIG => {
            let signal = k.process().orphan_signal;
            k.write(argument, signal)?;
        }
        PR_SET_CHILD_SUBREAPER => k.process().adopts_orphans = argument != 0,
        PR_GET_CHILD_SUBREAPER => {
            let adopts = u32::from(k.process().adopts_orphans);
            k.write(argument, adopts)?;
        }
        PR_GET_SECCOMP | PR_GET_SECUREBITS => {}
        // There are no huge pages, and a timer may always be less late than it is allowed to be.
        PR_SET_THP_DISABLE | PR_SET_TIMERSLACK => {}
        _ if crate::EXTENDED => return super::capabilities::control(k, operation, argument, second),
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

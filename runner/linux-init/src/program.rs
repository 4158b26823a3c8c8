//! Runs the manifest's program.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use rustix::{
    process::{Pid, Signal, WaitOptions, kill_process_group, wait},
    thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid},
};
use serde_json::json;
use unikiln_abi::{manifest::Manifest, record::Kind};

use crate::{console::Console, listeners, relay::Relay};

#[derive(Clone, Copy)]
pub struct Ending {
    pub code: u8,
    pub signal: u8,
}

impl Ending {
    pub fn was_killed(self) -> bool {
        i32::from(self.signal) == Signal::KILL.as_raw()
    }
}

pub struct Running {
    pub pid: Pid,
    relays: [Relay; 2],
}

pub fn start(manifest: Manifest, console: &'static Console) -> Result<Running> {
    let program = OsStr::from_bytes(manifest.program().context("the manifest names no program")?);
    let workdir = OsStr::from_bytes(manifest.workdir());
    std::env::set_current_dir(workdir).with_context(|| format!("cannot enter {}", workdir.display()))?;

    let (stdout_relay, stdout) = Relay::start(Kind::Stdout, manifest, console)?;
    let (stderr_relay, stderr) = Relay::start(Kind::Stderr, manifest, console)?;
    let mut args = manifest.args().map(OsStr::from_bytes);
    let mut command = Command::new(program);
    command.arg0(args.next().unwrap_or(program)).args(args);
    command.env_clear().envs(manifest.env().filter_map(split_variable));
    command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0);
    if manifest.groups().next().is_some() {
        run_in_groups(&mut command, manifest);
    } else if (manifest.uid(), manifest.gid()) != (0, 0) {
        command.uid(manifest.uid()).gid(manifest.gid());
    }
    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    Ok(Running { pid: Pid::from_child(&child), relays: [stdout_relay, stderr_relay] })
}

/// `Command::uid` would drop the supplementary groups.
#[expect(unsafe_code)]
fn run_in_groups(command: &mut Command, manifest: Manifest) {
    let groups: Vec<Gid> = manifest.groups().map(Gid::from_raw).collect();
    let (uid, gid) = (Uid::from_raw(manifest.uid()), Gid::from_raw(manifest.gid()));
    let change = move || {
        set_thread_groups(&groups)?;
        set_thread_gid(gid)?;
        Ok(set_thread_uid(uid)?)
    };
    // SAFETY: after the fork this only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(change) };
}

impl Running {
    /// Waits for the program, reaping orphans meanwhile. As in a container, the rest end with it.
    pub fn wait(self, console: &Console) -> Result<Ending> {
        let status = loop {
            match wait(WaitOptions::empty())? {
                Some((pid, status)) if pid == self.pid => break status,
                _ => {}
            }
        };
        if has_live_children() {
            listeners::report_new(console);
            console.report(&json!({ "event": "left_running" }));
        }
        // This is `kill(-1)`: every process but init. It fails when there is none.
        let _ = kill_process_group(Pid::INIT, Signal::KILL);
        self.relays.into_iter().for_each(Relay::finish);
        let (code, signal) = (status.exit_status(), status.terminating_signal());
        Ok(Ending { code: code.unwrap_or(0) as u8, signal: signal.unwrap_or(0) as u8 })
    }
}

/// Once the program has ended, each process that is left descends from a child of init.
fn has_live_children() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

fn split_variable(entry: &[u8]) -> Option<(&OsStr, &OsStr)> {
    let equals = entry.iter().position(|&byte| byte == b'=')?;
    Some((OsStr::from_bytes(&entry[..equals]), OsStr::from_bytes(&entry[equals + 1..])))
}

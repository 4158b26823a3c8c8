//! Runs the manifest's program.

use std::{
    ffi::OsStr,
    fs::File,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use rustix::{
    process::{Pid, Signal, WaitOptions, ioctl_tiocsctty, kill_process_group, setsid, wait},
    thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid},
};
use serde_json::json;
use unikiln_abi::{manifest::Manifest, record::Kind};

use crate::{
    agent::{self, Agent},
    command_line::Input,
    console::Console,
    listeners,
    relay::Relay,
};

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
    relays: Vec<Relay>,
    agent: Option<Pid>,
}

pub fn start(manifest: Manifest, agent: Option<Agent>, console: &'static Console) -> Result<Running> {
    let program = OsStr::from_bytes(manifest.program().context("the manifest names no program")?);
    let workdir = OsStr::from_bytes(manifest.workdir());
    std::env::set_current_dir(workdir).with_context(|| format!("cannot enter {}", workdir.display()))?;

    let mut args = manifest.args().map(OsStr::from_bytes);
    let mut command = Command::new(program);
    command.arg0(args.next().unwrap_or(program)).args(args);
    command.env_clear().envs(manifest.env().filter_map(split_variable));
    let input = agent.as_ref().map(|agent| agent.connect_input(manifest)).transpose()?;
    let (feed, stdin) = input.map(|[feed, stdin]| (feed, stdin)).unzip();
    let has_terminal = agent.as_ref().is_some_and(|agent| matches!(agent.input, Input::Terminal { .. }));
    let relays = match (&feed, stdin) {
        (Some(master), Some(slave)) if has_terminal => {
            run_on_terminal(&mut command, slave)?;
            vec![Relay::at_once(master.try_clone()?, Kind::Stdout, console)]
        }
        (_, stdin) => {
            let (stdout_relay, stdout) = Relay::start(Kind::Stdout, manifest, console)?;
            let (stderr_relay, stderr) = Relay::start(Kind::Stderr, manifest, console)?;
            command.stdin(stdin.map_or_else(Stdio::null, Stdio::from));
            command.stdout(stdout).stderr(stderr).process_group(0);
            vec![stdout_relay, stderr_relay]
        }
    };
    if manifest.groups().next().is_some() {
        run_in_groups(&mut command, manifest);
    } else if (manifest.uid(), manifest.gid()) != (0, 0) {
        command.uid(manifest.uid()).gid(manifest.gid());
    }
    let child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let pid = Pid::from_child(&child);
    let agent = agent.zip(feed).map(|(agent, feed)| agent.start(pid, feed, console)).transpose()?;
    Ok(Running { pid, relays, agent })
}

/// The program leads a session, which the terminal controls.
#[expect(unsafe_code)]
fn run_on_terminal(command: &mut Command, slave: File) -> Result<()> {
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
    let lead = || Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?);
    // SAFETY: after the fork this only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(lead) };
    Ok(())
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
        if self.agent.map_or_else(has_live_children, agent::has_siblings) {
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

//! Runs one command for the host, in a session of its own, and passes its output on.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    os::{
        fd::OwnedFd,
        unix::{
            fs::fchown,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Child, Command},
    sync::mpsc::Receiver,
};

use anyhow::{Context, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{ioctl_tiocsctty, setsid},
    pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt},
    termios::tcsetwinsize,
};
use serde_json::Value;

use crate::{
    frame::{self, WINDOW_BYTES, send},
    serve::window,
    user::User,
};

/// The agent itself, as its child sees it. Only that is told whom the image's program runs as, in this variable.
const AGENT: &str = "/proc/self/exe";
pub const PROGRAM_IDS: &str = "UNIKILN_PROGRAM_IDS";

const PIECE_BYTES: usize = 32 << 10;
/// A process in the background may keep the outputs open, so the command's own end is looked for this often.
const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub struct Running {
    child: Child,
    /// Each with the kind of its frames.
    outputs: Vec<(u8, File)>,
}

/// As a shell's: 127 for a command that is not there, and 126 for one that cannot be run.
pub fn failure_status(error: &anyhow::Error) -> u8 {
    126 + u8::from(error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::NotFound))
}

/// Returns the command's input too. The request is a `JobRequest` of runner/channel/job.ts.
#[expect(unsafe_code)]
pub fn start(request: &Value) -> Result<(File, Running)> {
    let mut args = request["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let name = args.next().context("there is no command")?;
    let workdir = request["workdir"].as_str().unwrap_or("/");
    let user = User::of(request)?;
    anyhow::ensure!(std::path::Path::new(workdir).is_dir(), "there is no folder {workdir}");

    let mut command = Command::new(name);
    let variables = request["env"].as_object().into_iter().flatten();
    command.args(args).current_dir(workdir).env_clear();
    command.envs(variables.filter_map(|(name, value)| Some((name, value.as_str()?))));
    if name == AGENT {
        command.env(PROGRAM_IDS, format!("{}:{}", request["uid"], request["gid"]));
    }
    let has_terminal = request["terminal"].is_object();
    let (input, outputs) = if has_terminal {
        on_terminal(&mut command, &request["terminal"], &user)?
    } else {
        on_pipes(&mut command, &user)?
    };
    let enter = move || {
        setsid()?;
        if has_terminal {
            ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        user.assume()
    };
    // SAFETY: after the fork this only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(enter) };
    let child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    Ok((input, Running { child, outputs }))
}

type Ends = (File, Vec<(u8, File)>);

fn on_pipes(command: &mut Command, user: &User) -> Result<Ends> {
    let pipe = || -> io::Result<[File; 2]> {
        let (reader, writer) = io::pipe()?;
        // Linux checks a pipe's owner when `/dev/stdout` is opened. The unikernel's pipes have none.
        let _ = fchown(&reader, Some(user.uid), Some(user.gid));
        Ok([OwnedFd::from(reader).into(), OwnedFd::from(writer).into()])
    };
    let ([stdin, input], [output, stdout], [errors, stderr]) = (pipe()?, pipe()?, pipe()?);
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    Ok((input, vec![(frame::STDOUT, output), (frame::STDERR, errors)]))
}

fn on_terminal(command: &mut Command, size: &Value, user: &User) -> Result<Ends> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = File::from(openpt(flags).context("cannot open a terminal")?);
    unlockpt(&master)?;
    let [rows, columns] = ["rows", "columns"].map(|key| size[key].as_u64().unwrap_or(0) as u32);
    tcsetwinsize(&master, window(rows, columns))?;
    let slave = ioctl_tiocgptpeer(&master, flags)?;
    fchown(&slave, Some(user.uid), Some(user.gid))?;
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave);
    Ok((master.try_clone()?, vec![(frame::STDOUT, master)]))
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Returns the command's status, as a shell gives it, once all that it wrote has been sent.
    pub fn relay(mut self, job: u32, credits: &Receiver<usize>) -> i32 {
        let (mut piece, mut room) = (vec![0; PIECE_BYTES], WINDOW_BYTES);
        while !self.outputs.is_empty() {
            room += credits.try_iter().sum::<usize>();
            if room < PIECE_BYTES {
                let Ok(credit) = credits.recv() else { break };
                room += credit;
                continue;
            }
            let has_ended = !matches!(self.child.try_wait(), Ok(None));
            let Some(index) = self.readable(if has_ended { Timespec::default() } else { LOOK_EVERY }) else {
                if has_ended {
                    break;
                }
                continue;
            };
            // The one that was read goes last, so that neither starves the other.
            let (kind, mut output) = self.outputs.remove(index);
            if let Ok(bytes @ 1..) = output.read(&mut piece) {
                send(kind, job, &piece[..bytes]);
                room -= bytes;
                self.outputs.push((kind, output));
            }
        }
        self.outputs.clear();
        let status = self.child.wait().ok();
        status.and_then(|it| it.code().or(it.signal().map(|signal| 128 + signal))).unwrap_or(1)
    }

    fn readable(&self, timeout: Timespec) -> Option<usize> {
        let mut files: Vec<_> =
            self.outputs.iter().map(|(_, file)| PollFd::new(file, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut files, Some(&timeout))).ok()?;
        files.iter().position(|file| !file.revents().is_empty())
    }
}

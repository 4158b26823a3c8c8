//! Starts the agent of `unikiln run` beside the program, as the unikernel does. A measured boot has none.

use std::{
    fs::{self, File},
    io,
    mem::ManuallyDrop,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::{fs::fchown, process::CommandExt},
    },
    process::Command,
};

use anyhow::{Context, Result};
use rustix::{
    io::{dup2, fcntl_dupfd_cloexec},
    process::{Pid, setsid},
    pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt},
    termios::{Winsize, tcsetwinsize},
};
use unikiln_abi::{manifest::Manifest, record::Kind};

use crate::{command_line::Input, console::Console, relay::Relay};

const PATH: &str = "/agent";
/// The agent's descriptor for the program's input.
const PROGRAM_INPUT_FD: i32 = 3;

pub struct Agent {
    executable: File,
    pub input: Input,
}

impl Agent {
    /// Call this while the initramfs is still the root.
    pub fn find(input: Input) -> Option<Self> {
        Some(Self { executable: File::open(PATH).ok()?, input })
    }

    /// The two ends of the program's input: the agent's, and the program's. With a terminal, its master and its slave.
    pub fn connect_input(&self, owner: Manifest) -> Result<[File; 2]> {
        let ends: [OwnedFd; 2] = match self.input {
            Input::None => {
                return Ok([File::options().write(true).open("/dev/null")?, File::open("/dev/null")?]);
            }
            Input::Pipe => io::pipe().map(|(reader, writer)| [writer.into(), reader.into()])?,
            Input::Terminal { rows, columns } => {
                let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
                let master = openpt(flags).context("cannot open a terminal")?;
                unlockpt(&master)?;
                tcsetwinsize(&master, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?;
                let slave = ioctl_tiocgptpeer(&master, flags)?;
                [master, slave]
            }
        };
        // Opening `/dev/stdin` checks its owner.
        fchown(&ends[1], Some(owner.uid()), Some(owner.gid()))?;
        Ok(ends.map(File::from))
    }

    /// It reads the console's port itself. What it writes is wrapped in records.
    #[expect(unsafe_code)]
    pub fn start(self, program: Pid, input: File, console: &'static Console) -> Result<Pid> {
        let (output, stdout) = io::pipe()?;
        Relay::at_once(output, Kind::Channel, console);
        // The child overwrites that descriptor. So it must be open, and must be neither of these two.
        let _placeholder = File::open("/")?;
        let above = |file| fcntl_dupfd_cloexec(file, PROGRAM_INPUT_FD + 1);
        let (executable, input) = (above(&self.executable)?, above(&input)?);
        let mut command = Command::new(format!("/proc/self/fd/{}", executable.as_raw_fd()));
        command.arg0("unikiln-agent").args(["serve", &program.as_raw_nonzero().to_string()]);
        command.env_clear().current_dir("/").stdin(console.port()?).stdout(stdout);
        let enter = move || {
            setsid()?;
            // SAFETY: the descriptor is open, the child has no other use for it, and this never closes it.
            let mut place = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(PROGRAM_INPUT_FD) });
            Ok(dup2(&input, &mut place)?)
        };
        // SAFETY: after the fork this only makes system calls. It neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
        Ok(Pid::from_child(&command.spawn().context("cannot start the agent")?))
    }
}

/// Whether init has a living child other than the agent. The agent's own commands are its children, and do not count.
pub fn has_siblings(agent: Pid) -> bool {
    let is_sibling = |name: &str| {
        let stat = fs::read_to_string(format!("/proc/{name}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        Some(
            name.parse::<i32>().ok()? != agent.as_raw_nonzero().get()
                && fields.next()? != "Z"
                && fields.next()? == "1",
        )
    };
    let mut entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().and_then(is_sibling) == Some(true))
}

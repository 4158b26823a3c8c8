//! Starts the agent of `unikiln run` beside the program, as docs/image-format.md describes.
//!
//! It is no child of the program, and has a session of its own. So the program's waits and signals never meet it.

use crate::file::{OpenFile, channel::Channel, device::Device, pipe::Pipe};
use crate::ids::{Fd, Pid};
use crate::memory::{AddressSpace, loader::Program};
use crate::process::control::{self, Parentage};
use crate::process::{Process, Thread, credentials::Credentials};
use crate::task::Task;
use crate::{Result, mounts, terminal};
use alloc::{boxed::Box, format, vec::Vec};
use linux_raw_sys::general::{O_RDONLY, O_RDWR, O_WRONLY};
use unikiln_abi::command_line::CommandLine;
use unikiln_fs::User;
use unikiln_hal::{USER_END, sync::Shared};

const NAME: &str = "unikiln-agent";
/// The agent's descriptor for the program's input.
const PROGRAM_INPUT: Fd = Fd(3);

/// `program` has been loaded, and has not run yet. Returns the agent's task, which is ready to start.
#[cold]
pub fn prepare(program: &Task, executable: &[u8], command_line: CommandLine) -> Result<Box<Task>> {
    let (pid, memory) = (Thread::next_id()?, AddressSpace::new(USER_END)?);
    let process = program.process.fork(pid, memory.clone())?;
    process.is_from_agent.store(true);
    process.change_credentials(|own| *own = Credentials::new(0, 0, Vec::new()));
    process.change_folders(|own| own.workdir = own.root.clone());
    let thread = Thread::new(pid, process.clone(), None)?;
    control::lock().add_child(&program.thread, &thread, Parentage::CallersParent)?;
    control::lock().start_session(&process)?;

    let channel = OpenFile::new(Box::new(Channel), O_RDWR, None);
    give(&process, &[Fd(0), Fd(1)], &channel)?;
    give(&process, &[PROGRAM_INPUT], &connect_input(&program.process, command_line)?)?;

    let file = mounts::root().anonymous(User::ROOT, 0o700)?;
    file.label(NAME.into());
    file.write(0, executable)?;
    let args = format!("{NAME}\0serve\0{}\0", Pid::FIRST).into();
    let mut task = Task::new(thread, memory);
    let image = task.load_program(file, Program { path: NAME.into(), args, env: Vec::new() })?;
    task.enter_program(image);
    Ok(task)
}

fn give(process: &Process, numbers: &[Fd], file: &Shared<OpenFile>) -> Result<()> {
    numbers.iter().try_for_each(|&fd| process.descriptors.replace(fd, file.clone(), 0).map(drop))
}

/// Gives the program the input that the host has asked for, and returns the other end.
fn connect_input(program: &Process, command_line: CommandLine) -> Result<Shared<OpenFile>> {
    match command_line.settings(b"unikiln.input=").last() {
        Some(b"pipe") => {
            let pipe = Pipe::new();
            give(program, &[Fd(0)], &pipe.open(O_RDONLY, None))?;
            Ok(pipe.open(O_WRONLY, None))
        }
        Some(b"terminal") => {
            mounts::add_special_files();
            control::lock().make_leader(program);
            let size = |name| command_line.number(name).unwrap_or(0) as u16;
            let [master, slave] =
                terminal::open_console(program, size(b"unikiln.rows"), size(b"unikiln.columns"))?;
            give(program, &[Fd(0), Fd(1), Fd(2)], &slave)?;
            Ok(master)
        }
        _ => Ok(OpenFile::new(Box::new(Device::Null), O_WRONLY, None)),
    }
}

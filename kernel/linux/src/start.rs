//! From what the boot loader handed over to the program's first instruction.

use crate::file::device::Device;
use crate::memory::{AddressSpace, loader::Program};
use crate::path::Path;
use crate::process::{Process, Thread, crash, credentials::Credentials, power_button};
use crate::sched::{cpu, parking};
use crate::task::Task;
use crate::{
    DIAGNOSTICS, Errno, PROCESSES, Result, agent, budget, ids::Pid, mounts, network, profile, report, run,
    volumes,
};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::{O_RDONLY, O_WRONLY};
use unikiln_abi::command_line::{CommandLine, unquoted};
use unikiln_abi::{manifest::Manifest, record::Kind};
use unikiln_fs::{At, Follow, Location};
use unikiln_hal::{self as hal, Boot, USER_END, console};

pub fn start(boot: Boot) -> ! {
    let fail = |reason: &str| -> ! {
        volumes::stop();
        hal::start_failed(format_args!("{}", report::Unpadded(reason)))
    };
    let Some(manifest) = Manifest::parse(boot.manifest) else {
        fail("The image has no manifest that this kernel can read. Build it with unikiln build.")
    };
    let command_line = CommandLine::new(boot.command_line);
    let credentials = Credentials::new(manifest.uid(), manifest.gid(), manifest.groups().collect());
    let (root, mut task) = match first_task(boot.root, credentials) {
        Ok(started) => started,
        Err(Errno::ENOMEM) => hal::out_of_memory(),
        Err(_) => fail("The image's root filesystem is damaged. Build it again."),
    };
    if PROCESSES {
        power_button::set_signal(manifest.stop_signal());
    }
    if DIAGNOSTICS {
        report::start(manifest);
        profile::start(manifest, command_line, boot.root);
        *task.is_observed = run::observes_all_calls();
        if command_line.number(b"unikiln.core") == Some(1) {
            crash::send_whole_dumps_to_host();
        }
    }
    network::start(command_line, manifest.firewall(), &root);
    volumes::start(&root, command_line);
    match At::as_kernel(&root, manifest.workdir()).lookup(Follow::Yes) {
        Ok(folder) if folder.is_folder() => task.process.change_folders(|own| own.workdir = folder),
        _ => fail("The working folder is not in the image. Add it, or name another."),
    }
    console::send(Kind::Started, &hal::time::now().to_le_bytes());
    let mut program = program(manifest, command_line);
    if PROCESSES && !program.path.contains(&b'/') {
        search_path(&task, &mut program);
    }
    let file = Path::new(&task.thread, program.path.clone()).open_program(0);
    match file.and_then(|file| task.load_program(file, program)) {
        Ok(image) => task.enter_program(image),
        Err(Errno::ENOMEM) => hal::out_of_memory(),
        Err(Errno::ENOENT) => fail("The program, or the interpreter that it names, is not in the image."),
        Err(Errno::EACCES) => fail("The program is not executable by the image's user."),
        Err(Errno::E2BIG) => fail("The arguments and environment are too long."),
        Err(_) if PROCESSES => fail("The program is neither an x86-64 Linux executable nor a script."),
        Err(_) => fail("The program is not a static x86-64 Linux executable, as the minimal kernel needs."),
    }
    if PROCESSES && let Some(executable) = hal::channel::agent() {
        let agent = agent::prepare(&task, executable, command_line);
        task.start();
        agent.unwrap_or_else(|_| fail("The agent cannot be started. Give the guest more memory.")).start();
    } else {
        task.start();
    }
    parking::start();
    hal::smp::start_cpus(run::run)
}

/// The root, and the one thread of one process, which has the standard streams and an empty address space.
pub fn first_task(image: &'static [u8], credentials: Credentials) -> Result<(Location, Box<Task>)> {
    budget::start();
    let (root, memory) = (mounts::start(image)?, AddressSpace::new(USER_END)?);
    let thread =
        Thread::new(Pid::FIRST, Process::start_first(credentials, root.clone(), memory.clone()), None)?;
    thread.register(None)?;
    cpu::set_current_tid(Pid::FIRST);
    let task = Task::new(thread, memory);
    for (device, flags) in [(Device::Stdin, O_RDONLY), (Device::Stdout, O_WRONLY), (Device::Stderr, O_WRONLY)]
    {
        task.open_object(Box::new(device), flags)?;
    }
    Ok((root, task))
}

/// For a command that `unikiln run` was given by its name alone.
#[cold]
fn search_path(task: &Task, program: &mut Program) {
    let variable = program.env.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(b"PATH="));
    let folders = variable.unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':');
    let found = folders
        .map(|folder| Path::new(&task.thread, [folder, b"/", &program.path].concat()))
        .find(|path| path.at().lookup(Follow::Yes).is_ok_and(|it| it.open_program(path.user()).is_ok()));
    if let Some(found) = found {
        program.path = found.text;
    }
}

/// The manifest's program, with the command line's overrides.
fn program(manifest: Manifest<'static>, command_line: CommandLine) -> Program {
    let mut program = Program { path: manifest.program().unwrap_or_default().into(), ..Program::default() };
    let add = |strings: &mut Vec<u8>, text: &[u8]| {
        strings.extend_from_slice(text);
        strings.push(0);
    };
    let words = command_line.arguments();
    manifest
        .args()
        .take(if words.is_some() { 1 } else { usize::MAX })
        .for_each(|arg| add(&mut program.args, arg));
    words.into_iter().flatten().for_each(|word| add(&mut program.args, &unquoted(word).collect::<Vec<_>>()));
    manifest.env().for_each(|variable| add(&mut program.env, variable));
    for setting in command_line.settings(b"env.") {
        let variable: Vec<u8> = unquoted(setting).collect();
        if let Some(equals) = variable.iter().position(|&byte| byte == b'=') {
            let old = core::mem::take(&mut program.env);
            let kept =
                old.split_inclusive(|&byte| byte == 0).filter(|old| !old.starts_with(&variable[..=equals]));
            kept.for_each(|kept| program.env.extend_from_slice(kept));
            add(&mut program.env, &variable);
        }
    }
    program
}

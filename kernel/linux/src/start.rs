//! From what the boot loader handed over to the program's first instruction.

use crate::file::{Object, device::Device, path};
use crate::memory::{loader::Program, space::AddressSpace};
use crate::network::Network;
use crate::report::Reports;
use crate::task::{FIRST_PID, FIRST_PROCESS, Process, Settings, Thread, credentials::Credentials};
use crate::{Errno, Kernel, Result};
use alloc::{boxed::Box, vec::Vec};
use chacha20::{ChaCha20Rng, rand_core::SeedableRng};
use linux_raw_sys::general::{O_DIRECTORY, O_PATH, O_RDONLY, O_WRONLY, SIGTERM};
use slab::Slab;
use unikiln_abi::command_line::{CommandLine, unquoted};
use unikiln_abi::{manifest::Manifest, name_service::HOST_NAME, record::Kind};
use unikiln_hal::{self as hal, Boot, console};

pub fn start(boot: Boot) -> ! {
    let fail = |reason: &str| -> ! { hal::start_failed(format_args!("{reason}")) };
    let Some(manifest) = Manifest::parse(boot.manifest) else {
        fail("The image has no manifest that this kernel can read. Build it with unikiln build.")
    };
    let command_line = CommandLine::new(boot.command_line);
    let kernel = match Kernel::new(boot.root, Credentials::new(manifest.uid(), manifest.gid())) {
        Ok(kernel) => kernel,
        Err(Errno::ENOMEM) => hal::out_of_memory(),
        Err(_) => fail("The image's root filesystem is damaged. Build it again."),
    };
    kernel.set_groups(manifest.groups().collect());
    if crate::EXTENDED {
        kernel.stop_signal = manifest.stop_signal();
        kernel.reports = Reports::new(manifest, command_line);
        kernel.reports.profile.root_address = boot.root.as_ptr() as usize;
    }
    kernel.start_network(command_line, manifest.firewall());
    if kernel.enter_workdir(manifest.workdir()).is_err() {
        fail("The working folder is not in the image. Add it, or name another.")
    }
    console::send(Kind::Started, &hal::time::now().to_le_bytes());
    let program = program(manifest, command_line);
    let path = kernel.own_path(program.path.clone());
    match kernel.execute(path, 0, program) {
        Ok(()) => crate::run::run(kernel),
        Err(Errno::ENOMEM) => hal::out_of_memory(),
        Err(Errno::ENOENT) => fail("The program, or the interpreter that it names, is not in the image."),
        Err(Errno::EACCES) => fail("The program is not executable by the image's user."),
        Err(Errno::E2BIG) => fail("The arguments and environment are too long."),
        Err(_) if crate::EXTENDED => fail("The program is neither an x86-64 Linux executable nor a script."),
        Err(_) => fail("The program is not a static x86-64 Linux executable, as the minimal kernel needs."),
    }
}

/// The manifest's program, with the command line's overrides.
fn program(manifest: Manifest<'static>, command_line: CommandLine) -> Program {
    let mut args: Vec<Vec<u8>> = manifest.args().map(Vec::from).collect();
    if let Some(words) = command_line.arguments() {
        args.truncate(1);
        args.extend(words.map(|word| unquoted(word).collect()));
    }
    let mut env: Vec<Vec<u8>> = manifest.env().map(Vec::from).collect();
    for setting in command_line.settings(b"env.") {
        let variable: Vec<u8> = unquoted(setting).collect();
        if let Some(equals) = variable.iter().position(|&byte| byte == b'=') {
            env.retain(|old| !old.starts_with(&variable[..=equals]));
            env.push(variable);
        }
    }
    Program { path: manifest.program().unwrap_or_default().into(), args, env }
}

impl Kernel {
    /// One process, with one thread, the standard streams and an empty address space. It lasts as long as the machine.
    pub fn new(root: &'static [u8], credentials: Credentials) -> Result<&'static mut Self> {
        let mut fs = path::mount(root)?;
        fs.hold(fs.root())?;
        let process = Process::new(FIRST_PID, fs.root(), credentials, Settings::default());
        let mut host_name = [0; 65];
        host_name[..HOST_NAME.len()].copy_from_slice(HOST_NAME.as_bytes());
        let kernel = Box::leak(Box::new(Self {
            current: 0,
            current_process: 0,
            current_space: 0,
            spaces: Slab::new(),
            sleepers: Vec::new(),
            unreleased: Vec::new(),
            record_locks: Vec::new(),
            ipc: Default::default(),
            #[cfg(feature = "network")]
            bound_sockets: Vec::new(),
            group_lists: Vec::new(),
            needs_attention: true,
            threads: Slab::new(),
            processes: Slab::new(),
            last_tid: FIRST_PID,
            scheduler: Default::default(),
            futexes: Default::default(),
            alarms: Default::default(),
            timers: Slab::new(),
            files: Slab::new(),
            pipes: Slab::new(),
            terminals: Slab::new(),
            watches: Default::default(),
            interests: Slab::new(),
            fs,
            has_special_files: false,
            network: Network::default(),
            random: ChaCha20Rng::from_seed(hal::entropy()),
            host_name,
            stop_signal: SIGTERM,
            reports: Default::default(),
        }));
        kernel.processes.insert(Box::new(process));
        let space = kernel.spaces.insert(AddressSpace::new()?);
        let thread = kernel.threads.insert(Box::new(Thread::new(FIRST_PID, FIRST_PROCESS, space)));
        kernel.take_processor(thread, hal::time::now());
        kernel.process().threads.push(thread);
        for (device, flags) in
            [(Device::Stdin, O_RDONLY), (Device::Stdout, O_WRONLY), (Device::Stderr, O_WRONLY)]
        {
            kernel.open_object(Object::Device(device), flags)?;
        }
        Ok(kernel)
    }

    fn enter_workdir(&mut self, path: &[u8]) -> Result<()> {
        let at = self.as_kernel(path);
        let folder = self.fs.open(at, O_PATH | O_DIRECTORY, 0)?;
        let old = core::mem::replace(&mut self.process().workdir, folder);
        self.fs.release(old);
        Ok(())
    }
}

//! Replacing a process's program. Nothing changes until the new one has been loaded whole, beside the old,
//! and the process's other threads have gone.

use super::Task;
use crate::memory::loader::{self, Loaded, Placement, Program};
use crate::path::Path;
use crate::process::{Traits, control, credentials::Credentials, timer::FIRST_POSIX};
use crate::{Errno, PROCESSES, Result, errno::ensure, gated::Gated, ids::Fd};
use alloc::vec::Vec;
use linux_raw_sys::auxvec::*;
use linux_raw_sys::general::{MS_NOSUID, RLIMIT_STACK, S_ISGID, S_ISUID};
use unikiln_fs::{File, Stat};
use unikiln_hal::Registers;

const MAX_SCRIPT_DEPTH: usize = 5;
const MAX_FIRST_LINE_BYTES: usize = 256;

/// A program that has been loaded, and can no longer fail to start.
pub struct Image {
    loaded: Loaded,
    credentials: Credentials,
    path: Vec<u8>,
}

impl Task {
    /// `file` is what `program.path` names.
    pub fn load_program(&self, mut file: File, mut program: Program) -> Result<Image> {
        let open = |text| Path::new(&self.thread, text).open_program(0);
        let mut name = None;
        for depth in 0.. {
            let Some(words) = PROCESSES.then(|| read_first_line(&file)).transpose()?.flatten() else { break };
            ensure(depth < MAX_SCRIPT_DEPTH, Errno::ELOOP)?;
            file = open(words[0].clone())?;
            // The interpreter's words and the script's name take the place of the first argument.
            let script = name.replace(words[0].clone()).unwrap_or_else(|| program.path.clone());
            let first = program.args.iter().position(|&byte| byte == 0).unwrap_or(0);
            let start = [words.join(&0), script].join(&0);
            program.args.try_reserve(start.len())?;
            program.args.splice(..first, start);
        }
        let limit = loader::argument_limit(self.process.limits.soft(RLIMIT_STACK));
        ensure(program.args.len() + program.env.len() + program.path.len() <= limit, Errno::E2BIG)?;

        let mut credentials = (*self.process.credentials()).clone();
        // A tracer would gain whatever the program does.
        let is_exposed = PROCESSES && self.thread.attachment().is_some_and(|it| !it.is_privileged);
        let ignored_bits =
            if file.mount().flags() & MS_NOSUID == 0 && !is_exposed { 0 } else { S_ISUID | S_ISGID };
        let stat = file.stat();
        credentials.enter_program(&Stat { mode: stat.mode & !ignored_bits, ..stat });
        let [[uid, euid, _], [gid, egid, _]] = credentials.ids;
        let facts = [
            (AT_MINSIGSTKSZ, self.signal_frame_bytes()),
            (AT_UID, uid as usize),
            (AT_EUID, euid as usize),
            (AT_GID, gid as usize),
            (AT_EGID, egid as usize),
            (AT_SECURE, usize::from(uid != euid || gid != egid)),
        ];
        let link =
            (PROCESSES && stat.links > 1).then(|| file.path(&self.process.folders().root).ok()).flatten();
        let is_fixed = self.thread.has_personality(Traits::ADDR_NO_RANDOMIZE) && uid == euid && gid == egid;
        let placement = if is_fixed { Placement::Fixed } else { Placement::Random };
        let loaded = loader::load(file, &program, &facts, placement, &open)?;
        if let Some(link) = link {
            loaded.memory.lock().layout.program_path = Some(link.text);
        }
        Ok(Image { loaded, credentials, path: program.path })
    }

    /// For a thread that is alone in its process.
    pub fn enter_program(&mut self, Image { loaded, credentials, path }: Image) {
        {
            // A tracer that attaches must not see the new memory with the old credentials.
            let _control = Gated::new(control::lock);
            self.process.replace_memory(Some(loaded.memory.clone()));
            self.process.change_credentials(|own| *own = credentials);
        }
        loaded.memory.activate();
        self.memory = loaded.memory;
        self.registers = Registers::default();
        (self.registers.rip, self.registers.rsp) = (loaded.entry, loaded.stack_pointer);
        self.thread.set_name(path.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
        if PROCESSES {
            self.forget_old_program();
        }
    }

    fn forget_old_program(&mut self) {
        (*self.vectors(), self.segment_bases) = (Default::default(), [0; 2]);
        (self.clear_tid_at, self.signals.stack) = (0, Default::default());
        self.thread.robust_list.store(0);
        (self.rseq, self.work) = Default::default();
        (*self.keyring, self.process.keyrings.lock().process) = (None, None);
        let former_tid = self.thread.tid();
        if former_tid != self.process.pid {
            let mut control = control::lock();
            self.thread.become_leader();
            control.forget_old_leader(&self.thread);
        }
        self.process.forget_handlers();
        self.process.timers.delete_from(FIRST_POSIX);
        let descriptors = &self.process.descriptors;
        let closing =
            (0..descriptors.end() as i32).map(Fd).filter(|&fd| descriptors.closes_on_exec(fd) == Ok(true));
        closing.for_each(|fd| _ = self.close(fd));
        control::lock().note_exec(&self.process);
        self.process.release_vfork_parent();
        self.report_exec(former_tid);
    }
}

/// The interpreter that a script names, and its one argument if it has any. `None` for what is not a script.
fn read_first_line(file: &File) -> Result<Option<Vec<Vec<u8>>>> {
    let mut start = [0; MAX_FIRST_LINE_BYTES];
    file.read(0, &mut start)?;
    let Some(rest) = start.strip_prefix(b"#!") else { return Ok(None) };
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let trim = |text: &[u8]| {
        let text = &text[text.iter().take_while(|byte| is_blank(byte)).count()..];
        text[..text.len() - text.iter().rev().take_while(|byte| is_blank(byte)).count()].to_vec()
    };
    let line = trim(rest.split(|byte| matches!(byte, b'\n' | 0)).next().unwrap_or_default());
    ensure(!line.is_empty(), Errno::ENOEXEC)?;
    Ok(Some(line.splitn(2, is_blank).map(trim).collect()))
}

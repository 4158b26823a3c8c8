//! Replacing a process's program. Nothing changes until the new one has been loaded whole, beside the old.

use crate::file::path::Path;
use crate::memory::{loader::Program, space::AddressSpace};
use crate::{EXTENDED, Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::{S_IFREG, S_ISGID, S_ISUID, S_IXGRP, X_OK};
use unikiln_fs::Inode;
use unikiln_hal::Registers;

const MAX_SCRIPT_DEPTH: usize = 5;
const MAX_FIRST_LINE_BYTES: usize = 256;

impl Kernel {
    /// `flags` are those of `execveat`.
    pub fn execute(&mut self, mut path: Path, flags: u32, mut program: Program) -> Result<()> {
        let (mut inode, mut name) = (self.find_executable(&path, flags)?, program.path.clone());
        for depth in 0.. {
            let Some(words) = self.read_first_line(inode)? else { break };
            ensure(depth < MAX_SCRIPT_DEPTH, Errno::ELOOP)?;
            path = self.own_path(words[0].clone());
            inode = self.find_executable(&path, 0)?;
            let script = core::mem::replace(&mut name, words[0].clone());
            program.args =
                words.into_iter().chain([script]).chain(program.args.into_iter().skip(1)).collect();
        }

        let (old_space, old_credentials) = (self.current_space, self.process().credentials);
        self.current_space = self.spaces.insert(AddressSpace::new()?);
        self.memory().activate();
        self.assume_owner(inode);
        let registers = self.load(inode, &path, &program).inspect_err(|_| {
            let new_space = core::mem::replace(&mut self.current_space, old_space);
            self.memory().activate();
            self.release_space(new_space);
            self.process().credentials = old_credentials;
        })?;
        self.thread().space = self.current_space;
        self.release_space(old_space);
        self.reset_thread(registers, program.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default());
        if EXTENDED {
            self.reset_process();
        }
        Ok(())
    }

    pub fn find_executable(&mut self, path: &Path, flags: u32) -> Result<Inode> {
        let inode = self.resolve(path, flags)?;
        ensure(self.stat(inode)?.kind() == S_IFREG, Errno::EACCES)?;
        self.access(path.user, inode, X_OK).map(|()| inode)
    }

    /// The interpreter that a script names, and its one argument if it has any.
    fn read_first_line(&self, inode: Inode) -> Result<Option<Vec<Vec<u8>>>> {
        let mut start = [0; MAX_FIRST_LINE_BYTES];
        self.fs.read(inode, 0, &mut start)?;
        let Some(rest) = start.strip_prefix(b"#!").filter(|_| EXTENDED) else { return Ok(None) };
        let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
        let trim = |text: &[u8]| {
            let text = &text[text.iter().take_while(|byte| is_blank(byte)).count()..];
            text[..text.len() - text.iter().rev().take_while(|byte| is_blank(byte)).count()].to_vec()
        };
        let line = trim(rest.split(|byte| matches!(byte, b'\n' | 0)).next().unwrap_or_default());
        ensure(!line.is_empty(), Errno::ENOEXEC)?;
        Ok(Some(line.splitn(2, is_blank).map(trim).collect()))
    }

    /// Acts on the set-user-id and set-group-id bits.
    fn assume_owner(&mut self, inode: Inode) {
        let (stat, process) = (self.fs.stat(inode), &mut self.processes[self.current_process]);
        let Ok(stat) = stat else { return };
        for (ids, (bits, owner)) in
            process.credentials.ids.iter_mut().zip([(S_ISUID, stat.uid), (S_ISGID | S_IXGRP, stat.gid)])
        {
            if stat.mode & bits == bits && !process.settings.forgoes_privileges {
                ids[1] = owner;
            }
            ids[2] = ids[1];
        }
        process.credentials.renew_capabilities();
    }

    fn reset_thread(&mut self, registers: Registers, name: &[u8]) {
        self.unload_vectors();
        let thread = self.thread();
        (thread.registers, thread.vectors, thread.segment_bases) = (registers, Default::default(), [0; 2]);
        (thread.clear_tid_at, thread.robust_list, thread.signals.stack) = (0, 0, Default::default());
        thread.set_name(name);
    }

    fn reset_process(&mut self) {
        for other in self.process().threads.clone() {
            if other != self.current {
                self.doom(other);
            }
        }
        self.thread().tid = self.process().pid;
        let process = self.process();
        process.signals.forget_handlers();
        (process.has_executed, process.settings.is_dumpable) = (true, true);
        let closing: Vec<usize> = process
            .descriptors
            .iter()
            .filter(|(_, entry)| entry.closes_on_exec)
            .map(|(number, _)| number)
            .collect();
        core::mem::take(&mut process.posix_timers).into_iter().for_each(|timer| self.delete_timer(timer));
        closing.into_iter().for_each(|number| _ = self.close(number as i32));
        self.release_lender(self.current_process);
    }
}

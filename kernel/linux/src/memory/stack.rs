//! The stack that a program starts on: argument count, arguments, environment, auxiliary vector, and then the strings.

use super::{loader::Program, page_start, regions::Region};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::auxvec::*;
use linux_raw_sys::general::RLIMIT_STACK;
use unikiln_hal::{PAGE_BYTES, Protection};
use zerocopy::IntoBytes;

const FIRST_STACK_BYTES: usize = 128 << 10;

impl Kernel {
    /// The most that arguments and environment may take together.
    pub fn argument_limit(&mut self) -> usize {
        (self.process().limit(RLIMIT_STACK) / 4).clamp(128 << 10, 6 << 20)
    }

    /// Returns the stack pointer.
    pub(super) fn build_stack(
        &mut self,
        program: &Program,
        facts: &[(u32, usize)],
        protection: Protection,
    ) -> Result {
        let mut strings = Vec::from(self.random_bytes::<16>());
        let mut add = |text: &[u8]| {
            let offset = strings.len();
            strings.extend_from_slice(text);
            strings.push(0);
            offset
        };
        let platform = add(b"x86_64");
        let offsets: Vec<usize> = program.args.iter().chain(&program.env).map(|text| add(text)).collect();
        let path = add(&program.path);
        ensure(strings.len() + 8 * offsets.len() <= self.argument_limit(), Errno::E2BIG)?;

        let top = self.memory().stack.end;
        let strings_at = top - 8 - strings.len();
        let mut words = Vec::from([program.args.len()]);
        let (args, env) = offsets.split_at(program.args.len());
        for list in [args, env] {
            words.extend(list.iter().map(|offset| strings_at + offset));
            words.push(0);
        }
        let [[uid, euid, _], [gid, egid, _]] =
            self.process().credentials.ids.map(|ids| ids.map(|id| id as usize));
        let more = [
            (AT_HWCAP, unikiln_hal::capabilities() as usize),
            (AT_PAGESZ, PAGE_BYTES),
            (AT_CLKTCK, 100),
            (AT_MINSIGSTKSZ, self.signal_frame_bytes()),
            (AT_UID, uid),
            (AT_EUID, euid),
            (AT_GID, gid),
            (AT_EGID, egid),
            (AT_SECURE, usize::from(uid != euid || gid != egid)),
            (AT_RANDOM, strings_at),
            (AT_PLATFORM, strings_at + platform),
            (AT_EXECFN, strings_at + path),
            (AT_NULL, 0),
        ];
        for &(key, value) in facts.iter().chain(&more) {
            words.extend_from_slice(&[key as usize, value]);
        }

        let pointer = (strings_at - words.as_bytes().len()) & !15;
        let memory = &mut self.spaces[self.current_space];
        let [args_at, env_at, path_at] =
            [args.first(), env.first(), None].map(|offset| strings_at + offset.unwrap_or(&path));
        let auxiliary_at = pointer + 8 * (offsets.len() + 3);
        (memory.description.args, memory.description.env) = (args_at..env_at, env_at..path_at);
        memory.description.auxiliary = auxiliary_at..pointer + words.as_bytes().len();
        memory.stack.start = page_start(pointer) - FIRST_STACK_BYTES;
        memory.map(&mut self.fs, Region::anonymous(memory.stack.clone(), protection))?;
        self.write_bytes(strings_at, &strings)?;
        self.write_bytes(pointer, words.as_bytes())?;
        Ok(pointer)
    }
}

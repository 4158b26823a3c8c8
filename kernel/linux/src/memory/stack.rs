//! The stack that a program starts on: argument count, arguments, environment, auxiliary vector, and then the strings.

use super::{AddressSpace, page_start, regions::Region};
use crate::Result;
use alloc::vec::Vec;
use linux_raw_sys::auxvec::*;
use unikiln_hal::{PAGE_BYTES, Protection};
use zerocopy::IntoBytes;

const FIRST_STACK_BYTES: usize = 128 << 10;
const PLATFORM: &[u8] = b"x86_64\0";

/// What `execve` is given. The arguments and the environment are C strings, one after another.
#[derive(Default)]
pub struct Program {
    /// As the caller named it.
    pub path: Vec<u8>,
    pub args: Vec<u8>,
    pub env: Vec<u8>,
}

/// The most that arguments and environment may take together, with their pointers, under this `RLIMIT_STACK`.
pub fn argument_limit(stack_limit: usize) -> usize {
    (stack_limit / 4).clamp(128 << 10, 6 << 20)
}

/// `facts` go in the auxiliary vector, and `noise` is for `AT_RANDOM`. Returns the stack pointer.
pub(super) fn build(
    memory: &AddressSpace,
    program: &Program,
    facts: [&[(u32, usize)]; 2],
    noise: &[u8],
    protection: Protection,
) -> Result {
    let top = memory.lock().layout.stack.end;
    // The path's NUL is the first of the zeros at the top.
    let path_at = top - size_of::<usize>() - 1 - program.path.len();
    let env_at = path_at - program.env.len();
    let args_at = env_at - program.args.len();
    let (platform_at, noise_at) = (args_at - PLATFORM.len(), args_at - PLATFORM.len() - noise.len());

    let count = |strings: &[u8]| strings.iter().filter(|&&byte| byte == 0).count();
    let (mut words, pointers) = (Vec::new(), 3 + count(&program.args) + count(&program.env));
    words.try_reserve_exact(pointers + 2 * (facts[0].len() + facts[1].len() + 8))?;
    words.push(count(&program.args));
    for (strings, mut at) in [(&program.args, args_at), (&program.env, env_at)] {
        for string in strings.split_inclusive(|&byte| byte == 0) {
            words.push(at);
            at += string.len();
        }
        words.push(0);
    }
    let last_facts = [
        (AT_HWCAP, unikiln_hal::capabilities() as usize),
        (AT_PAGESZ, PAGE_BYTES),
        (AT_CLKTCK, 100),
        (AT_RANDOM, noise_at),
        (AT_PLATFORM, platform_at),
        (AT_EXECFN, path_at),
        (AT_NULL, 0),
    ];
    for &(key, value) in [facts[0], facts[1], &last_facts].into_iter().flatten() {
        words.push(key as usize);
        words.push(value);
    }

    let pointer = (noise_at - words.as_bytes().len()) & !15;
    {
        let mut mappings = memory.lock();
        let layout = &mut mappings.layout;
        (layout.args, layout.env) = (args_at..env_at, env_at..path_at);
        layout.auxiliary = pointer + pointers * size_of::<usize>()..pointer + words.as_bytes().len();
        layout.stack.start = page_start(pointer) - FIRST_STACK_BYTES;
        let region = Region::new(layout.stack.clone(), protection, None);
        mappings.map(region)?;
    }
    let parts = [
        (pointer, words.as_bytes()),
        (noise_at, noise),
        (platform_at, PLATFORM),
        (args_at, &program.args),
        (env_at, &program.env),
        (path_at, &program.path),
    ];
    parts.iter().try_for_each(|&(address, bytes)| memory.write(address, bytes))?;
    Ok(pointer)
}

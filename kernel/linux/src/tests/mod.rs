//! The personality on the simulated machine, where a test can look inside it and time stands still.
//! What programs see is tested from inside a guest, against Linux: see `kernel/test`.

mod memory;
mod processes;
mod waiting;

use crate::task::credentials::Credentials;
use crate::task::scheduler::NEVER;
use crate::{Errno, Kernel, Result};
use linux_raw_sys::general::*;
use std::{process::Command, sync::LazyLock};

/// A page that every test's process has mapped.
const SCRATCH: usize = 0x10_0000;
const READ_WRITE: usize = (PROT_READ | PROT_WRITE) as usize;
const FIXED: usize = (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED) as usize;

static EMPTY_ROOT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::TempDir::new().unwrap();
    let (tree, image) = (folder.path().join("tree"), folder.path().join("image"));
    std::fs::create_dir(&tree).unwrap();
    assert!(Command::new("mkfs.erofs").arg(&image).arg(&tree).output().unwrap().status.success());
    std::fs::read(image).unwrap()
});

fn boot() -> &'static mut Kernel {
    let k = Kernel::new(&EMPTY_ROOT, Credentials::new(0, 0)).unwrap();
    k.start_network(unikiln_abi::command_line::CommandLine::new(b""), None);
    k.call(__NR_mmap, &[SCRATCH, 4096, READ_WRITE, FIXED]).unwrap();
    k
}

impl Kernel {
    /// Makes a system call as the current thread.
    fn call(&mut self, number: u32, arguments: &[usize]) -> Result {
        let r = &mut self.thread().registers;
        let registers = [&mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.r10, &mut r.r8, &mut r.r9];
        registers
            .into_iter()
            .zip(arguments.iter().chain([&0; 6]))
            .for_each(|(register, &value)| *register = value);
        r.rax = number as usize;
        let call = crate::syscall::Call::of(&self.thread().registers);
        self.system_call(call);
        self.outcome()
    }

    /// How the current thread's last call has ended.
    fn outcome(&mut self) -> Result {
        let thread = self.thread();
        match thread.registers.rax {
            _ if thread.call.is_waiting => Err(Errno::BLOCKED),
            value if value.wrapping_neg() < 4096 && value != 0 => Err(Errno(value.wrapping_neg())),
            value => Ok(value),
        }
    }

    /// Does all that would happen before a program ran again, and returns the id of the thread that would.
    fn settle(&mut self) -> usize {
        self.needs_attention = true;
        while !self.prepare_return() {
            self.idle(NEVER);
        }
        self.thread().tid as usize
    }

    fn switch_to(&mut self, tid: usize) {
        for _ in 0..=self.threads.len() {
            if self.settle() == tid {
                return;
            }
            self.reschedule();
        }
        panic!("thread {tid} cannot run");
    }

    fn pipe(&mut self) -> [usize; 2] {
        self.call(__NR_pipe, &[SCRATCH]).unwrap();
        self.read::<[u32; 2]>(SCRATCH).unwrap().map(|descriptor| descriptor as usize)
    }
}

//! The personality on the simulated machine, where a test can look inside it and time stands still.
//! What programs see is tested from inside a guest, against Linux: see `kernel/test`.
//!
//! The kernel's state is in statics, so each test that boots it runs in a process of its own.

mod layers;
mod memory;
mod processes;
mod waiting;

use crate::process::{credentials::Credentials, thread_count};
use crate::run::Scheduler;
use crate::sched::cpu;
use crate::task::Task;
use crate::{Errno, Outcome, Stop, network, start, syscall};
use linux_raw_sys::general::*;
use rusty_fork::rusty_fork_test;
use std::ops::{Deref, DerefMut};
use std::process::Command;
use unikiln_abi::command_line::CommandLine;

/// A page that every test's process has mapped.
const SCRATCH: usize = 0x10_0000;
const READ_WRITE: usize = (PROT_READ | PROT_WRITE) as usize;
const FIXED: usize = (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED) as usize;
const THREAD: usize = (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD) as usize;

fn empty_root() -> &'static [u8] {
    let folder = tempfile::TempDir::new().unwrap();
    let (tree, image) = (folder.path().join("tree"), folder.path().join("image"));
    std::fs::create_dir(&tree).unwrap();
    assert!(Command::new("mkfs.erofs").arg(&image).arg(&tree).output().unwrap().status.success());
    std::fs::read(image).unwrap().leak()
}

/// One CPU, and the task that it runs.
struct Machine {
    scheduler: Scheduler,
    task: Option<Box<Task>>,
}

fn boot() -> Machine {
    let (root, task) = start::first_task(empty_root(), Credentials::new(0, 0, Vec::new())).unwrap();
    network::start(CommandLine::new(b""), None, &root);
    task.start();
    let mut scheduler = Scheduler::default();
    let mut machine = Machine { task: Some(scheduler.next_task()), scheduler };
    machine.call(__NR_mmap, &[SCRATCH, 4096, READ_WRITE, FIXED]).unwrap();
    machine
}

impl Deref for Machine {
    type Target = Task;

    fn deref(&self) -> &Task {
        self.task.as_ref().unwrap()
    }
}

impl DerefMut for Machine {
    fn deref_mut(&mut self) -> &mut Task {
        self.task.as_mut().unwrap()
    }
}

impl Machine {
    /// Makes a system call as the current thread.
    fn call(&mut self, number: u32, arguments: &[usize]) -> Outcome {
        let r = &mut self.registers;
        let registers = [&mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.r10, &mut r.r8, &mut r.r9];
        registers
            .into_iter()
            .zip(arguments.iter().chain([&0; 6]))
            .for_each(|(register, &value)| *register = value);
        r.rax = number as usize;
        syscall::run(self);
        self.outcome()
    }

    /// How the current thread's last call has ended.
    fn outcome(&self) -> Outcome {
        match self.registers.rax {
            _ if self.last_wait().is_some() => Err(Stop::BLOCKED),
            value if (1..4096).contains(&value.wrapping_neg()) => Err(Errno(value.wrapping_neg()).into()),
            value => Ok(value),
        }
    }

    /// Does all that would happen before a program ran again, and returns the id of the thread that would.
    fn settle(&mut self) -> usize {
        cpu::need_attention();
        self.task = Some(self.scheduler.attend(self.task.take().unwrap()));
        self.thread.tid().0 as usize
    }

    fn switch_to(&mut self, tid: usize) {
        for _ in 0..=thread_count() {
            if self.settle() == tid {
                return;
            }
            cpu::reschedule();
        }
        panic!("thread {tid} cannot run");
    }

    fn pipe(&mut self) -> [usize; 2] {
        self.call(__NR_pipe, &[SCRATCH]).unwrap();
        self.read::<[u32; 2]>(SCRATCH).unwrap().map(|descriptor| descriptor as usize)
    }
}

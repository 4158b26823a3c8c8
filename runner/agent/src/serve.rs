//! Reads the host's frames, and hands each to its job. Job 0 is the image's program, whose input is descriptor 3.
//!
//! This thread waits for nothing but the host, so a job that is stuck holds up no other, and no signal.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, IsTerminal, Write},
    os::fd::FromRawFd,
    sync::{
        Arc, Weak,
        mpsc::{Receiver, Sender, channel},
    },
    thread,
};

use anyhow::Result;
use rustix::{
    io::{FdFlags, fcntl_setfd},
    termios::{Winsize, tcsetwinsize},
};
use serde_json::json;

use crate::{
    command,
    frame::{self, Frame, send},
};

const PROGRAM: u32 = 0;
const PROGRAM_INPUT_FD: i32 = 3;
const STACK_BYTES: usize = 128 << 10;
/// Ctrl-D.
const END_OF_FILE: u8 = 4;

struct Job {
    /// Dropping this ends its input.
    input: Option<Sender<Vec<u8>>>,
    /// Dropping this says that nobody reads its output.
    credits: Sender<usize>,
    terminal: Option<Arc<File>>,
    /// It is gone once the process has been reaped, so that no signal goes to another that has its id.
    pid: Weak<i32>,
}

pub fn serve(program: u32) -> Result<()> {
    let program = Arc::new(program as i32);
    let mut jobs = HashMap::from([(PROGRAM, Job::new(PROGRAM, prepare()?, &program, channel().0)?)]);
    let mut host = io::stdin().lock();
    while let Ok(frame) = Frame::read(&mut host) {
        let number = frame.job;
        match (frame.kind, jobs.get_mut(&number)) {
            (frame::OPEN, _) => match open(number, &frame.body) {
                Ok(job) => drop(jobs.insert(number, job)),
                Err(error) => {
                    let ending =
                        json!({ "status": command::failure_status(&error), "error": format!("{error:#}") });
                    send(frame::EXIT, number, ending.to_string().as_bytes());
                }
            },
            (frame::INPUT, Some(Job { input: Some(input), .. })) => drop(input.send(frame.body)),
            (frame::INPUT_END, Some(job)) => job.input = None,
            (frame::CREDIT, Some(job)) => drop(job.credits.send(frame.number(0) as usize)),
            (frame::SIGNAL, Some(job)) => job.signal(1, frame.number(0) as i32),
            (frame::RESIZE, Some(Job { terminal: Some(terminal), .. })) => {
                let _ = tcsetwinsize(terminal, window(frame.number(0), frame.number(1)));
            }
            (frame::CLOSE, Some(job)) if number != PROGRAM => {
                job.signal(-1, libc::SIGKILL);
                jobs.remove(&number);
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn window(rows: u32, columns: u32) -> Winsize {
    Winsize { ws_row: rows as u16, ws_col: columns as u16, ws_xpixel: 0, ws_ypixel: 0 }
}

/// Returns the program's input.
#[expect(unsafe_code)]
fn prepare() -> Result<File> {
    // A script may end with `kill -1`. Unlike a signal that is ignored, one with a handler is reset for a command.
    extern "C" fn carry_on(_: i32) {}
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, carry_on as *const () as libc::sighandler_t) };
    }
    // SAFETY: the agent is started with this descriptor open, and nothing else here owns it.
    let input = unsafe { File::from_raw_fd(PROGRAM_INPUT_FD) };
    fcntl_setfd(&input, FdFlags::CLOEXEC)?;
    Ok(input)
}

fn open(number: u32, request: &[u8]) -> Result<Job> {
    let (input, running) = command::start(&serde_json::from_slice(request)?)?;
    let (pid, (credits, credited)) = (Arc::new(running.pid()), channel());
    let job = Job::new(number, input, &pid, credits)?;
    spawn(move || {
        let status = running.relay(number, &credited);
        drop(pid);
        send(frame::EXIT, number, json!({ "status": status }).to_string().as_bytes());
    })?;
    Ok(job)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map(drop)
}

impl Job {
    fn new(number: u32, file: File, pid: &Arc<i32>, credits: Sender<usize>) -> Result<Self> {
        let (file, (input, pieces)) = (Arc::new(file), channel());
        let terminal = file.is_terminal().then(|| file.clone());
        spawn(move || feed(number, &file, &pieces))?;
        Ok(Self { input: Some(input), credits, terminal, pid: Arc::downgrade(pid) })
    }

    /// With a `sign` of -1, its whole group gets the signal.
    #[expect(unsafe_code)]
    fn signal(&self, sign: i32, signal: i32) {
        if let Some(pid) = self.pid.upgrade() {
            // SAFETY: it touches no memory.
            unsafe { libc::kill(sign * *pid, signal) };
        }
    }
}

/// Input that nobody reads earns no credit, so the host stops sending it.
fn feed(number: u32, mut file: &File, pieces: &Receiver<Vec<u8>>) {
    let mut is_mid_line = false;
    for piece in pieces {
        if file.write_all(&piece).is_err() {
            return;
        }
        is_mid_line = !piece.ends_with(b"\n");
        send(frame::CREDIT, number, &(piece.len() as u32).to_le_bytes());
    }
    if file.is_terminal() {
        // In the middle of a line, the first only sends that line.
        let _ = file.write_all(&[END_OF_FILE; 2][..1 + usize::from(is_mid_line)]);
    }
}

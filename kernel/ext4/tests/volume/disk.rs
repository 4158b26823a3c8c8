//! A disk in memory that records what is done to it, and e2fsprogs run on its contents.

use std::os::unix::fs::FileExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use unikiln_ext4::{Device, Error, Result};

#[derive(Clone)]
pub enum Event {
    Write(usize, Vec<u8>),
    Flush,
}

#[derive(Default)]
pub struct State {
    pub bytes: Vec<u8>,
    pub events: Vec<Event>,
    /// The offset and length of each read.
    pub reads: Vec<(usize, usize)>,
    /// How many more reads, or writes and flushes, succeed. `None` if all do.
    pub reads_left: Option<u32>,
    pub writes_left: Option<u32>,
}

pub struct Disk(Mutex<State>);

fn spend(left: &mut Option<u32>) -> Result<()> {
    left.iter_mut().try_for_each(|left| left.checked_sub(1).map(|less| *left = less).ok_or(Error::Io))
}

impl Device for Disk {
    fn bytes(&self) -> u64 {
        self.state().bytes.len() as u64
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let mut state = self.state();
        spend(&mut state.reads_left)?;
        state.reads.push((offset as usize, into.len()));
        into.copy_from_slice(&state.bytes[offset as usize..][..into.len()]);
        Ok(())
    }

    fn write(&self, buffers: &[(u64, &[u8])]) -> Result<()> {
        let mut state = self.state();
        for &(offset, bytes) in buffers {
            spend(&mut state.writes_left)?;
            state.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            state.events.push(Event::Write(offset as usize, bytes.to_vec()));
        }
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        let mut state = self.state();
        spend(&mut state.writes_left)?;
        state.events.push(Event::Flush);
        Ok(())
    }
}

impl Disk {
    pub fn holding(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { bytes, ..State::default() })))
    }

    /// A new volume, on a disk that was not blank.
    pub fn formatted(mebibytes: usize, options: &str) -> Arc<Self> {
        let disk = Self::holding(vec![0xa5; mebibytes << 20]);
        let fixed = "-q -F -t ext4 -U 6e2f1a34-0c5b-4d7e-9a18-3b4c5d6e7f80";
        let extended = "-E nodiscard,lazy_itable_init=1,hash_seed=0f1e2d3c-4b5a-4978-8695-a4b3c2d1e0ff";
        disk.change_with(
            "mke2fs",
            &format!("{fixed} {extended} {options}").split_whitespace().collect::<Vec<_>>(),
        );
        disk
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn copy(&self) -> Arc<Self> {
        Self::holding(self.state().bytes.clone())
    }

    /// Runs a tool on a file with the disk's contents. Gives the file, the exit status and the output.
    fn run(&self, tool: &str, arguments: &[&str]) -> (tempfile::NamedTempFile, i32, String) {
        let file =
            tempfile::NamedTempFile::new_in("/dev/shm").or_else(|_| tempfile::NamedTempFile::new()).unwrap();
        file.as_file().write_all_at(&self.state().bytes, 0).unwrap();
        let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
        // To give the child a `PATH` of its own would make it a `fork` of this large process.
        let program = std::env::split_paths(&path).map(|folder| folder.join(tool)).find(|it| it.exists());
        let mut command = Command::new(program.expect("e2fsprogs is installed"));
        let output = command.args(arguments).arg(file.path()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (file, output.status.code().unwrap(), text)
    }

    /// Runs a tool that changes the volume, and gives its output.
    pub fn change_with(&self, tool: &str, arguments: &[&str]) -> String {
        let (file, status, text) = self.run(tool, arguments);
        assert!(status == 0 || tool == "e2fsck" && status == 1, "{tool} gave {status}:\n{text}");
        file.as_file().read_exact_at(&mut self.state().bytes, 0).unwrap();
        text
    }

    pub fn debugfs(&self, commands: &str) -> String {
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(script.path(), commands).unwrap();
        self.change_with("debugfs", &["-w", "-f", script.path().to_str().unwrap()])
    }

    /// `e2fsck` exits with 0 for some faults, so its every question and warning counts too.
    #[track_caller]
    pub fn assert_clean(&self, context: &str) {
        let (_, status, text) = self.run("e2fsck", &["-fn"]);
        let is_fault =
            |line: &str| line.contains("? no") && !line.contains("Optimize?") || line.contains("Warning");
        assert!(status == 0 && !text.lines().any(is_fault), "{context}: e2fsck gave {status}:\n{text}");
    }
}

/// What a power cut leaves after some events: all up to the last flush, and any of the later writes in any order.
pub fn after_cut(base: &[u8], events: &[Event], random: &mut fastrand::Rng) -> Arc<Disk> {
    let flushed = events.iter().rposition(|event| matches!(event, Event::Flush)).unwrap_or(0);
    let share = [0.1, 0.5, 0.9, 1.0][random.usize(..4)];
    let mut late: Vec<_> = events[flushed..].iter().filter(|_| random.f64() < share).collect();
    random.shuffle(&mut late);
    let mut bytes = base.to_vec();
    for event in events[..flushed].iter().chain(late) {
        if let Event::Write(offset, written) = event {
            bytes[*offset..][..written.len()].copy_from_slice(written);
        }
    }
    Disk::holding(bytes)
}

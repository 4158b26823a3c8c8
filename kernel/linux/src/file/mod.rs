//! Open files. Each lives for as long as a descriptor, or a call that waits on it, holds it.

pub mod descriptors;
pub mod device;
pub mod epoll;
pub mod inotify;
pub mod io;
pub mod lock;
mod notifier;
pub mod path;
pub mod pipe;
mod regular;
pub mod terminal;
pub mod watch;

use crate::time::interval::TimerId;
use crate::{Errno, Kernel, Result, errno::ensure, signal};
use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::general::*;
use unikiln_fs::Inode;

pub type FileId = usize;
pub type Files = slab::Slab<OpenFile>;

pub enum Object {
    /// A file or a folder of the filesystem, or with `O_PATH` anything in it.
    Regular,
    /// A file or a folder of `/proc` or `/sys`, with its text as of the last read from its start.
    Generated(Vec<u8>),
    Device(device::Device),
    Pipe(pipe::Ends),
    Counter {
        value: u64,
        is_semaphore: bool,
    },
    Terminal(terminal::TerminalId, terminal::Side),
    Inotify(inotify::Queue),
    /// By its id.
    Process(u32),
    Timer(TimerId),
    Signals(signal::Set),
    /// Its interests that may be ready.
    Epoll(VecDeque<epoll::InterestId>),
    #[cfg(feature = "network")]
    Socket(unikiln_net::Socket),
    #[cfg(feature = "network")]
    Unix(alloc::boxed::Box<crate::unix::Socket>),
}

pub struct OpenFile {
    pub object: Object,
    /// The access mode and status flags.
    pub flags: u32,
    /// Held in the filesystem, if the file was opened there.
    pub inode: Option<Inode>,
    /// What it was opened as.
    pub name: Option<path::Name>,
    pub position: u64,
    /// `LOCK_SH`, `LOCK_EX` or 0.
    pub lock: u32,
    /// Who gets `SIGIO`: a process, or a group's negative.
    pub owner: i32,
    /// How long a read and a write may block. Only sockets can set them.
    pub timeouts: [Option<u64>; 2],
    holders: usize,
    watchers: Vec<watch::Watcher>,
}

impl OpenFile {
    #[inline]
    pub fn is_readable(&self) -> bool {
        self.flags & O_PATH == 0 && matches!(self.flags & O_ACCMODE, O_RDONLY | O_RDWR)
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        self.flags & O_PATH == 0 && matches!(self.flags & O_ACCMODE, O_WRONLY | O_RDWR)
    }

    /// The inode of a file or a folder.
    pub fn regular(&self) -> Option<Inode> {
        self.inode.filter(|_| matches!(self.object, Object::Regular))
    }
}

impl Kernel {
    /// The caller holds the new file, and the file takes over the hold on `inode`.
    pub fn create_file(&mut self, object: Object, flags: u32, inode: Option<Inode>) -> FileId {
        let flags = flags & !(O_CLOEXEC | O_CREAT | O_EXCL | O_TRUNC | O_NOCTTY);
        self.files.insert(OpenFile {
            object,
            flags,
            inode,
            name: None,
            position: 0,
            lock: 0,
            owner: 0,
            timeouts: [None; 2],
            holders: 1,
            watchers: Vec::new(),
        })
    }

    /// Returns a descriptor for a new file that is not in the filesystem.
    pub fn open_object(&mut self, object: Object, flags: u32) -> Result {
        let file = self.create_file(object, flags, None);
        self.install(file, flags, 0)
    }

    /// The inode number of a file that is not in the filesystem.
    pub fn number_of(&self, file: FileId) -> u64 {
        match self.files[file].object {
            Object::Device(device) => device as u64,
            Object::Pipe(ends) => 1 << 32 | ends.incoming.or(ends.outgoing).unwrap_or(0) as u64,
            _ => 2 << 32 | file as u64,
        }
    }

    pub fn hold_file(&mut self, file: FileId) {
        self.files[file].holders += 1;
    }

    pub fn release_file(&mut self, id: FileId) {
        self.files[id].holders -= 1;
        if self.files[id].holders > 0 {
            return;
        }
        if self.files[id].lock != 0 {
            self.notify(id, watch::UNLOCKED);
        }
        self.release_record_locks(lock::Owner::File(id), None);
        self.remove_interests_in(id);
        self.announce_use(id, if self.files[id].is_writable() { IN_CLOSE_WRITE } else { IN_CLOSE_NOWRITE });
        match self.files[id].object {
            Object::Pipe(ends) => self.close_pipe(id, ends),
            Object::Terminal(terminal, side) if crate::EXTENDED => self.close_terminal(id, terminal, side),
            Object::Inotify(_) if crate::EXTENDED => self.close_inotify(id),
            Object::Timer(timer) => self.delete_timer(timer),
            Object::Epoll(_) => self.remove_interests_of(id),
            #[cfg(feature = "network")]
            Object::Socket(socket) => self.close_socket(socket),
            #[cfg(feature = "network")]
            Object::Unix(_) => self.close_unix(id),
            _ => {}
        }
        if let Some(inode) = self.files.remove(id).inode {
            self.fs.release(inode);
        }
    }

    /// The file behind any descriptor.
    #[inline]
    pub fn file_or_path(&mut self, descriptor: i32) -> Result<FileId> {
        self.process().descriptors.get(descriptor).map(|entry| entry.file())
    }

    /// The file behind a descriptor that was not opened with `O_PATH`.
    #[inline]
    pub fn file(&mut self, descriptor: i32) -> Result<FileId> {
        let file = self.file_or_path(descriptor)?;
        ensure(self.files[file].flags & O_PATH == 0, Errno::EBADF)?;
        Ok(file)
    }

    /// For a call that may wait on the file: it keeps to the one that it began with.
    #[inline]
    pub fn file_to_wait_on(&mut self, descriptor: i32) -> Result<FileId> {
        match self.thread().call.file {
            Some((file, _)) => Ok(file),
            None => self.file(descriptor),
        }
    }
}

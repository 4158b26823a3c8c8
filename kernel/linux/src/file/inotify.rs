//! `inotify(7)`. A call that changes a file announces it, which costs one test while nothing is watched.

use super::path::Name;
use super::watch::IN;
use super::{FileId, Object};
use crate::buffers::Buffers;
use crate::{EXTENDED, Errno, Kernel, Result, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::general::*;
use unikiln_fs::{At, Follow, Inode};
use zerocopy::IntoBytes;

const MAX_QUEUED_EVENTS: usize = 16384;
const HEADER_BYTES: usize = 16;

/// Each is a `struct inotify_event` with its name.
pub type Queue = VecDeque<Vec<u8>>;

#[derive(Clone, Copy)]
struct Watch {
    /// Not held: its number is never reused.
    inode: Inode,
    file: FileId,
    number: u32,
    mask: u32,
}

/// In the order of their inodes.
#[derive(Default)]
pub struct Watches {
    list: Vec<Watch>,
    last_cookie: u32,
}

impl Watches {
    fn range_of(&self, inode: Inode) -> core::ops::Range<usize> {
        let after = |number: u64| self.list.partition_point(|watch| watch.inode.0 < number);
        after(inode.0)..after(inode.0.saturating_add(1))
    }
}

/// What a name led to before a call that may take it away.
pub struct Subject(Option<(Inode, bool)>);

impl Subject {
    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }
}

impl Kernel {
    #[inline(always)]
    fn is_watching(&self) -> bool {
        EXTENDED && !self.watches.list.is_empty()
    }

    pub fn add_watch(&mut self, file: FileId, inode: Inode, mask: u32) -> Result {
        let range = self.watches.range_of(inode);
        if let Some(watch) = self.watches.list[range.clone()].iter_mut().find(|watch| watch.file == file) {
            ensure(mask & IN_MASK_CREATE == 0, Errno::EEXIST)?;
            watch.mask = if mask & IN_MASK_ADD == 0 { mask } else { watch.mask | mask };
            return Ok(watch.number as usize);
        }
        // An instance cannot seek, so its position counts its watches.
        self.files[file].position += 1;
        let number = self.files[file].position as u32;
        self.watches.list.insert(range.end, Watch { inode, file, number, mask });
        Ok(number as usize)
    }

    pub fn remove_watch(&mut self, file: FileId, number: u32) -> Result {
        let at = self.watches.list.iter().position(|watch| watch.file == file && watch.number == number);
        let watch = self.watches.list.remove(at.ok_or(Errno::EINVAL)?);
        self.queue_event(watch, IN_IGNORED, 0, b"");
        Ok(0)
    }

    pub(super) fn close_inotify(&mut self, file: FileId) {
        self.watches.list.retain(|watch| watch.file != file);
    }

    #[inline(never)]
    pub(super) fn read_inotify(&mut self, file: FileId, to: &mut Buffers) -> Result {
        let Object::Inotify(queue) = &mut self.files[file].object else { return Err(Errno::EINVAL) };
        ensure(queue.front().ok_or(Errno::EAGAIN)?.len() <= to.len(), Errno::EINVAL)?;
        let mut done = 0;
        while let Some(event) =
            queue.pop_front_if(|event| done + event.len() <= to.len() && to.store(done, event).is_ok())
        {
            done += event.len();
        }
        Ok(done)
    }

    /// Tells of something done through an open file.
    #[inline(always)]
    pub fn announce_use(&mut self, file: FileId, event: u32) {
        if self.is_watching()
            && self.files[file].flags & O_PATH == 0
            && let Some(inode) = self.files[file].regular()
        {
            let name = self.files[file].name.clone();
            self.announce_change(inode, name.as_ref().map(Name::at), event);
        }
    }

    /// Tells the watchers of an inode, and of the folder that has it under `name`.
    pub fn announce_change(&mut self, inode: Inode, name: Option<At>, event: u32) {
        if self.is_watching() {
            let event =
                event | if self.fs.stat(inode).is_ok_and(|stat| stat.is_folder()) { IN_ISDIR } else { 0 };
            name.into_iter().for_each(|name| self.tell_folder(name, event, 0));
            self.tell(inode, event, 0, b"");
        }
    }

    pub fn subject_of(&self, name: At) -> Subject {
        let find = || self.fs.stat(self.fs.lookup(name, Follow::No).ok()?).ok();
        Subject(self.is_watching().then(find).flatten().map(|stat| (stat.inode, stat.is_folder())))
    }

    pub fn announce_creation(&mut self, name: At) {
        if let Subject(Some((_, is_folder))) = self.subject_of(name) {
            self.tell_folder(name, IN_CREATE | (u32::from(is_folder) * IN_ISDIR), 0);
        }
    }

    pub fn announce_removal(&mut self, name: At, subject: Subject) {
        if let Subject(Some((inode, is_folder))) = subject {
            self.tell_of_lost_link(inode, is_folder);
            self.tell_folder(name, IN_DELETE | (u32::from(is_folder) * IN_ISDIR), 0);
        }
    }

    pub fn announce_move(&mut self, from: At, to: At, replaced: Subject) {
        let Subject(Some((inode, is_folder))) = self.subject_of(to) else { return };
        self.watches.last_cookie = self.watches.last_cookie.wrapping_add(1);
        for (name, event) in [(from, IN_MOVED_FROM), (to, IN_MOVED_TO)] {
            self.tell_folder(name, event | (u32::from(is_folder) * IN_ISDIR), self.watches.last_cookie);
        }
        self.tell(inode, IN_MOVE_SELF, 0, b"");
        if let Subject(Some((inode, is_folder))) = replaced {
            self.tell_of_lost_link(inode, is_folder);
        }
    }

    fn tell_of_lost_link(&mut self, inode: Inode, is_folder: bool) {
        if !is_folder {
            self.tell(inode, IN_ATTRIB, 0, b"");
        }
        if !self.fs.stat(inode).is_ok_and(|stat| stat.links > 0) {
            self.tell(inode, IN_DELETE_SELF, 0, b"");
        }
    }

    fn tell_folder(&mut self, name: At, event: u32, cookie: u32) {
        if let Ok((folder, last)) = self.fs.split(name) {
            self.tell(folder, event, cookie, last);
        }
    }

    #[inline(never)]
    fn tell(&mut self, inode: Inode, event: u32, cookie: u32, name: &[u8]) {
        for at in self.watches.range_of(inode).rev() {
            let watch = self.watches.list[at];
            let is_wanted = watch.mask & event & IN_ALL_EVENTS != 0;
            if is_wanted {
                self.queue_event(watch, event, cookie, name);
            }
            if event == IN_DELETE_SELF || is_wanted && watch.mask & IN_ONESHOT != 0 {
                let _ = self.remove_watch(watch.file, watch.number);
            }
        }
    }

    fn queue_event(&mut self, watch: Watch, event: u32, cookie: u32, name: &[u8]) {
        let Object::Inotify(queue) = &mut self.files[watch.file].object else { return };
        let name_bytes = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
        let mut record = [[watch.number, event, cookie, name_bytes as u32].as_bytes(), name].concat();
        record.resize(HEADER_BYTES + name_bytes, 0);
        if queue.len() >= MAX_QUEUED_EVENTS {
            record = [u32::MAX, IN_Q_OVERFLOW, 0, 0].as_bytes().to_vec();
        }
        if queue.back() != Some(&record) {
            queue.push_back(record);
            self.notify(watch.file, IN);
        }
    }
}

//! The files and buffers that are registered with a ring, and that requests name by their places in its tables.
//!
//! A buffer is only a range of addresses, which is checked when it is registered. Its pages are not pinned.

use super::request::{Request, flag};
use super::{Context, Ring, Timing, is_ring};
use crate::file::{OpenFile, buffers::Span};
use crate::memory::page_start;
use crate::{Errno, Result, errno::ensure, ids::Fd};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::general::RLIMIT_NOFILE;
use linux_raw_sys::io_uring::IORING_REGISTER_FILES_SKIP;
use unikiln_hal::Access;
use unikiln_hal::sync::{Shared, Weak};

const MAX_FILES: usize = 1 << 20;
const MAX_BUFFERS: usize = 1 << 14;
const MAX_BUFFER_BYTES: usize = 1 << 30;
/// `IORING_FILE_INDEX_ALLOC`.
pub const ANY_SLOT: u32 = u32::MAX;

/// Posts a result once its resource has left the table, and no request uses that any more.
pub struct Tag {
    ring: Weak<Ring>,
    user_data: u64,
}

impl Drop for Tag {
    fn drop(&mut self) {
        if let Some(ring) = self.ring.upgrade() {
            ring.queues().inspect(|queues| _ = queues.post_extra(self.user_data, 0, 0));
            ring.announce(Timing::Later);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Files,
    Buffers,
}

enum Resource {
    File(Shared<OpenFile>),
    Buffer(Span),
}

struct Entry(Resource, Option<Shared<Tag>>);

#[derive(Default)]
pub struct Resources {
    /// A table that has not been registered has no places.
    tables: [Vec<Option<Entry>>; 2],
    /// The places that a new file may be given, and where the search for one begins.
    choices: Range<usize>,
    next_choice: usize,
}

impl Resources {
    fn files(&mut self) -> &mut Vec<Option<Entry>> {
        &mut self.tables[Table::Files as usize]
    }

    #[inline]
    fn get(&self, table: Table, index: usize) -> Option<&Entry> {
        self.tables[table as usize].get(index)?.as_ref()
    }

    pub fn file(&self, index: usize) -> Result<Shared<OpenFile>> {
        let Some(Entry(Resource::File(file), _)) = self.get(Table::Files, index) else {
            return Err(Errno::EBADF);
        };
        Ok(file.clone())
    }

    /// The request must lie within the buffer that it names.
    pub fn check_buffer(&self, request: &mut Request) -> Result<()> {
        let Some(Entry(Resource::Buffer([start, len]), tag)) =
            self.get(Table::Buffers, request.sqe.buffer.into())
        else {
            return Err(Errno::EFAULT);
        };
        let skipped = request.sqe.address.wrapping_sub(*start);
        ensure(skipped <= *len && request.sqe.len as usize <= len - skipped, Errno::EFAULT)?;
        tag.iter().for_each(|tag| request.extra().tags[Table::Buffers as usize] = Some(tag.clone()));
        Ok(())
    }

    /// `slot` counts from 1, or is [`ANY_SLOT`]. Returns the place if it was chosen here, and otherwise 0.
    pub fn install(&mut self, file: Shared<OpenFile>, slot: u32) -> Result {
        ensure(!is_ring(&file), Errno::EBADF)?;
        let index = if slot == ANY_SLOT { self.choose()? } else { self.index_of(slot)? };
        self.files()[index] = Some(Entry(Resource::File(file), None));
        self.next_choice = index + 1;
        Ok(if slot == ANY_SLOT { index } else { 0 })
    }

    /// `slot` counts from 1.
    pub fn close(&mut self, slot: u32) -> Result<()> {
        self.next_choice = self.index_of(slot)?;
        let index = self.next_choice;
        self.files()[index].take().map(drop).ok_or(Errno::EBADF)
    }

    fn index_of(&mut self, slot: u32) -> Result {
        let index = slot.wrapping_sub(1) as usize;
        ensure(!self.files().is_empty(), Errno::ENXIO)?;
        ensure(index < self.files().len(), Errno::EINVAL).and(Ok(index))
    }

    fn choose(&self) -> Result {
        let Range { start, end } = self.choices;
        let from = self.next_choice.clamp(start, end);
        (from..end)
            .chain(start..from)
            .find(|&index| self.get(Table::Files, index).is_none())
            .ok_or(Errno::ENFILE)
    }

    pub fn set_choices(&mut self, choices: Range<usize>) -> Result<()> {
        ensure(choices.end <= self.files().len(), Errno::EINVAL)?;
        (self.next_choice, self.choices) = (choices.start, choices);
        Ok(())
    }

    pub fn unregister(&mut self, table: Table) -> Result<()> {
        ensure(!core::mem::take(&mut self.tables[table as usize]).is_empty(), Errno::ENXIO)?;
        if table == Table::Files { self.set_choices(0..0) } else { Ok(()) }
    }
}

/// A program's array of descriptors or of `struct iovec`, and its array of tags. Either address may be 0.
#[derive(Clone, Copy)]
pub struct Items {
    pub address: usize,
    pub tags: usize,
    pub count: usize,
}

impl Context<'_> {
    /// Finds the file that the request names.
    #[inline]
    pub fn find_file(&self, request: &mut Request) -> Result<()> {
        let (fd, resources) = (request.sqe.fd, &self.state.resources);
        if !request.sqe.has(flag::FIXED_FILE) {
            return self.task.file(fd).map(|file| request.file = Some(file));
        }
        request.file = Some(resources.file(fd.index())?);
        if let Some(Entry(_, Some(tag))) = resources.get(Table::Files, fd.index()) {
            request.extra().tags[Table::Files as usize] = Some(tag.clone());
        }
        Ok(())
    }

    /// Moves a new file from its descriptor to the table, if the request names a slot. Returns the request's result.
    #[inline]
    pub fn place_file(&mut self, request: &Request, number: usize) -> Result {
        if request.sqe.slot == 0 {
            return Ok(number);
        }
        self.state
            .resources
            .install(self.task.process.descriptors.remove(Fd(number as i32))?, request.sqe.slot)
    }

    pub fn register(&mut self, table: Table, items: Items) -> Result<()> {
        ensure(self.state.resources.tables[table as usize].is_empty(), Errno::EBUSY)?;
        ensure(items.count > 0, Errno::EINVAL)?;
        match table {
            Table::Files => ensure(
                items.count <= self.task.process.limits.soft(RLIMIT_NOFILE).min(MAX_FILES),
                Errno::EMFILE,
            ),
            Table::Buffers => ensure(items.count <= MAX_BUFFERS, Errno::EINVAL),
        }?;
        let mut entries = Vec::new();
        entries.try_reserve_exact(items.count)?;
        let filled =
            (0..items.count).try_for_each(|at| self.read_entry(table, items, at).map(|it| entries.push(it)));
        if filled.is_err() {
            // What was never registered posts nothing.
            let tags = entries.iter_mut().flatten().filter_map(|entry| Shared::get_mut(entry.1.as_mut()?));
            tags.for_each(|tag| tag.ring = Weak::new());
            return filled;
        }
        self.state.resources.tables[table as usize] = entries;
        if table == Table::Files { self.state.resources.set_choices(0..items.count) } else { Ok(()) }
    }

    /// Replaces the entries from `first` on. Returns how many, and fails only if that is none.
    pub fn update(&mut self, table: Table, first: u32, items: Items) -> Result {
        let (first, size) = (first as usize, self.state.resources.tables[table as usize].len());
        ensure(first + items.count <= u32::MAX as usize, Errno::EOVERFLOW)?;
        ensure(size > 0, Errno::ENXIO)?;
        ensure(first + items.count <= size, Errno::EINVAL)?;
        ensure(items.address != 0, Errno::EFAULT)?;
        count_successes(items.count, |at| {
            if table == Table::Buffers
                || self.task.read::<i32>(item_at(items.address, at, 4))? != IORING_REGISTER_FILES_SKIP
            {
                self.state.resources.tables[table as usize][first + at] =
                    self.read_entry(table, items, at)?;
            }
            Ok(())
        })
    }

    /// Gives each of an array of descriptors a free place, and writes that in its stead.
    pub fn install_each(&mut self, Items { address, count, .. }: Items) -> Result {
        ensure(!self.state.resources.files().is_empty(), Errno::ENXIO)?;
        count_successes(count, |at| {
            let fd = self.task.read(item_at(address, at, 4))?;
            let index = self.state.resources.install(self.task.file(fd)?, ANY_SLOT)? as u32;
            self.task
                .write(item_at(address, at, 4), index)
                .inspect_err(|_| _ = self.state.resources.close(index + 1))
        })
    }

    fn read_entry(&mut self, table: Table, items: Items, at: usize) -> Result<Option<Entry>> {
        let user_data = if items.tags == 0 { 0 } else { self.task.read(item_at(items.tags, at, 8))? };
        let resource = match table {
            _ if items.address == 0 => None,
            Table::Files => self.read_file(item_at(items.address, at, 4))?,
            Table::Buffers => self.read_buffer(item_at(items.address, at, size_of::<Span>()))?,
        };
        ensure(resource.is_some() || user_data == 0, Errno::EINVAL)?;
        crate::budget::ensure_room()?;
        let tag =
            (user_data != 0).then(|| Shared::new(Tag { ring: Shared::downgrade(self.ring), user_data }));
        Ok(resource.map(|resource| Entry(resource, tag)))
    }

    fn read_file(&mut self, address: usize) -> Result<Option<Resource>> {
        let fd: Fd = self.task.read(address)?;
        let file = (fd != Fd(-1)).then(|| self.task.file(fd)).transpose()?;
        ensure(!file.as_deref().is_some_and(is_ring), Errno::EBADF).and(Ok(file.map(Resource::File)))
    }

    fn read_buffer(&mut self, address: usize) -> Result<Option<Resource>> {
        let [start, len]: Span = self.task.read(address)?;
        if [start, len] == [0; 2] {
            return Ok(None);
        }
        ensure(start != 0 && (1..=MAX_BUFFER_BYTES).contains(&len), Errno::EFAULT)?;
        let end = start.checked_add(len).ok_or(Errno::EOVERFLOW)?;
        self.task.memory.populate(page_start(start)..end, Access::Write)?;
        Ok(Some(Resource::Buffer([start, len])))
    }
}

fn item_at(array: usize, index: usize, bytes: usize) -> usize {
    array.wrapping_add(index * bytes)
}

/// Runs `each` for the numbers below `count`, until it fails. That is an error only for the first.
pub fn count_successes(count: usize, mut each: impl FnMut(usize) -> Result<()>) -> Result {
    match (0..count).find_map(|at| Some((at, each(at).err()?))) {
        Some((0, error)) => Err(error),
        failure => Ok(failure.map_or(count, |(at, _)| at)),
    }
}

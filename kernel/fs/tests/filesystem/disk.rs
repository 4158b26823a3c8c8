//! The page cache over a model of a disk, which keeps a strict account of reservations and can fail.
//!
//! The cache's lists are shared by the whole process, while each test thread has its own memory. So these tests take turns.

use crate::support::*;
use fastrand::Rng;
use linux_raw_sys::errno::{EIO, ENOSPC, EOPNOTSUPP};
use linux_raw_sys::general::*;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use unikiln_fs::Durability::{All, Data, Direct};
use unikiln_fs::{
    Entry, Errno, FilePage, FileSystem, Inode, Lender, Location, Mount, Named, Nature, Purpose, Result, Sink,
    Sought, Source, Stat, Store, Time, Unmap,
};
use unikiln_hal::{Frame, sync::Shared};

const PAGE: u64 = 4096;
const WHOLE: Range<u64> = 0..1 << 40;

#[derive(Default)]
struct Stored {
    size: u64,
    pages: BTreeMap<u64, Vec<u8>>,
}

#[derive(Default)]
struct Platter {
    names: BTreeMap<Vec<u8>, u64>,
    files: BTreeMap<u64, Stored>,
    last_number: u64,
    capacity: u64,
    reserved: u64,
    is_failing: bool,
    /// The number of pages in each read.
    reads: Vec<usize>,
}

impl Platter {
    fn file(&mut self, inode: &Inode) -> &mut Stored {
        self.files.get_mut(&inode.number()).unwrap()
    }

    fn used(&self) -> u64 {
        self.files.values().map(|file| file.pages.len() as u64).sum()
    }

    /// What a power cut would leave of a file.
    fn bytes_of(&mut self, inode: &Inode) -> Vec<u8> {
        let file = self.file(inode);
        let page = |index| file.pages.get(&index).cloned().unwrap_or_else(|| vec![0; PAGE as usize]);
        (0..file.size.div_ceil(PAGE)).flat_map(page).take(file.size as usize).collect()
    }
}

#[derive(Clone)]
struct Disk(Arc<Mutex<Platter>>);

impl Disk {
    fn platter(&self) -> MutexGuard<'_, Platter> {
        self.0.lock().unwrap()
    }
}

impl FileSystem for Disk {
    fn lookup(&self, folder: &Shared<Inode>, name: &[u8]) -> Result<Option<Shared<Inode>>> {
        let platter = self.platter();
        let Some(&number) = platter.names.get(name) else { return Ok(None) };
        let stat = Stat {
            links: 1,
            size: platter.files[&number].size,
            ..Stat::blank(number, S_IFREG | 0o644, Time::default())
        };
        folder.cached(number).map_or_else(|| folder.adopt(name, &stat), Ok).map(Some)
    }

    fn list(&self, _: &Inode, _: u64, _: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<()> {
        Err(Errno(EOPNOTSUPP))
    }

    fn readlink(&self, _: &Inode, _: u32) -> Result<Vec<u8>> {
        Err(Errno(EOPNOTSUPP))
    }

    fn create(&self, folder: &Shared<Inode>, name: &[u8], stat: &Stat, _: &[u8]) -> Result<Shared<Inode>> {
        let mut platter = self.platter();
        platter.last_number += 1;
        let inode = platter.last_number + 1;
        platter.names.insert(name.into(), inode);
        platter.files.insert(inode, Stored::default());
        folder.adopt(name, &Stat { inode, ..*stat })
    }

    fn unlink(&self, victim: Named<'_>) -> Result<()> {
        self.platter().names.remove(victim.name);
        Ok(())
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }
}

impl Store for Disk {
    fn max_file_bytes(&self) -> u64 {
        WHOLE.end
    }

    fn read(&self, inode: &Inode, first: u64, frames: &[Frame]) -> Result<()> {
        let mut platter = self.platter();
        platter.reads.push(frames.len());
        for (index, frame) in (first..).zip(frames) {
            frame.write(
                0,
                platter.file(inode).pages.get(&index).map_or(&[0; PAGE as usize], |page| &page[..]),
            );
        }
        drop(platter);
        // Others may change the file before the pages are in the cache.
        std::thread::yield_now();
        Ok(())
    }

    fn seek(&self, _: &Inode, _: Range<u64>, _: Sought) -> Result<u64> {
        Err(Errno(EOPNOTSUPP))
    }

    fn reserve(&self, inode: &Inode, mut indices: Range<u64>) -> Result<bool> {
        let (mut platter, count) = (self.platter(), indices.end - indices.start);
        let has_hole = indices.any(|index| !platter.file(inode).pages.contains_key(&index));
        if has_hole && platter.used() + platter.reserved + count > platter.capacity {
            return Err(Errno(ENOSPC));
        }
        platter.reserved += if has_hole { count } else { 0 };
        Ok(has_hole)
    }

    fn unreserve(&self, pages: u64) {
        self.platter().reserved -= pages;
    }

    fn write(&self, inode: &Inode, pages: &[(u64, Frame)], size: u64) -> Result<()> {
        let mut platter = self.platter();
        if platter.is_failing {
            return Err(Errno(EIO));
        }
        let file = platter.file(inode);
        for (index, frame) in pages {
            assert!(index * PAGE < size);
            frame.read(0, file.pages.entry(*index).or_insert_with(|| vec![0; PAGE as usize]));
            file.size = file.size.max(size.min((index + 1) * PAGE));
        }
        assert!(platter.used() <= platter.capacity);
        Ok(())
    }

    fn set_size(&self, inode: &Inode, size: u64) -> Result<()> {
        let mut platter = self.platter();
        let file = platter.file(inode);
        // Like ext4, it leaves the old bytes in the last page.
        file.pages.split_off(&size.div_ceil(PAGE));
        file.size = size;
        Ok(())
    }

    fn allocate(&self, inode: &Inode, bytes: Range<u64>) -> Result<()> {
        for index in bytes.start / PAGE..bytes.end.div_ceil(PAGE) {
            self.platter().file(inode).pages.entry(index).or_insert_with(|| vec![0; PAGE as usize]);
        }
        Ok(())
    }

    fn punch(&self, inode: &Inode, bytes: Range<u64>) -> Result<()> {
        self.platter().file(inode).pages.retain(|index, _| !bytes.contains(&(index * PAGE)));
        Ok(())
    }

    fn release(&self, number: u64) -> Result<()> {
        self.platter().files.remove(&number).unwrap();
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn attribute(&self, _: &Inode, _: &[u8]) -> Result<Vec<u8>> {
        Err(Errno(EOPNOTSUPP))
    }

    fn attribute_names(&self, _: &Inode) -> Result<Vec<u8>> {
        Err(Errno(EOPNOTSUPP))
    }

    fn set_attribute(&self, _: &Inode, _: &[u8], _: Option<&[u8]>, _: u32) -> Result<()> {
        Err(Errno(EOPNOTSUPP))
    }
}

/// Runs `test` on the empty file `/w/e/file` of a disk with room for `capacity` pages. Nothing may be left once that is removed.
fn with_file(capacity: u64, test: impl FnOnce(&Fs, &Disk, &Location)) {
    static NATURE: Nature = Nature { name: "model", magic: 0, is_generated: false };
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(|failed| failed.into_inner());
    let (fs, disk) = (sample(), Disk(Arc::new(Mutex::new(Platter { capacity, ..Platter::default() }))));
    let root = Stat { links: 2, ..Stat::blank(1, S_IFDIR | 0o755, Time::default()) };
    fs.find("/w/e").attach(&Mount::new(disk.clone(), &NATURE, &root), 0).unwrap();
    test(&fs, &disk, &fs.at("/w/e/file").mknod(0o644, 0).unwrap());
    fs.at("/w/e/file").unlink().unwrap();
    let platter = disk.platter();
    assert_eq!(
        (platter.used(), platter.reserved, frames_used(), unikiln_fs::has_unwritten()),
        (0, 0, 0, false)
    );
}

/// A program's buffer, which starts on a page.
struct Memory(Vec<Frame>);

impl Memory {
    fn holding(bytes: &[u8]) -> Self {
        Self(bytes.chunks(4096).map(|page| Frame::from_bytes(page).unwrap()).collect())
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.0.len() * 4096];
        self.0.iter().zip(bytes.chunks_mut(4096)).for_each(|(frame, page)| frame.read(0, page));
        bytes
    }
}

impl Sink for Memory {
    fn store(&mut self, at: usize, bytes: &[u8]) -> Result<()> {
        let (first, rest) = bytes.split_at(bytes.len().min(4096 - at % 4096));
        self.0[at / 4096].write(at % 4096, first);
        if rest.is_empty() { Ok(()) } else { self.store(at + first.len(), rest) }
    }

    fn store_frame(&mut self, at: usize, frame: &Frame, part: Range<usize>) -> Result<()> {
        self.store(at, &Self(vec![frame.clone()]).bytes()[part])
    }
}

impl Source for Memory {
    fn fetch_frame(&mut self, at: usize, frame: &Frame, part: Range<usize>) -> Result<()> {
        (&self.bytes()[..]).fetch_frame(at, frame, part)
    }
}

impl Lender for Memory {
    fn lend(&mut self, at: usize, most: usize) -> Vec<Frame> {
        self.0[at / 4096..][..if at.is_multiple_of(4096) { most } else { 0 }].to_vec()
    }

    /// The last page has always moved, with its old contents.
    fn count_in_place(&mut self, at: usize, frames: &[Frame]) -> usize {
        self.0[at / 4096 + frames.len() - 1] = Frame::unwritten().unwrap();
        frames.len() - 1
    }
}

fn read_direct(file: &Inode, offset: u64, into: &mut [u8]) -> Result<usize> {
    let mut memory = Memory::holding(into);
    let read = file.read_direct(offset, into.len(), &mut memory);
    read.inspect(|_| into.copy_from_slice(&memory.bytes()[..into.len()]))
}

fn write_direct(file: &Inode, offset: u64, bytes: &[u8]) -> Result<usize> {
    let written = file.write_direct(Some(offset), bytes.len(), u64::MAX, &mut Memory::holding(bytes))?;
    let rest = &bytes[(written.end - offset) as usize..];
    if rest.is_empty() { Ok(0) } else { write_direct(file, written.end, rest) }.map(|_| bytes.len())
}

fn shared_page(file: &Inode, index: u64) -> Frame {
    loop {
        match file.page(index, Purpose::SharedWrite).unwrap() {
            FilePage::Writable(frame) => return frame,
            FilePage::OnDisk => file.fetch(index, Purpose::SharedWrite).unwrap(),
            _ => panic!("page {index} is not in the file"),
        }
    }
}

#[test]
fn random_operations_agree_with_a_vector() {
    with_file(1000, |_, disk, file| {
        let (mut random, mut expected) = (Rng::with_seed(1), Vec::<u8>::new());
        for step in 0..20_000 {
            let mut near_page_end =
                || random.usize(..8) * 4096 + [0, 0, 1, 100, 2000, 4095][random.usize(..6)];
            let (start, len, byte) = (near_page_end(), near_page_end() / 2 + 1, step as u8 | 1);
            let (end, offset, size) = (start + len, start as u64, expected.len());
            let inside = start.min(size)..end.min(size);
            match random.u8(..15) {
                kind @ (0..3 | 12..) => {
                    let write = if kind < 3 { Inode::write } else { write_direct };
                    assert_eq!(write(file, offset, &vec![byte; len]), Ok(len));
                    expected.resize(size.max(end), 0);
                    expected[start..end].fill(byte);
                }
                3 => {
                    file.truncate(offset).unwrap();
                    expected.resize(start, 0);
                }
                4 => {
                    file.fallocate(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, len as u64).unwrap();
                    expected[inside].fill(0);
                }
                5 => {
                    file.fallocate(0, offset, len as u64).unwrap();
                    expected.resize(size.max(end), 0);
                }
                6 if start < size => {
                    shared_page(file, offset / PAGE).write(start % 4096, &[byte]);
                    expected[start] = byte;
                }
                7 => {
                    file.sync_range(WHOLE, All).unwrap();
                    assert!(disk.platter().bytes_of(file) == expected, "step {step}");
                }
                8 => file.sync_range(offset..end as u64, Direct).unwrap(),
                9 => _ = unikiln_fs::reclaim(3),
                kind => {
                    let (mut bytes, read) =
                        (vec![0xee; len], if kind == 10 { read_direct } else { Inode::read });
                    let len = read(file, offset, &mut bytes).unwrap();
                    assert!(bytes[..len] == expected[inside], "step {step}");
                }
            }
        }
    });
}

#[test]
fn a_file_may_be_larger_than_memory() {
    with_file(CAPACITY, |_, disk, file| {
        let pages = 3 * unikiln_hal::memory_use().total_pages as u64 / 2;
        for index in 0..pages {
            assert_eq!(file.write(index * PAGE, &index.to_le_bytes().repeat(512)), Ok(4096));
        }
        assert!(unikiln_hal::has_room_for(2 << 20), "the cache leaves room for others");
        for index in 0..pages {
            let mut bytes = [0; 8];
            assert_eq!((file.read(index * PAGE + 80, &mut bytes), bytes), (Ok(8), index.to_le_bytes()));
        }
        assert!((disk.platter().reads.len() as u64) < pages / 20, "it reads ahead");
    });
}

#[test]
fn only_a_reader_that_goes_straight_on_is_read_ahead_of() {
    with_file(1000, |_, disk, file| {
        file.write(0, &[1; 600 * 4096]).unwrap();
        file.sync_range(WHOLE, Direct).unwrap();
        assert_eq!((frames_used(), disk.platter().reads.len()), (0, 0));
        for index in [500, 300].into_iter().chain(100..130) {
            file.read(index * PAGE, &mut [0; 4096]).unwrap();
        }
        assert_eq!(disk.platter().reads, [1, 1, 1, 8, 16, 32]);
    });
}

#[test]
fn a_full_disk_refuses_the_write_itself_but_can_be_overwritten() {
    with_file(2, |fs, _, file| {
        assert_eq!(file.write(0, &pattern(9000)), Ok(8192));
        assert_eq!((errno(file.write(8192, b"x")), file.stat().blocks), (ENOSPC, 16));
        file.sync_range(WHOLE, Direct).unwrap();
        assert_eq!(file.write(0, &pattern(8192)), Ok(8192));
        file.truncate(0).unwrap();
        // A file that is deleted while it is open gives its room to whoever next needs it.
        let other = fs.at("/w/e/other").mknod(0o644, 0).unwrap();
        other.write(0, &pattern(8192)).unwrap();
        fs.at("/w/e/other").unlink().unwrap();
        assert_eq!(errno(file.write(0, b"x")), ENOSPC);
        drop(other);
        assert_eq!(file.write(0, b"x"), Ok(1));
    });
}

#[test]
fn pages_whose_write_failed_are_kept_and_written_later() {
    with_file(10, |_, disk, file| {
        file.write(0, &pattern(9000)).unwrap();
        disk.platter().is_failing = true;
        assert_eq!((errno(unikiln_fs::write_back_all()), errno(file.sync_range(WHOLE, Data))), (EIO, EIO));
        assert!(!unikiln_fs::reclaim(10));
        disk.platter().is_failing = false;
        unikiln_fs::write_back_all().unwrap();
        assert_eq!((disk.platter().bytes_of(file), unikiln_fs::has_unwritten()), (pattern(9000), false));
    });
}

#[test]
fn a_mapped_page_is_writable_only_while_it_is_dirty() {
    with_file(10, |_, _, file| {
        file.truncate(3 * PAGE).unwrap();
        let mapped = shared_page(file, 1);
        file.sync_range(WHOLE, Direct).unwrap();
        assert_eq!(UNMAPPED.take(), [(file.number(), PAGE..2 * PAGE, Unmap::Shared)]);
        assert!(
            matches!(file.page(1, Purpose::SharedRead), Ok(FilePage::ReadOnly(frame)) if frame.id() == mapped.id())
        );
        assert!(matches!(file.page(1, Purpose::SharedWrite), Ok(FilePage::OnDisk)));
    });
}

#[test]
fn readers_never_see_a_page_go_back_while_it_is_written_and_evicted() {
    const WRITES: u64 = 20_000;
    with_file(100, |_, disk, file| {
        file.truncate(4 * PAGE).unwrap();
        let written = std::sync::atomic::AtomicU64::new(0);
        let latest = || written.load(std::sync::atomic::Ordering::SeqCst);
        std::thread::scope(|scope| {
            for read in [Inode::read, read_direct] {
                scope.spawn(move || {
                    while latest() < WRITES {
                        let (least, mut bytes) = (latest(), [[0; 8]; 512]);
                        read(file, least % 4 * PAGE, bytes.as_flattened_mut()).unwrap();
                        assert!(u64::from_le_bytes(bytes[0]) >= least);
                    }
                });
            }
            scope.spawn(|| {
                while latest() < WRITES {
                    unikiln_fs::reclaim(4);
                    std::thread::yield_now();
                }
            });
            for count in 1..=WRITES {
                let write = if count % 3 == 0 { Inode::write } else { write_direct };
                write(file, count % 4 * PAGE, &count.to_le_bytes().repeat(512)).unwrap();
                file.sync_range(WHOLE, Direct).unwrap();
                written.store(count, std::sync::atomic::Ordering::SeqCst);
            }
        });
        assert_eq!(disk.platter().bytes_of(file)[..8], WRITES.to_le_bytes());
    });
}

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
    Entry, Errno, FilePage, FileSystem, Inode, Location, Mount, Named, Nature, Purpose, Result, Stat, Store,
    Time, Unmap,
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
            platter.file(inode).pages.get(&index).inspect(|page| frame.write(0, page));
        }
        drop(platter);
        // Others may change the file before the pages are in the cache.
        std::thread::yield_now();
        Ok(())
    }

    fn reserve(&self, inode: &Inode, index: u64) -> Result<bool> {
        let mut platter = self.platter();
        let is_hole = !platter.file(inode).pages.contains_key(&index);
        if is_hole && platter.used() + platter.reserved >= platter.capacity {
            return Err(Errno(ENOSPC));
        }
        platter.reserved += u64::from(is_hole);
        Ok(is_hole)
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
            match random.u8(..12) {
                0..3 => {
                    assert_eq!(file.write(offset, &vec![byte; len]), Ok(len));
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
                        (vec![0xee; len], if kind == 10 { Inode::read_direct } else { Inode::read_to });
                    let len = read(file, offset, len, &mut &mut bytes[..]).unwrap();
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
            for read in [Inode::read_to, Inode::read_direct] {
                scope.spawn(move || {
                    while latest() < WRITES {
                        let (least, mut bytes) = (latest(), [0; 8]);
                        read(file, least % 4 * PAGE, 8, &mut &mut bytes[..]).unwrap();
                        assert!(u64::from_le_bytes(bytes) >= least);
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
                file.write(count % 4 * PAGE, &count.to_le_bytes().repeat(512)).unwrap();
                file.sync_range(WHOLE, Direct).unwrap();
                written.store(count, std::sync::atomic::Ordering::SeqCst);
            }
        });
        assert_eq!(disk.platter().bytes_of(file)[..8], WRITES.to_le_bytes());
    });
}

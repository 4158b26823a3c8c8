//! Damaged volumes: each is refused by name and left untouched, or gives errors. None causes a panic.

use crate::disk::Disk;
use crate::driver::{Driver, FILE, options};
use crate::operations::{FORMATS, Operation};
use fastrand::Rng;
use std::sync::Arc;
use unikiln_ext4::{Error, Name, Options, ROOT};

#[track_caller]
pub fn refusal(disk: &Arc<Disk>) -> String {
    let disk = disk.copy();
    let error = Driver::open_with(&disk, options()).err().expect("the volume is refused");
    assert!(disk.state().events.is_empty());
    error.to_string()
}

#[test]
fn damage_is_named() {
    let damaged = |offset: usize| {
        let disk = Disk::formatted(8, "-b 1024");
        disk.state().bytes[offset] ^= 1;
        refusal(&disk)
    };
    assert_eq!(damaged(1024 + 0x38), "holds no ext4 filesystem");
    assert_eq!(damaged(1024 + 4), "is damaged (the superblock): repair it with e2fsck");
    assert_eq!(damaged(2048 + 12), "is damaged (a group descriptor): repair it with e2fsck");
    assert_eq!(refusal(&Disk::holding(Vec::new())), "holds no ext4 filesystem");

    let disk = Disk::formatted(8, "");
    disk.state().bytes.truncate(7 << 20);
    assert!(refusal(&disk).contains("larger than its device"));
    for (command, what) in [
        ("ssv state 2", "marked as having errors"),
        ("ssv last_orphan 3", "orphan"),
        ("clri <2>", "an inode"),
    ] {
        let disk = Disk::formatted(8, "");
        disk.debugfs(command);
        assert!(refusal(&disk).contains(what), "{command}");
    }
}

#[test]
fn damage_to_a_committed_transaction_is_not_taken_for_the_end_of_the_log() {
    let disk = Disk::formatted(8, "-b 1024");
    let mut driver = Driver::open(&disk);
    disk.state().events.clear();
    let mut first = Vec::new();
    for name in ["first", "second"] {
        driver.create(name, FILE, b"").unwrap();
        driver.commit().unwrap();
        if first.is_empty() {
            first = disk.state().events.clone();
        }
    }
    for event in first {
        let crate::disk::Event::Write(offset, _) = event else { continue };
        let copy = disk.copy();
        copy.state().bytes[offset + 700] ^= 1;
        assert!(refusal(&copy).contains("the journal"));
    }
}

#[test]
fn damage_that_is_found_later_stops_all_changes() {
    let disk = Disk::formatted(8, "");
    disk.debugfs("mkdir folder\nzap_block -f folder -o 100 -l 1 -p 1 0");
    let mut driver = Driver::open(&disk);
    assert_eq!(driver.create("folder/file", FILE, b""), Err(Error::Damaged("a folder")));
    assert_eq!(driver.create("file", FILE, b""), Err(Error::Damaged("a folder")));
    assert_eq!(driver.journal.close(&mut driver.volume), Err(Error::Damaged("a folder")));
    assert!(refusal(&disk).contains("marked as having errors"));
}

/// Reads all that it can reach, whatever errors it meets.
fn explore(driver: &mut Driver) {
    let (volume, mut folders) = (&mut driver.volume, vec![ROOT]);
    for _ in 0..50 {
        let (Some(folder), mut names) = (folders.pop(), Vec::new()) else { return };
        _ = volume.list(folder, 0, &mut |entry| {
            names.push(entry.name.to_vec());
            true
        });
        for name in names {
            let Ok(Some(stat)) = volume.lookup(Name { folder, name: &name }) else { continue };
            _ = (
                volume.read_link(stat.inode),
                volume.attribute_names(stat.inode),
                volume.map(stat.inode, stat.size / 2),
            );
            folders.extend(volume.parent(stat.inode).map(|_| stat.inode));
        }
    }
}

#[test]
fn no_damage_causes_a_panic() {
    // A checksum that is always the same lets every mutation through, to the checks behind it.
    let blind = Options { crc32c: |_, _| 0, ..options() };
    for (index, (mebibytes, format)) in FORMATS.into_iter().enumerate() {
        let (disk, mut random) = (
            Disk::formatted(mebibytes, &format!("{format} -O ^metadata_csum_seed,^metadata_csum")),
            Rng::with_seed(index as u64),
        );
        if index % 2 == 1 {
            enable_blank_checksums(&disk);
        }
        let mut driver = Driver::open_with(&disk, blind).unwrap();
        (0..2000).for_each(|_| _ = Operation::random(&mut random).apply(&mut driver));
        driver.commit().unwrap();
        let probe = disk.copy();
        explore(&mut Driver::open_with(&probe, blind).unwrap());
        let (places, base) = (probe.state().reads.clone(), disk.state().bytes.clone());
        let disk = disk.copy();
        for _ in 0..crate::count("UNIKILN_EXT4_MUTATIONS", 2000) / 4 {
            let mut touched = Vec::new();
            for _ in 0..random.u32(1..6) {
                let (start, bytes) = places[random.usize(..places.len())];
                let within = if random.bool() { 128 } else { bytes };
                let at = start + random.usize(..within);
                let byte = &mut disk.state().bytes[at];
                *byte = [0, 0xff, random.u8(..), *byte ^ 1 << random.u8(..8), byte.wrapping_add(1)]
                    [random.usize(..5)];
                touched.push(at..at + 1);
            }
            match Driver::open_with(&disk, blind) {
                Ok(mut driver) => {
                    explore(&mut driver);
                    (0..100).for_each(|_| _ = Operation::random(&mut random).apply(&mut driver));
                    _ = driver.journal.close(&mut driver.volume);
                }
                Err(error) => assert!(disk.state().events.is_empty(), "written to, and then it {error}"),
            }
            let mut state = disk.state();
            state.reads.clear();
            for event in std::mem::take(&mut state.events) {
                if let crate::disk::Event::Write(at, bytes) = event {
                    touched.push(at..at + bytes.len());
                }
            }
            touched.into_iter().for_each(|range| state.bytes[range.clone()].copy_from_slice(&base[range]));
        }
    }
}

/// Turns on `metadata_csum` with every checksum zero. Only the root folder lacks the tail that it then needs.
fn enable_blank_checksums(disk: &Disk) {
    let text = disk.debugfs("rmdir lost+found\nblocks /");
    let root: usize = text.lines().find_map(|line| line.trim().parse().ok()).unwrap();
    let bytes = &mut disk.state().bytes;
    let size = 1024 << bytes[1024 + 0x18];
    bytes[1024 + 0x65] |= 4;
    let block = &mut bytes[root * size..][..size];
    block[16..18].copy_from_slice(&(size as u16 - 24).to_le_bytes());
    block[size - 8..size - 4].copy_from_slice(&[12, 0, 0, 0xde]);
}

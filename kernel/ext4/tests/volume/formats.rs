//! Volumes as other tools make and leave them.

use crate::damage::refusal;
use crate::disk::Disk;
use crate::driver::{Driver, FILE, FOLDER, stamped};
use unikiln_ext4::{Metadata, Name, NewInode, ROOT, Time};

#[test]
fn a_feature_that_we_lack_is_named() {
    for feature in
        ["inline_data", "bigalloc", "encrypt", "casefold", "quota", "ea_inode", "large_dir", "verity"]
    {
        let disk = Disk::formatted(16, &format!("-O {feature}"));
        assert_eq!(refusal(&disk), format!("uses {feature}, which this kernel lacks"));
    }
    for feature in ["has_journal", "extent", "dir_index"] {
        let disk = Disk::formatted(8, &format!("-O ^64bit,^{feature}"));
        assert_eq!(refusal(&disk), format!("lacks the feature {feature}, which this kernel needs"));
    }
}

#[test]
fn folders_that_e2fsprogs_made_are_read_and_changed() {
    let source = tempfile::tempdir().unwrap();
    let name = |number: u32| format!("ü{number}-{}", "x".repeat(number as usize % 90));
    (0..600).for_each(|number| {
        std::fs::write(source.path().join(name(number)), stamped([number; 3], 1024)).unwrap()
    });
    for (is_indexed, is_unsigned) in [(false, false), (true, false), (true, true)] {
        let disk = Disk::formatted(16, &format!("-L data -d {}", source.path().display()));
        assert_eq!(unikiln_ext4::label(&*disk).unwrap()[..5], *b"data\0");
        if is_unsigned {
            disk.debugfs("ssv flags 2");
        }
        if is_indexed {
            disk.change_with("e2fsck", &["-fyD"]);
        }
        let mut driver = Driver::open(&disk);
        let tree = driver.tree();
        assert_eq!(tree.len(), 600);
        (0..600).for_each(|number| assert_eq!(tree[&name(number)].stamps[&0], [number; 3]));
        (0..300).for_each(|number| driver.remove(&name(number)).unwrap());
        (600..1200).for_each(|number| _ = driver.create(&name(number), FILE, b"").unwrap());
        assert_eq!(driver.tree().len(), 900);
        driver.close("after changes");
    }
}

#[test]
fn e2fsprogs_reads_what_we_store() {
    let disk = Disk::formatted(8, "");
    let mut driver = Driver::open(&disk);
    let inode = driver.create("file", FILE, b"").unwrap();
    let time = |seconds| Time { seconds, nanoseconds: 999_999_999 };
    let metadata = Metadata {
        mode: 0o104750,
        uid: 100_000,
        gid: 70_000,
        atime: time(-5),
        mtime: time(1 << 32),
        ctime: time(1 << 31),
    };
    driver.volume.set_attribute(inode, b"user.short", Some(b"in the inode"), 0).unwrap();
    driver.volume.set_attribute(inode, b"security.long", Some(&[b'v'; 300]), 0).unwrap();
    driver.volume.set_metadata(inode, &metadata).unwrap();
    let device = NewInode { mode: 0o020600, rdev: 0x0010_0803, ..NewInode::default() };
    driver.volume.create(Name { folder: ROOT, name: b"device" }, &device).unwrap();
    driver.close("with attributes");

    let text =
        disk.debugfs("stat file\nstat device\nea_get file security.long\nea_set file user.theirs hello");
    for expected in
        ["04750", "User: 100000", "Group: 70000", " 2106", " 2038", "in the inode", "(300)", "08:259"]
    {
        assert!(text.contains(expected), "{expected} is not in:\n{text}");
    }
    let mut driver = Driver::open(&disk);
    assert_eq!(driver.find("file").unwrap().metadata, metadata);
    assert_eq!(driver.find("device").unwrap().rdev, device.rdev);
    assert_eq!(driver.volume.attribute(inode, b"user.theirs").unwrap(), b"hello");
}

#[test]
fn a_journal_with_revoked_and_escaped_blocks_is_replayed() {
    for open in ["jo", "jo -c -v 3"] {
        let (disk, source) = (Disk::formatted(8, "-b 1024"), tempfile::NamedTempFile::new().unwrap());
        let block = [&[0xc0, 0x3b, 0x39, 0x98][..], &[7; 1020]].concat();
        std::fs::write(source.path(), block.repeat(3)).unwrap();
        let source = source.path().display();
        disk.debugfs(&format!(
            "{open}\njw -b 8000,8001,8002 {source}\njw -r 8001\njw -b 8003 -c {source}\njc"
        ));
        let theirs = disk.copy();
        theirs.change_with("e2fsck", &["-p"]);
        Driver::open(&disk).close(open);
        let blocks = |disk: &Disk| disk.state().bytes[8000 * 1024..8004 * 1024].to_vec();
        assert!(blocks(&disk) == blocks(&theirs));
        assert!(blocks(&disk)[4..1024] == block[4..] && blocks(&disk)[1024..2048] == [0xa5; 1024]);
    }
}

#[test]
fn a_large_default_volume_works_and_its_usage_is_true() {
    let disk = Disk::formatted(520, "");
    let mut driver = Driver::open(&disk);
    let before = driver.volume.usage();
    driver.create("folder", FOLDER, b"").unwrap();
    let inode = driver.create("folder/file", FILE, b"").unwrap();
    let (mut offset, end) = (0, 400 << 20);
    while offset < end {
        offset += driver
            .call(|volume| volume.allocate(inode, offset..end, unikiln_ext4::Claim::Unreserved))
            .unwrap()
            .bytes;
    }
    driver.volume.mark_written(inode, 0..end).unwrap();
    let (after, blocks) = (driver.volume.usage(), driver.volume.stat(inode).unwrap().blocks / 8);
    assert_eq!(
        (before.free_blocks - after.free_blocks, before.free_inodes - after.free_inodes),
        (blocks + 1, 2)
    );
    driver.close("with long extents");
    let text = disk.debugfs("stats -h");
    let field = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok()).unwrap()
    };
    assert_eq!(after.blocks, field("Block count:") - field("Overhead clusters:"));
    assert_eq!((after.block_bytes, after.free_blocks), (4096, field("Free blocks:")));
}

#[test]
fn the_folder_that_e2fsck_makes_has_no_extents_and_can_be_used() {
    let disk = Disk::formatted(8, "");
    disk.debugfs("rmdir lost+found");
    disk.change_with("e2fsck", &["-fp"]);
    assert!(disk.debugfs("stat lost+found").contains("BLOCKS:"));
    let mut driver = Driver::open(&disk);
    (0..100).for_each(|number| _ = driver.create(&format!("lost+found/file{number}"), FILE, b"").unwrap());
    let folder = driver.find("lost+found").unwrap().inode;
    assert_eq!(driver.names(folder).len(), 100);
    driver.close("with a folder that was converted");
}

//! Full volumes, deep trees, large folders and a small cache.

use crate::disk::Disk;
use crate::driver::{Driver, FILE, FOLDER, options};
use fastrand::Rng;
use linux_raw_sys::errno::{EFBIG, ENOSPC};
use std::cell::{RefCell, RefMut};
use unikiln_ext4::{Claim, Error, Options, with_unlocked_reads};

const FULL: Error = Error::Errno(ENOSPC);

#[test]
fn a_full_volume_keeps_its_reservations_and_gives_all_space_back() {
    let disk = Disk::formatted(4, "-b 1024");
    let mut driver = Driver::open(&disk);
    let empty = driver.volume.usage();
    for _ in 0..3 {
        let [promised, filler] = ["promised", "filler"].map(|name| driver.create(name, FILE, b"").unwrap());
        driver.call(|volume| volume.reserve(200)).unwrap();
        assert_eq!(driver.write(filler, 0, 1 << 20), Err(FULL));
        assert_eq!(driver.volume.usage().available_blocks, 0);
        assert_eq!(driver.call(|volume| volume.reserve(1)), Err(FULL));
        assert_eq!(driver.create("folder", FOLDER, b""), Err(FULL));
        // Scattered blocks need the most room for their tree.
        for offset in (0..200).map(|block| block * 2048) {
            driver.call(|volume| volume.allocate(promised, offset..offset + 1024, Claim::Reserved)).unwrap();
            driver.volume.unreserve(1);
        }
        ["promised", "filler"].into_iter().for_each(|name| driver.remove(name).unwrap());
        assert_eq!(driver.volume.usage(), empty);
    }
    let made = (0..).take_while(|number| driver.create(&format!("{number}"), FILE, b"").is_ok()).count();
    assert_eq!(made as u64, empty.free_inodes);
    driver.close("with no inode left");
}

#[test]
fn an_extent_tree_grows_deep_and_shrinks_again() {
    let disk = Disk::formatted(32, "-b 1024");
    let (mut driver, mut random) = (Driver::open(&disk), Rng::with_seed(1));
    let (inode, empty) = (driver.create("file", FILE, b"").unwrap(), driver.volume.usage());
    let mut blocks: Vec<u64> = (0..8000).map(|block| block * 2).chain([u64::from(u32::MAX) - 1]).collect();
    random.shuffle(&mut blocks);
    blocks.iter().for_each(|&block| driver.write(inode, block, 1).unwrap());
    assert_eq!(driver.write(inode, u32::MAX.into(), 1), Err(Error::Errno(EFBIG)));
    let mut kept = blocks.split_off(5000);
    blocks
        .iter()
        .for_each(|&at| driver.call(|volume| volume.punch(inode, at * 1024..at * 1024 + 1024)).unwrap());
    kept.sort();
    assert!(driver.tree()["file"].stamps.keys().eq(&kept));
    driver.close("with a deep tree");
    assert!(disk.debugfs("ex file").contains(" 2/ 2 "));
    let mut driver = Driver::open(&disk);
    driver.call(|volume| volume.truncate(inode, 0)).unwrap();
    assert_eq!(driver.volume.usage(), empty);
    driver.close("emptied");
}

#[test]
fn a_listing_sees_each_old_name_once_while_the_folder_grows_two_levels() {
    let disk = Disk::formatted(16, "-b 1024");
    let mut driver = Driver::open(&disk);
    let (folder, file) =
        (driver.create("big", FOLDER, b"").unwrap(), driver.create("file", FILE, b"").unwrap());
    let add = |driver: &mut Driver, name: String| {
        driver
            .call(|volume| volume.link(unikiln_ext4::Name { folder, name: name.as_bytes() }, file))
            .unwrap();
    };
    (0..20).for_each(|number| add(&mut driver, format!("old{number}")));
    let (mut position, mut seen, mut added) = (0, Vec::new(), 0..6000);
    loop {
        let mut next = None;
        let mut take = |entry: unikiln_ext4::Entry| {
            next = entry.name.starts_with(b"old").then(|| (entry.name.to_vec(), entry.next));
            next.is_none()
        };
        driver.volume.list(folder, position, &mut take).unwrap();
        let Some((name, after)) = next else { break };
        seen.push(name);
        position = after;
        added.by_ref().take(300).for_each(|number| add(&mut driver, format!("{number:0100}")));
    }
    seen.sort();
    assert!(seen.len() == 20 && seen.windows(2).all(|pair| pair[0] != pair[1]));
    assert_eq!(driver.names(folder).len(), 6020);
    (0..6000).for_each(|number| assert_eq!(driver.find(&format!("big/{number:0100}")).unwrap().inode, file));
    driver.close("with a large folder");
    assert!(disk.debugfs("htree big").contains("Indirect levels: 1"));
}

#[test]
fn files_that_grow_side_by_side_stay_in_few_pieces() {
    let mut driver = Driver::open(&Disk::formatted(64, "-b 4096"));
    let files = ["one", "two"].map(|name| driver.create(name, FILE, b"").unwrap());
    (0..2000).for_each(|block| files.into_iter().for_each(|inode| driver.write(inode, block, 1).unwrap()));
    let (mut offset, mut pieces) = (0, 0);
    while offset < 2000 * 4096 {
        (offset, pieces) = (offset + driver.volume.map(files[0], offset).unwrap().bytes, pieces + 1);
    }
    assert!(pieces < 25, "{pieces}");
}

#[test]
fn a_block_that_was_read_before_a_checkpoint_is_read_again() {
    let disk = Disk::formatted(8, "-b 1024");
    let mut driver = Driver::open(&disk);
    let folder = driver.create("folder", FOLDER, b"").unwrap();
    (0..300).for_each(|number| _ = driver.create(&format!("{number}"), FOLDER, b"").unwrap());
    driver.close("with many folders");
    let driver = RefCell::new(Driver::open_with(&disk, Options { cache_bytes: 0, ..options() }).unwrap());
    driver.borrow_mut().volume.stat(folder).unwrap();

    // Once the folder's block has been read, another thread changes it, and then crowds it out of the cache.
    let mut turns = 0;
    let lock = || {
        let mut driver = driver.borrow_mut();
        turns += 1;
        if turns == 2 {
            driver.create("folder/new", FILE, b"").unwrap();
            (0..300).for_each(|number| _ = driver.create(&format!("{number}/file"), FILE, b"").unwrap());
            driver.volume.stat(folder).unwrap();
        }
        RefMut::map(driver, |driver| &mut driver.volume)
    };
    let name = unikiln_ext4::Name { folder, name: b"new" };
    with_unlocked_reads(lock, &mut |volume| volume.lookup(name).map(|found| assert!(found.is_some())))
        .unwrap();
    assert!(turns > 2);
}

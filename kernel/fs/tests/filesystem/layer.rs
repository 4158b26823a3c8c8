//! What the writable layer costs, and what happens when it runs out.

use crate::support::*;
use linux_raw_sys::errno::{EFAULT, EFBIG, EINVAL, ENOENT, ENOSPC, ENXIO};
use linux_raw_sys::general::{O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TMPFILE};
use unikiln_fs::{Errno, FilePage, Follow, Page, User};

#[test]
fn a_write_copies_up_only_its_page() {
    let mut fs = sample();
    let (file, mut expected) = (find(&fs, "/w/b"), pattern(3 * 4096 + 100));
    fs.write(file, 5000, b"new").unwrap();
    expected[5000..5003].copy_from_slice(b"new");
    assert_eq!(contents(&fs, find(&fs, "/w/a/d")), expected);
    assert_eq!((fs.usage().free_pages, FREE_FRAMES.get()), (CAPACITY - 1, CAPACITY - 1));
    assert!(matches!(
        (fs.page(file, 0), fs.page(file, 1)),
        (Ok(FilePage::Image(_)), Ok(FilePage::Memory(_)))
    ));
}

#[test]
fn only_unchanged_bytes_are_found_in_the_image() {
    let mut fs = sample();
    let (file, expected) = (find(&fs, "/w/b"), pattern(3 * 4096 + 100));
    assert_eq!(fs.in_image(file, 7), Ok(&expected[7..3 * 4096]));
    assert_eq!(fs.in_image(file, 3 * 4096 + 7), Ok(&expected[3 * 4096 + 7..]));
    fs.truncate(file, 9000).unwrap();
    fs.truncate(file, 20_000).unwrap();
    fs.write(file, 5000, b"new").unwrap();
    let found = [7, 4096, 8200, 9000, 1 << 40].map(|offset| fs.in_image(file, offset).unwrap());
    assert_eq!(found, [&expected[7..4096], &[], &expected[8200..9000], &[], &[]]);
}

#[test]
fn a_hole_takes_no_memory() {
    let mut fs = sample();
    let file = fs.anonymous(User::ROOT, 0o600).unwrap();
    let last = i64::MAX as u64 - 1;
    assert_eq!(fs.write(file, last, b"x"), Ok(1));
    assert_eq!(fs.stat(file).map(|stat| (stat.size, stat.blocks)), Ok((last + 1, 8)));
    assert!(matches!(fs.page(file, 1 << 30), Ok(FilePage::Partial([]))));
    assert_eq!(fs.write(file, last, b"xy"), Err(Errno(EINVAL)));
    assert_eq!(fs.fallocate(file, 0, last, 2), Err(Errno(EFBIG)));
}

#[test]
fn a_shared_page_is_the_file() {
    let mut fs = sample();
    let file = find(&fs, "/w/c/a");
    let page = fs.shared_page(file, 0).unwrap();
    page.write(0, b"map");
    fs.write(file, 3, b"ped").unwrap();
    let mut mapped = [0; 10];
    page.read(0, &mut mapped);
    assert_eq!((&mapped, &contents(&fs, file)[..]), (b"mapped\x07\x08\x09\x0a", &mapped[..]));
    assert_eq!(fs.shared_page(file, 1).err(), Some(Errno(ENXIO)));
}

#[test]
fn an_unlinked_file_lives_until_its_last_release() {
    let mut fs = sample();
    let empty = fs.usage();
    let file = fs.open(at("/new"), O_CREAT | O_RDWR, 0o600).unwrap();
    fs.open(at("/new"), O_RDONLY, 0).unwrap();
    fs.write(file, 0, &pattern(9000)).unwrap();
    fs.unlink(at("/new")).unwrap();
    fs.release(file);
    assert_eq!((contents(&fs, file), fs.stat(file).unwrap().links), (pattern(9000), 0));
    assert_eq!(fs.link(file, at("/again")), Err(Errno(ENOENT)));
    fs.release(file);
    assert_eq!((fs.stat(file), fs.usage(), FREE_FRAMES.get()), (Err(Errno(ENOENT)), empty, CAPACITY));
}

#[test]
fn a_temporary_file_can_be_linked_unless_exclusive() {
    let mut fs = sample();
    let exclusive = fs.open(at("/w"), O_TMPFILE | O_RDWR | O_EXCL, 0o600).unwrap();
    assert_eq!(fs.link(exclusive, at("/kept")), Err(Errno(ENOENT)));
    let file = fs.open(at("/w"), O_TMPFILE | O_RDWR, 0o600).unwrap();
    fs.link(file, at("/kept")).unwrap();
    fs.release(file);
    assert_eq!(find(&fs, "/kept"), file);
}

#[test]
fn a_full_layer_gives_a_short_write_and_then_enospc() {
    let image = image_of(sample_tree().path(), &[]);
    for (capacity, frames) in [(2, CAPACITY), (CAPACITY, 2)] {
        FREE_FRAMES.set(frames);
        let mut fs = Fs::mount(image, capacity, now).unwrap();
        let file = fs.anonymous(User::ROOT, 0).unwrap();
        assert_eq!(fs.write(file, 0, &pattern(9000)), Ok(8192));
        assert_eq!(fs.write(file, 8192, b"x"), Err(Errno(ENOSPC)));
        fs.truncate(file, 1).unwrap();
        assert_eq!(fs.write(file, 8192, b"x"), Ok(1));
    }
}

#[test]
fn an_allocation_that_cannot_fit_takes_nothing() {
    let mut fs = sample();
    let file = fs.anonymous(User::ROOT, 0).unwrap();
    assert_eq!(fs.fallocate(file, 0, 0, 1 << 60), Err(Errno(ENOSPC)));
    assert_eq!((fs.usage().free_pages, fs.stat(file).unwrap().size), (CAPACITY, 0));
}

#[test]
fn inodes_run_out_too() {
    let mut fs = Fs::mount(image_of(sample_tree().path(), &[]), 1, now).unwrap();
    fs.mkdir(at("/one"), 0o755).unwrap();
    assert_eq!(fs.mkdir(at("/two"), 0o755), Err(Errno(ENOSPC)));
    assert_eq!(fs.lookup(at("/two"), Follow::No), Err(Errno(ENOENT)));
    fs.rmdir(at("/one")).unwrap();
    fs.mkdir(at("/two"), 0o755).unwrap();
}

#[test]
fn a_failing_source_or_sink_gives_the_count_so_far() {
    let mut fs = sample();
    let file = fs.anonymous(User::ROOT, 0).unwrap();
    let mut whole_pages = |piece: &mut [u8]| {
        piece.fill(1);
        if piece.len() == 4096 { Ok(()) } else { Err(Errno(EFAULT)) }
    };
    assert_eq!(fs.write_with(file, 0, 5000, &mut whole_pages), Ok(4096));
    assert_eq!(fs.write_with(file, 4096, 10, &mut whole_pages), Err(Errno(EFAULT)));
    fs.truncate(file, 5000).unwrap();
    assert_eq!(contents(&fs, file)[4095..4098], [1, 0, 0], "a failed piece leaves nothing behind");
    assert_eq!(fs.read_with(file, 0, 5000, &mut |piece| whole_pages(&mut piece.to_vec())), Ok(4096));
    assert_eq!(
        fs.read_with(file, 1, 5000, &mut |piece| whole_pages(&mut piece.to_vec())),
        Err(Errno(EFAULT))
    );
}

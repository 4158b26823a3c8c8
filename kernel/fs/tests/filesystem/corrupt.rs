//! Whatever is wrong with an image, operations end, and none panics.

use crate::operation::{Operation, pick, random_path};
use crate::support::*;
use fastrand::Rng;
use linux_raw_sys::errno::EIO;
use unikiln_fs::{At, File, Location, Purpose, User};

/// Reads all that can be reached, and counts the `EIO`s.
fn explore(fs: &Fs, inode: &Location, depth: u32) -> usize {
    let _ = (
        inode.readlink(0),
        inode.path(&fs.root),
        inode.page(3, Purpose::Private),
        inode.read(0, &mut [0; 16384]),
    );
    let (mut errors, mut cookie) = (0, 2);
    while let (1.., Ok(Some(entry))) =
        (depth, entry_from(inode, cookie).inspect_err(|error| errors += usize::from(error.0 == EIO)))
    {
        assert!(entry.next > cookie);
        cookie = entry.next;
        errors += child(inode, &entry.name).map_or(1, |child| explore(fs, &child, depth - 1));
    }
    errors
}

fn exercise(image: &'static [u8], random: &mut Rng) -> usize {
    let Ok(fs) = Fs::mount(image, CAPACITY) else { return 1 };
    let errors = explore(&fs, &fs.root, 4);
    let mut file = File::from(fs.root.clone());
    for _ in 0..100 {
        let (operation, path) = (Operation::random(random, &[User::ROOT]), random_path(random));
        let (path, mut opened) = (if random.bool() { format!("/w/{path}") } else { path }, None);
        let _ = operation.apply(At { folder: &file, ..fs.at(&path) }, &mut opened);
        file = opened.unwrap_or(file);
    }
    errors + explore(&fs, &fs.root, 4)
}

#[test]
fn damaged_metadata() {
    let image = image_of(sample_tree().path(), &["-T0", "-Eforce-inode-compact"]);
    let extended = image_of(sample_tree().path(), &["-T0", "-Eforce-inode-extended"]);
    let mut detected = 0;
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let damaged = pick(random, &[image, extended]).to_vec().leak();
        for _ in 0..random.u8(1..20) {
            let (start, len) = (random.usize(1024..2800), pick(random, &[1, 1, 1, 2, 8]));
            let any = random.u8(..);
            damaged[start..start + len].fill(pick(random, &[0, 0xff, any, any]));
        }
        detected += usize::from(exercise(damaged, random) > 0);
    }
    assert!(detected > 500, "the damage reaches what is read: {detected}");
}

#[test]
fn an_image_cut_short() {
    let image = image_of(sample_tree().path(), &["-Enoinline_data"]);
    for len in (0..image.len() - 4096).step_by(61) {
        let errors = exercise(&image[..len], &mut Rng::with_seed(len as u64));
        assert!(errors > 0, "{len} bytes");
    }
}

#[test]
fn a_folder_inside_itself_cannot_be_removed_or_moved() {
    let image = image_of(sample_tree().path(), &["-Enoinline_data"]);
    let sound = mount(image);
    let slot = |path| (sound.find(path).number() - 1).to_le_bytes();
    let damaged = image.to_vec().leak();
    // A folder opens with the entries for `.` and `..`, and then here `a`, of 12 bytes each.
    let is_the_folder = |bytes: &[u8]| bytes[..8] == slot("/w/a") && bytes[12..] == slot("/w");
    let start = image.windows(20).position(is_the_folder).unwrap();
    damaged[start + 24..start + 32].copy_from_slice(&slot("/w/a"));
    let fs = mount(damaged);
    assert_eq!(fs.path_of(&fs.find("/w/a/a/a/..")), "/w");
    assert_eq!(errno(fs.at("/w/a/a").rmdir()), EIO);
    assert_eq!(errno(fs.at("/w/e").rename(&fs.at("/w/a/a"), 0)), EIO);
}

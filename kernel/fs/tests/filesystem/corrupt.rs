//! Whatever is wrong with an image, operations end, and none panics.

use crate::operation::{Operation, pick, random_path};
use crate::support::*;
use fastrand::Rng;
use linux_raw_sys::errno::EIO;
use unikiln_fs::{At, Errno, Inode, User};

/// Reads all that can be reached, and counts the `EIO`s.
fn explore(fs: &Fs, inode: Inode, depth: u32) -> usize {
    let _ = (fs.readlink(inode), fs.path_of(inode), fs.page(inode, 3), fs.read(inode, 0, &mut [0; 16384]));
    let (mut errors, mut cookie) = (usize::from(fs.stat(inode) == Err(Errno(EIO))), 2);
    while let (1.., Ok(Some(entry))) = (depth, fs.readdir(inode, cookie)) {
        assert!(entry.next > cookie);
        cookie = entry.next;
        errors += explore(fs, entry.inode, depth - 1);
    }
    errors
}

fn exercise(image: &'static [u8], random: &mut Rng) -> usize {
    let Ok(mut fs) = Fs::mount(image, CAPACITY, now) else { return 1 };
    let errors = explore(&fs, fs.root(), 4);
    let mut file = fs.root();
    for _ in 0..100 {
        let (operation, path) =
            (Operation::random(random, &[User::ROOT]), format!("w/{}", random_path(random)));
        let (to_top, folder) = (random.bool(), fs.root());
        let at = At {
            user: User::ROOT,
            root: None,
            folder: if to_top { folder } else { file },
            path: path.as_bytes(),
        };
        let _ =
            operation.apply(&mut fs, At { path: &at.path[if to_top { 0 } else { 2 }..], ..at }, &mut file);
    }
    errors + explore(&fs, fs.root(), 4)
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
fn parents_that_form_a_ring() {
    let image = image_of(sample_tree().path(), &["-Enoinline_data"]);
    let sound = mount(image);
    let slot = |path| (find(&sound, path).0 - 1).to_le_bytes();
    let damaged = image.to_vec().leak();
    // A folder opens with the entries for `.` and `..`, of 12 bytes each.
    let is_the_folder = |bytes: &[u8]| bytes[..8] == slot("/w/a") && bytes[12..] == slot("/w");
    let start = image.windows(20).position(is_the_folder).unwrap();
    damaged[start + 12..start + 20].copy_from_slice(&slot("/w/a/b"));
    assert_eq!(mount(damaged).rename(at("/w/e"), at("/w/a/b/c/e"), 0), Err(Errno(EIO)));
}

//! Rules that the comparison with the host cannot reach: the root, limits, cookies and times.

use crate::support::*;
use linux_raw_sys::errno::{EACCES, EBUSY, EINVAL, ELOOP, ENAMETOOLONG, ENOENT, EPERM};
use linux_raw_sys::general::{S_IFCHR, UTIME_OMIT};
use std::collections::BTreeSet;
use unikiln_fs::{At, Errno, Follow, Time, User};

const GUEST: User = User { uid: 1000, gid: 1000, groups: &[] };

#[test]
fn dot_dot_is_physical_and_stops_at_the_root() {
    let mut fs = sample();
    fs.symlink(at("/w/e/up"), b"../../../w/c/").unwrap();
    fs.symlink(at("/w/e/root"), b"//").unwrap();
    for (path, same) in
        [("/../..", "/"), ("/w/c/..", "/w/a"), ("/w/e/up/../c", "/w/a/c"), ("/w/e/root/w", "/w")]
    {
        assert_eq!(find(&fs, path), find(&fs, same), "{path}");
    }
    assert_eq!(fs.lookup(at("/w/e/root"), Follow::Yes), Ok(fs.root()));
    assert_eq!(fs.rmdir(at("/")), Err(Errno(EBUSY)));
}

#[test]
fn forty_links_are_followed_however_they_nest() {
    let mut fs = sample();
    fs.mkdir(at("/0"), 0o755).unwrap();
    for number in 1..=41 {
        fs.symlink(at(&format!("/{number}")), format!("{}/.", number - 1).as_bytes()).unwrap();
    }
    assert_eq!(find(&fs, "/40/."), find(&fs, "/0"));
    assert_eq!(fs.lookup(at("/41/."), Follow::No), Err(Errno(ELOOP)));
}

#[test]
fn paths_have_a_greatest_length() {
    let fs = sample();
    assert_eq!(find(&fs, &"/".repeat(4095)), fs.root());
    assert_eq!(fs.lookup(at(&"/".repeat(4096)), Follow::No), Err(Errno(ENAMETOOLONG)));
}

#[test]
fn a_folder_knows_its_path_until_it_is_removed() {
    let mut fs = sample();
    let folder = find(&fs, "/w/a/b/c");
    fs.hold(folder).unwrap();
    assert_eq!((fs.path_of(fs.root()), fs.path_of(folder)), (Ok(b"/".into()), Ok(b"/w/a/b/c".into())));
    fs.rename(at("/w/a/b"), at("/moved"), 0).unwrap();
    assert_eq!(fs.path_of(folder), Ok(b"/moved/c".into()));
    fs.rmdir(at("/moved/c")).unwrap();
    assert_eq!(fs.path_of(folder), Err(Errno(ENOENT)));
}

#[test]
fn a_reader_sees_each_lasting_name_once_while_others_come_and_go() {
    let tree = sample_tree();
    let names: Vec<_> = (0..1000).map(|number| format!("old {number}")).collect();
    names.iter().for_each(|name| std::fs::write(tree.path().join("w/e").join(name), "").unwrap());
    let image = image_of(tree.path(), &[]);
    for seed in 0..10 {
        let (mut fs, mut random) = (mount(image), fastrand::Rng::with_seed(seed));
        let folder = find(&fs, "/w/e");
        let (mut seen, mut lasting) = (BTreeSet::new(), BTreeSet::from_iter(names.clone()));
        let mut cookie = 0;
        while let Some(entry) = fs.readdir(folder, cookie).unwrap() {
            cookie = entry.next;
            assert!(seen.insert(String::from_utf8(entry.name.into()).unwrap()), "seed {seed}");
            // The first change copies the folder up, part of the way through.
            if seen.len() > 50 * seed as usize {
                for name in random.choose_multiple(&names, 2).into_iter().filter(|name| lasting.remove(*name))
                {
                    fs.unlink(at(&format!("/w/e/{name}"))).unwrap();
                }
                if random.u8(..4) == 0 {
                    fs.mkdir(at(&format!("/w/e/new {cookie}")), 0).unwrap();
                }
            }
        }
        assert!(lasting.is_subset(&seen), "seed {seed}");
    }
}

#[test]
fn changes_stamp_the_times_that_linux_does() {
    let mut fs = sample();
    let times = |fs: &Fs, path| {
        let stat = fs.stat(find(fs, path)).unwrap();
        [stat.atime, stat.mtime, stat.ctime].map(|time| time.seconds)
    };
    SECONDS.set(1);
    fs.mkdir(at("/d"), 0o755).unwrap();
    SECONDS.set(2);
    let file = fs.mknod(at("/d/f"), 0o644, 0).unwrap();
    assert_eq!((times(&fs, "/d"), times(&fs, "/d/f")), ([1, 2, 2], [2, 2, 2]));
    SECONDS.set(3);
    fs.write(file, 0, b"x").unwrap();
    SECONDS.set(4);
    fs.rename(at("/d/f"), at("/f"), 0).unwrap();
    assert_eq!((times(&fs, "/d"), times(&fs, "/f")), ([1, 4, 4], [2, 3, 4]));
    SECONDS.set(5);
    let time = |nanoseconds| Time { seconds: -9, nanoseconds };
    fs.utimens(User::ROOT, file, [time(0), time(UTIME_OMIT)]).unwrap();
    assert_eq!(times(&fs, "/f"), [-9, 3, 5]);
    assert_eq!(fs.utimens(User::ROOT, file, [time(1_000_000_000); 2]), Err(Errno(EINVAL)));
    assert_eq!(fs.utimens(GUEST, file, [Time::NOW; 2]), Err(Errno(EACCES)));
    assert_eq!(fs.utimens(GUEST, file, [time(0); 2]), Err(Errno(EPERM)));
}

#[test]
fn a_sticky_folder_protects_what_others_own() {
    let mut fs = sample();
    let as_guest = |path| At { user: GUEST, ..at(path) };
    fs.mkdir(at("/tmp"), 0o1777).unwrap();
    let device = fs.mknod(at("/tmp/null"), S_IFCHR | 0o666, 0x103).unwrap();
    assert_eq!(fs.stat(device).unwrap().rdev, 0x103);
    assert_eq!(fs.unlink(as_guest("/tmp/null")), Err(Errno(EPERM)));
    assert_eq!(fs.mknod(as_guest("/tmp/own"), S_IFCHR, 0x103), Err(Errno(EPERM)));
    fs.mknod(as_guest("/tmp/own"), 0o600, 0).unwrap();
    assert_eq!(fs.rename(as_guest("/tmp/own"), as_guest("/tmp/null"), 0), Err(Errno(EPERM)));
    fs.unlink(as_guest("/tmp/own")).unwrap();
}

#[test]
fn the_group_is_inherited_and_a_new_owner_clears_set_id_bits() {
    let mut fs = sample();
    let shared = fs.mkdir(at("/shared"), 0o777).unwrap();
    fs.chown(User::ROOT, shared, 0, 50).unwrap();
    fs.chmod(User::ROOT, shared, 0o2777).unwrap();
    let folder = fs.mkdir(at("/shared/d"), 0o700).unwrap();
    let file = fs.mknod(at("/shared/f"), 0o6755, 0).unwrap();
    fs.chown(User::ROOT, file, 7, u32::MAX).unwrap();
    let summary = |inode| fs.stat(inode).map(|stat| (stat.mode & 0o7777, stat.uid, stat.gid)).unwrap();
    assert_eq!((summary(folder), summary(file)), ((0o2700, 0, 50), (0o755, 7, 50)));
}

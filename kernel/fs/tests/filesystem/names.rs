//! Rules that the comparison with the host cannot reach: the root, limits, cookies and times.

use crate::support::*;
use linux_raw_sys::errno::{EACCES, EBUSY, EINVAL, ELOOP, ENAMETOOLONG, EPERM, ETXTBSY};
use linux_raw_sys::general::*;
use std::collections::BTreeSet;
use unikiln_fs::{At, Follow, Time, User};

#[test]
fn dot_dot_is_physical_and_stops_at_the_root() {
    let fs = sample();
    fs.at("/w/e/up").symlink(b"../../../w/c/").unwrap();
    fs.at("/w/e/root").symlink(b"//").unwrap();
    for (path, same) in
        [("/../..", "/"), ("/w/c/..", "/w/a"), ("/w/e/up/../c", "/w/a/c"), ("/w/e/root/w", "/w")]
    {
        assert!(fs.find(path) == fs.find(same), "{path}");
    }
    assert!(fs.at("/w/e/root").lookup(Follow::Yes).unwrap() == fs.root);
    assert_eq!(errno(fs.at("/").rmdir()), EBUSY);
}

#[test]
fn forty_links_are_followed_however_they_nest() {
    let fs = sample();
    fs.at("/0").mkdir(0o755).unwrap();
    for number in 1..=41 {
        fs.at(&format!("/{number}")).symlink(format!("{}/.", number - 1).as_bytes()).unwrap();
    }
    assert!(fs.find("/40/.") == fs.find("/0"));
    assert_eq!(errno(fs.at("/41/.").lookup(Follow::No)), ELOOP);
}

#[test]
fn paths_have_a_greatest_length() {
    let fs = sample();
    assert!(fs.find(&"/".repeat(4095)) == fs.root);
    assert_eq!(errno(fs.at(&"/".repeat(4096)).lookup(Follow::No)), ENAMETOOLONG);
}

#[test]
fn an_inode_knows_its_path_through_renames() {
    let fs = sample();
    let (folder, file) = (fs.find("/w/a/b/c"), fs.find("/w/c/a"));
    let paths = || [&fs.root, &folder, &file].map(|location| fs.path_of(location));
    assert_eq!(paths(), ["/", "/w/a/b/c", "/w/a/b/a"]);
    fs.at("/w/a/b").rename(&fs.at("/moved"), 0).unwrap();
    assert_eq!(paths(), ["/", "/moved/c", "/moved/a"]);
    fs.at("/moved/c").rmdir().unwrap();
    fs.at("/moved/a").rename(&fs.at("/w/z"), 0).unwrap();
    assert_eq!(paths(), ["/", "/moved/c (deleted)", "/w/z"]);
    for link in ["/w/b", "/w/a/d"] {
        assert_eq!(fs.path_of(&fs.find(link)), link);
    }
    let inner = Fs { root: fs.find("/w") };
    assert_eq!([&file, &fs.root].map(|location| inner.path_of(location)), ["/z", "/ (unreachable)"]);
}

#[test]
fn a_long_chain_of_removed_folders_is_freed() {
    let fs = sample();
    let mut folders = vec![fs.root.clone()];
    for depth in 0..50_000 {
        folders.push(At::as_kernel(&folders[depth], b"d").mkdir(0o755).unwrap());
    }
    let deepest = folders.pop().unwrap();
    folders.into_iter().rev().for_each(|folder| At::as_kernel(&folder, b"d").rmdir().unwrap());
    drop(deepest);
    assert_eq!(fs.root.usage().free_inodes, CAPACITY);
}

#[test]
fn a_running_program_cannot_be_written_nor_a_written_one_run() {
    let fs = sample();
    let file = fs.at("/program").open(O_CREAT | O_WRONLY, 0o755).unwrap();
    let (program, mapping) = (fs.find("/program"), file.clone());
    drop(file);
    assert_eq!(errno(program.open_program(User::ROOT)), ETXTBSY);
    drop(mapping);
    let running = program.open_program(User::ROOT).unwrap();
    let errors = [O_RDONLY, O_WRONLY, O_TRUNC].map(|flags| errno(fs.at("/program").open(flags, 0)));
    assert_eq!(errors, [0, ETXTBSY, ETXTBSY]);
    drop(running);
    assert_eq!(errno(fs.at("/program").open(O_WRONLY, 0)), 0);
}

#[test]
fn watchers_hear_of_changes_in_order() {
    let fs = sample();
    let folder = fs.find("/w/e");
    folder.watch();
    fs.at("/w/e/d").mkdir(0o755).unwrap();
    fs.write("/w/e/f", b"");
    fs.at("/w/e/f").rename(&fs.at("/w/e/g"), 0).unwrap();
    fs.find("/w/e/g").truncate(1).unwrap();
    fs.at("/w/e/g").unlink().unwrap();
    fs.write("/w/e/d/unwatched", b"");
    folder.unwatch();
    fs.write("/w/e/late", b"");
    let expected = [
        (IN_CREATE | IN_ISDIR, "d"),
        (IN_CREATE, "f"),
        (IN_MOVED_FROM, "f"),
        (IN_MOVED_TO, "g"),
        (IN_MODIFY, "g"),
        (IN_DELETE, "g"),
    ];
    assert_eq!(EVENTS.take(), expected.map(|(event, name)| (folder.number(), event, name.into())));
}

#[test]
fn a_reader_sees_each_lasting_name_once_while_others_come_and_go() {
    let tree = sample_tree();
    let names: Vec<_> = (0..1000).map(|number| format!("old {number}")).collect();
    names.iter().for_each(|name| std::fs::write(tree.path().join("w/e").join(name), "").unwrap());
    let image = image_of(tree.path(), &[]);
    for seed in 0..10 {
        let (fs, mut random) = (mount(image), fastrand::Rng::with_seed(seed));
        let folder = fs.find("/w/e");
        let (mut seen, mut lasting) = (BTreeSet::new(), BTreeSet::from_iter(names.clone()));
        let mut cookie = 0;
        while let Some(entry) = entry_from(&folder, cookie).unwrap() {
            cookie = entry.next;
            assert!(seen.insert(String::from_utf8(entry.name).unwrap()), "seed {seed}");
            // The first change copies the folder up, part of the way through.
            if seen.len() > 50 * seed as usize {
                for name in random.choose_multiple(&names, 2).into_iter().filter(|name| lasting.remove(*name))
                {
                    fs.at(&format!("/w/e/{name}")).unlink().unwrap();
                }
                if random.u8(..4) == 0 {
                    fs.at(&format!("/w/e/new {cookie}")).mkdir(0).unwrap();
                }
            }
        }
        assert!(lasting.is_subset(&seen), "seed {seed}");
    }
}

#[test]
fn changes_stamp_the_times_that_linux_does() {
    let fs = sample();
    let times = |fs: &Fs, path| {
        let stat = fs.find(path).stat();
        [stat.atime, stat.mtime, stat.ctime].map(|time| time.seconds)
    };
    SECONDS.set(1);
    fs.at("/d").mkdir(0o755).unwrap();
    SECONDS.set(2);
    let file = fs.at("/d/f").mknod(0o644, 0).unwrap();
    assert_eq!((times(&fs, "/d"), times(&fs, "/d/f")), ([1, 2, 2], [2, 2, 2]));
    SECONDS.set(3);
    file.write(0, b"x").unwrap();
    SECONDS.set(4);
    fs.at("/d/f").rename(&fs.at("/f"), 0).unwrap();
    assert_eq!((times(&fs, "/d"), times(&fs, "/f")), ([1, 4, 4], [2, 3, 4]));
    SECONDS.set(5);
    let time = |nanoseconds| Time { seconds: -9, nanoseconds };
    file.utimens(User::ROOT, [time(0), time(UTIME_OMIT)]).unwrap();
    assert_eq!(times(&fs, "/f"), [-9, 3, 5]);
    assert_eq!(errno(file.utimens(User::ROOT, [time(1_000_000_000); 2])), EINVAL);
    assert_eq!(errno(file.utimens(GUEST, [Time::NOW; 2])), EACCES);
    assert_eq!(errno(file.utimens(GUEST, [time(0); 2])), EPERM);
}

#[test]
fn a_sticky_folder_protects_what_others_own() {
    let fs = sample();
    fs.at("/tmp").mkdir(0o1777).unwrap();
    let device = fs.at("/tmp/null").mknod(S_IFCHR | 0o666, 0x103).unwrap();
    assert_eq!(device.stat().rdev, 0x103);
    assert_eq!(errno(fs.as_guest("/tmp/null").unlink()), EPERM);
    assert_eq!(errno(fs.as_guest("/tmp/own").mknod(S_IFCHR, 0x103)), EPERM);
    fs.as_guest("/tmp/own").mknod(0o600, 0).unwrap();
    assert_eq!(errno(fs.as_guest("/tmp/own").rename(&fs.as_guest("/tmp/null"), 0)), EPERM);
    fs.as_guest("/tmp/own").unlink().unwrap();
}

#[test]
fn the_group_is_inherited_and_a_new_owner_clears_set_id_bits() {
    let fs = sample();
    let shared = fs.at("/shared").mkdir(0o777).unwrap();
    shared.chown(User::ROOT, 0, 50).unwrap();
    shared.chmod(User::ROOT, 0o2777).unwrap();
    let folder = fs.at("/shared/d").mkdir(0o700).unwrap();
    let file = fs.at("/shared/f").mknod(0o6755, 0).unwrap();
    file.chown(User::ROOT, 7, u32::MAX).unwrap();
    let summary = |stat: unikiln_fs::Stat| (stat.mode & 0o7777, stat.uid, stat.gid);
    assert_eq!((summary(folder.stat()), summary(file.stat())), ((0o2700, 0, 50), (0o755, 7, 50)));
}

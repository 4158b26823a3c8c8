//! Several CPUs at once. The simulated machine checks the order of locks in every one of these.

use crate::operation::{Operation, random_path};
use crate::support::*;
use linux_raw_sys::general::{DT_DIR, O_CREAT, O_EXCL, O_RDWR};
use std::collections::BTreeMap;
use std::thread::scope;
use unikiln_fs::{At, File, Follow, Location, Mount, Stat, Time, User, WhenBusy};
use unikiln_hal::smp::become_cpu;

const THREADS: u64 = 4;

fn on_each_thread<T: Send>(work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let work = &work;
    become_cpu(0, THREADS as usize);
    scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|number| {
                scope.spawn(move || {
                    become_cpu(number as usize, THREADS as usize);
                    work(number)
                })
            })
            .collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Checks the folders' parents and link counts. Notes each file's link count, and how many names it was found by.
fn check_tree(folder: &Location, files: &mut BTreeMap<u64, (u32, u32)>) {
    let (folders, others): (Vec<_>, Vec<_>) =
        entries(folder).into_iter().partition(|entry| u32::from(entry.kind) == DT_DIR);
    assert_eq!(folder.stat().links as usize, 2 + folders.len());
    for entry in folders {
        let inner = child(folder, &entry.name).unwrap();
        assert_eq!(entry_from(&inner, 1).unwrap().unwrap().inode, folder.number());
        check_tree(&inner, files);
    }
    for entry in others {
        files.entry(entry.inode).or_insert((child(folder, &entry.name).unwrap().stat().links, 0)).1 += 1;
    }
}

#[test]
fn random_operations_leave_a_sound_tree_and_leak_nothing() {
    let image = image_of(sample_tree().path(), &[]);
    for seed in 0..10 {
        let fs = mount(image);
        on_each_thread(|number| {
            let random = &mut fastrand::Rng::with_seed(seed * THREADS + number);
            let mut file = File::from(fs.find("/w"));
            for _ in 0..3000 {
                let (operation, path) = (Operation::random(random, &[User::ROOT]), random_path(random));
                let (top, mut opened) = (fs.find("/w"), None);
                let folder = if operation.needs_open_file() || random.u8(..4) == 0 { &file } else { &top };
                let _ = operation.apply(At { folder, ..fs.at(&path) }, &mut opened);
                file = opened.unwrap_or(file);
            }
        });
        let mut files = BTreeMap::new();
        check_tree(&fs.root, &mut files);
        assert!(files.values().all(|(links, names)| links == names), "seed {seed}");
        remove_all_in(&fs.root);
        assert_eq!(
            (fs.root.usage().free_pages, fs.root.usage().free_inodes),
            (CAPACITY, CAPACITY),
            "seed {seed}"
        );
    }
}

#[test]
fn one_thread_makes_each_exclusive_file_and_all_open_the_others() {
    let fs = sample();
    let made = on_each_thread(|_| {
        let mut made = 0;
        for number in 0..2000 {
            made += u32::from(fs.at(&format!("/w/e/once {number}")).open(O_CREAT | O_EXCL, 0).is_ok());
            let shared = fs.at(&format!("/w/e/shared {number}")).open(O_CREAT | O_RDWR, 0o600).unwrap();
            shared.write_from(None, 1, u64::MAX, &mut &b"x"[..]).unwrap();
        }
        made
    });
    assert_eq!(made.iter().sum::<u32>(), 2000);
    assert!((0..2000).all(|number| fs.find(&format!("/w/e/shared {number}")).size() == THREADS));
}

#[test]
fn appends_do_not_overlap() {
    let file = sample().root.anonymous(User::ROOT, 0).unwrap();
    on_each_thread(|number| {
        for _ in 0..500 {
            file.write_from(None, 5000, u64::MAX, &mut &[number as u8 + 1; 5000][..]).unwrap();
        }
    });
    let bytes = contents(&file);
    assert_eq!(bytes.len() as u64, THREADS * 500 * 5000);
    assert!(bytes.chunks(5000).all(|record| record[0] != 0 && record.iter().all(|&byte| byte == record[0])));
}

#[test]
fn a_name_that_is_being_replaced_is_never_missing() {
    let fs = sample();
    on_each_thread(|number| {
        let own = format!("/w/e/{number}");
        for _ in 0..3000 {
            fs.write(&own, b"x");
            fs.at(&own).rename(&fs.at("/w/b"), 0).unwrap();
            assert_eq!(errno(fs.at("/w/b").lookup(Follow::No)), 0);
        }
    });
}

#[test]
fn folders_moved_into_each_other_stay_reachable() {
    let fs = sample();
    let folders = ["/x", "/y"].map(|path| fs.at(path).mkdir(0o755).unwrap());
    on_each_thread(|number| {
        let (home, away) = [("/x", "/y/x"), ("/y", "/x/y")][number as usize % 2];
        for _ in 0..5000 {
            if fs.at(home).rename(&fs.at(away), 0).is_ok() {
                fs.at(away).rename(&fs.at(home), 0).unwrap();
            }
        }
    });
    assert_eq!(folders.map(|folder| fs.path_of(&folder)), ["/x", "/y"]);
}

#[test]
fn walks_go_on_while_mounts_come_and_go() {
    let fs = sample();
    on_each_thread(|number| {
        for _ in 0..2000 {
            if number == 0 {
                let tmpfs = Mount::tmpfs(&Stat::blank(0, 0o777, Time::default()), 10, 10);
                fs.find("/w/e").attach(&tmpfs, 0).unwrap();
                tmpfs.root().unmount(WhenBusy::Detach).unwrap();
            } else {
                fs.write(&format!("/w/e/{number}"), b"x");
            }
        }
    });
    assert_eq!(fs.root.mount().subtree().unwrap().len(), 1);
}

#[test]
fn all_of_a_quota_can_be_used_whichever_cpu_gave_it_back() {
    let fs = Fs::mount(image_of(sample_tree().path(), &[]), 1000).unwrap();
    let files = on_each_thread(|_| fs.root.anonymous(User::ROOT, 0).unwrap());
    on_each_thread(|number| {
        files[number as usize].write(0, &[1; 10 * 4096]).and(files[number as usize].truncate(0))
    });
    assert_eq!(files[0].write(0, &vec![1; 2000 * 4096]), Ok(1000 * 4096));
}

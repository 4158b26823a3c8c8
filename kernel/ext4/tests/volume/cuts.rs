//! Power cuts: at a random point of a recorded run, the writes since the last flush are dropped or reordered.

use crate::disk::{Disk, Event, after_cut};
use crate::driver::{Commit, Driver, Node, Tree, options};
use crate::operations::{FORMATS, Operation};
use fastrand::Rng;
use std::sync::Arc;
use unikiln_ext4::Options;

const CUTS_PER_RUN: u64 = 50;

/// Whether a file is as it was committed, but for blocks that were overwritten since, as ordered data allows.
fn is_as_committed(found: &Node, committed: &Node) -> bool {
    // A cut may come amid a truncation, whose remaining blocks the replay frees.
    let plain = |node: &Node| {
        let stat = unikiln_ext4::Stat { blocks: 0, ..node.stat };
        (stat, node.target.clone(), node.attributes.clone())
    };
    plain(found) == plain(committed)
        && found.stamps.keys().eq(committed.stamps.keys())
        && found
            .stamps
            .values()
            .zip(committed.stamps.values())
            .all(|(new, old)| new[..2] == old[..2] && new[2] >= old[2])
}

fn matches(found: &Tree, committed: &Tree) -> bool {
    found.keys().eq(committed.keys())
        && found.values().zip(committed.values()).all(|(a, b)| is_as_committed(a, b))
}

/// The states that a cut may leave: that of the last commit to end, or of one under way.
fn allowed(commits: &[Commit], cut: usize) -> impl Iterator<Item = &Tree> {
    let last = commits.iter().rposition(|commit| commit.events.end <= cut).unwrap_or(0);
    commits[last..]
        .iter()
        .enumerate()
        .filter(move |(at, commit)| *at == 0 || commit.events.start < cut)
        .map(|(_, commit)| &commit.tree)
}

/// Gives the volume as it was made, what was then done to the disk, and the commits.
fn record(seed: u64, random: &mut Rng) -> (Vec<u8>, Vec<Event>, Vec<Commit>) {
    let (mebibytes, format) = FORMATS[seed as usize % FORMATS.len()];
    let disk = Disk::formatted(mebibytes, format);
    let base = disk.state().bytes.clone();
    // A small cache forces commits amid operations, and frequent checkpoints. A large one fills the log.
    let cache_bytes = [32 << 10, 256 << 10, 8 << 20][random.usize(..3)];
    let mut driver = Driver::open_with(&disk, Options { cache_bytes, ..options() }).unwrap();
    driver.commits = Some(Vec::new());
    driver.commit().unwrap();
    for _ in 0..1500 {
        if let Err(error) = Operation::random(random).apply(&mut driver) {
            assert!(matches!(error, unikiln_ext4::Error::Errno(_)), "seed {seed}: {error}");
        }
    }
    driver.commit().unwrap();
    let commits = driver.commits.take().unwrap();
    driver.close(&format!("seed {seed}"));
    let events = std::mem::take(&mut disk.state().events);
    (base, events, commits)
}

/// e2fsck replays the journal, with Linux's own code for that, and frees the orphans.
///
/// Version 1.47.0 wrongly drops the attribute block of a file whose truncation it finishes. Where it would, debugfs
/// replays the journal with the same code, and the orphans are left to this crate.
fn recovered_by_e2fsprogs(cut: Arc<Disk>, context: &str) -> Arc<Disk> {
    let checked = cut.copy();
    let said = checked.change_with("e2fsck", &["-p"]);
    for rest in said.split("Truncating orphaned inode ").skip(1) {
        let inode = rest.split(' ').next().unwrap();
        cut.debugfs("journal_run");
        if !cut.debugfs(&format!("stat <{inode}>")).contains("File ACL: 0") {
            return cut;
        }
    }
    checked.assert_clean(context);
    checked
}

#[test]
fn every_cut_leaves_a_clean_volume_with_all_that_was_committed() {
    let first = crate::count("UNIKILN_EXT4_FIRST_SEED", 0);
    for seed in first..first + crate::count("UNIKILN_EXT4_CUTS", 200).div_ceil(CUTS_PER_RUN) {
        let mut random = Rng::with_seed(seed);
        let (base, events, commits) = record(seed, &mut random);
        for round in 0..CUTS_PER_RUN {
            let cut =
                if round == 0 { events.len() - random.usize(..8) } else { random.usize(..events.len()) };
            let context = format!("seed {seed}, cut {round} after {cut} events");
            let mut disk = after_cut(&base, &events[..cut], &mut random);
            match round % 5 {
                1 => disk = recovered_by_e2fsprogs(disk, &context),
                // The power fails again, during recovery.
                2 => {
                    let again = disk.copy();
                    Driver::open(&again).commit().unwrap();
                    let events = &again.state().events;
                    let before = disk.state().bytes.clone();
                    disk = after_cut(&before, &events[..random.usize(..events.len())], &mut random);
                }
                _ => {}
            }
            let mut driver = Driver::open(&disk);
            let found = driver.tree();
            assert!(
                allowed(&commits, cut).any(|tree| matches(&found, tree)),
                "{context}: not a committed state"
            );
            driver.close(&context);
        }
    }
}

#[test]
fn a_read_only_volume_shows_its_journal_and_is_not_written() {
    let disk = Disk::formatted(8, "");
    let mut driver = Driver::open(&disk);
    let inode = driver.create("kept", crate::driver::FILE, b"").unwrap();
    driver.write(inode, 0, 3).unwrap();
    driver.commit().unwrap();
    let cut = disk.copy();
    let mut reader = Driver::open_with(&cut, Options { read_only: true, ..options() }).unwrap();
    assert_eq!(reader.tree(), driver.tree());
    assert_eq!(reader.remove("kept").unwrap_err().errno(), linux_raw_sys::errno::EROFS);
    reader.journal.close(&mut reader.volume).unwrap();
    assert!(cut.state().events.is_empty());
}

#[test]
fn a_failing_device_loses_nothing_that_was_committed() {
    for seed in 0..8 {
        let (disk, mut random) = (Disk::formatted(4, FORMATS[0].1), Rng::with_seed(seed));
        let mut driver = Driver::open(&disk);
        driver.commits = Some(Vec::new());
        driver.commit().unwrap();
        disk.state().writes_left = Some(random.u32(100..1500));
        while Operation::random(&mut random).apply(&mut driver) != Err(unikiln_ext4::Error::Io) {}
        assert_eq!(driver.commit(), Err(unikiln_ext4::Error::Io));
        let (committed, attempted) = (driver.commits.take().unwrap().pop().unwrap().tree, driver.tree());
        let mut driver = Driver::open(&disk.copy());
        let found = driver.tree();
        assert!(matches(&found, &committed) || matches(&found, &attempted), "seed {seed}");
        driver.close("after a failure");
    }
}

#[test]
fn an_operation_that_a_failed_read_stops_changes_nothing() {
    let (disk, mut random, mut failures) = (Disk::formatted(4, FORMATS[0].1), Rng::with_seed(1), 0);
    let mut driver = Driver::open_with(&disk, Options { cache_bytes: 0, ..options() }).unwrap();
    for _ in 0..6000 {
        disk.state().reads_left = Some(random.u32(..3));
        failures +=
            u32::from(Operation::random(&mut random).apply(&mut driver) == Err(unikiln_ext4::Error::Io));
    }
    assert!(failures > 100, "{failures}");
    disk.state().reads_left = None;
    driver.close("after failed reads");
}

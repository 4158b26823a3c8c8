//! `/proc/sysvipc`: a line for each System V object. Anyone may see them all.

use super::{Node, append};
use crate::Result;
use crate::ipc::{Lookup, Permissions, Status, memory, message, semaphore};
use crate::process::{credentials::Credentials, current_thread};
use alloc::{format, vec::Vec};

/// An object's id and permissions, and the columns that come before its owners and after them.
type Row = (usize, Permissions, Vec<u64>, Vec<u64>);

fn table(heading: &str, highest: usize, row: fn(&Credentials, Lookup) -> Result<Row>) -> Result<Vec<u8>> {
    let (user, mut text) = (current_thread().process.credentials(), Vec::new());
    heading.split(' ').try_for_each(|title| append(&mut text, &[format!("{title:>10} ").as_bytes()]))?;
    for (id, permissions, before, after) in
        (0..=highest as i32).flat_map(|index| row(&user, Lookup::AnyIndex(index)))
    {
        let Permissions { key, mode, owner, creator, .. } = permissions;
        append(&mut text, &[format!("\n{key:10} {id:10} {mode:10o}").as_bytes()])?;
        for number in
            before.into_iter().chain([owner, creator].concat().into_iter().map(u64::from)).chain(after)
        {
            append(&mut text, &[format!(" {number:10}").as_bytes()])?;
        }
    }
    append(&mut text, &[b"\n"]).map(|()| text)
}

fn halves(word: u64) -> [u64; 2] {
    [word & 0xffff_ffff, word >> 32]
}

pub(super) fn segments(_: Node) -> Result<Vec<u8>> {
    let heading = "key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap";
    table(heading, memory::totals().0, |user, lookup| {
        let (Status { id, permissions, words }, resident) = memory::status(user, lookup)?;
        let ([size, attached, detached, changed, _, count, ..], [maker, last]) = (words, halves(words[4]));
        Ok((
            id,
            permissions,
            [size, maker, last, count].into(),
            [attached, detached, changed, resident, 0].into(),
        ))
    })
}

pub(super) fn queues(_: Node) -> Result<Vec<u8>> {
    let heading = "key msqid perms cbytes qnum lspid lrpid uid gid cuid cgid stime rtime ctime";
    table(heading, message::totals().0, |user, lookup| {
        let Status { id, permissions, words } = message::status(user, lookup)?;
        Ok((id, permissions, [&words[3..5], &halves(words[6])].concat(), words[..3].into()))
    })
}

pub(super) fn semaphores(_: Node) -> Result<Vec<u8>> {
    table("key semid perms nsems uid gid cuid cgid otime ctime", semaphore::totals().0, |user, lookup| {
        let Status { id, permissions, words } = semaphore::status(user, lookup)?;
        Ok((id, permissions, [words[4]].into(), [words[0], words[2]].into()))
    })
}

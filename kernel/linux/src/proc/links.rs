//! The symbolic links of `/proc`. Those that belong to a process lead straight to what it holds, whatever they read.

use super::{Node, table::Content};
use crate::file::{Kind, OpenFile};
use crate::namespace::{self, Namespace};
use crate::process::{Thread, find_thread};
use crate::{Errno, Result, errno::ensure, ids::Fd, ids::Pid};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::CAP_SYS_PTRACE;
use unikiln_fs::{Inode, Link, Location};
use unikiln_hal::sync::Shared;

pub(super) fn own_folder(asker: &Thread) -> Vec<u8> {
    format!("{}", asker.process.pid).into()
}

pub(super) fn own_thread_folder(asker: &Thread) -> Vec<u8> {
    format!("{}/task/{}", asker.process.pid, asker.tid()).into()
}

pub(super) fn workdir(node: Node) -> Result<Location> {
    Ok(node.process()?.folders().workdir.clone())
}

pub(super) fn root(node: Node) -> Result<Location> {
    Ok(node.process()?.folders().root.clone())
}

/// The process's program, and the path that it was run by if it has several.
fn program(node: Node) -> Result<(Location, Option<Vec<u8>>)> {
    let memory = node.process()?.memory().ok_or(Errno::ENOENT)?;
    let layout = &memory.lock().layout;
    Ok((layout.program.as_deref().ok_or(Errno::ENOENT)?.clone(), layout.program_path.clone()))
}

pub(super) fn first_descriptor(node: Node, from: u32) -> Option<u32> {
    let descriptors = &node.process().ok()?.descriptors;
    (from..descriptors.end() as u32)
        .find(|&number| descriptors.closes_on_exec(Fd(number.cast_signed())).is_ok())
}

pub(super) fn described_file(node: Node) -> Result<Shared<OpenFile>> {
    if let Content::Namespace(kind) = node.content() {
        return namespace::file(kind);
    }
    ensure(matches!(node.content(), Content::Descriptor | Content::Details), Errno::ENOENT)?;
    node.process()?.descriptors.file_or_path(Fd(node.number.cast_signed())).or(Err(Errno::ENOENT))
}

/// For a walk that followed links and still ended at one: the open file that it stands for, which has no inode.
pub fn file_behind(link: &Inode) -> Option<Shared<OpenFile>> {
    link.is_generated().then(|| described_file(Node::of(link)).ok()).flatten()
}

/// The thread that asks, if it may look into the node's process.
fn asker(node: Node, tid: Pid) -> Result<Shared<Thread>> {
    let asker = find_thread(tid).or(Err(Errno::ENOENT))?;
    if node.pid != Pid::ZERO && node.pid != asker.process.pid {
        let (own, other) = (asker.process.credentials(), node.process()?.credentials());
        ensure(own.can(CAP_SYS_PTRACE) || other.ids[0] == [own.effective().uid; 3], Errno::EACCES)?;
    }
    Ok(asker)
}

/// How `/proc` names a file to a process whose root is `root`.
pub(super) fn path_of(location: &Location, root: &Location) -> Result<Vec<u8>> {
    let path = location.path(root)?;
    Ok(if path.is_deleted { [&path.text[..], b" (deleted)"].concat() } else { path.text })
}

pub(super) fn read(node: Node, tid: Pid) -> Result<Vec<u8>> {
    let asker = asker(node, tid)?;
    let root = &asker.process.folders().root;
    let file = match node.content() {
        Content::Link(target) => return Ok(target(&asker)),
        Content::Place(place) => return path_of(&place(node)?, root),
        Content::Program => {
            return program(node).and_then(|(file, path)| path.map_or_else(|| path_of(&file, root), Ok));
        }
        _ => described_file(node)?,
    };
    Ok(match (file.node(), file.object().kind()) {
        (Some(node), _) => return path_of(node, root),
        (None, Kind::Anonymous(name)) if file.as_a::<Namespace>().is_some() => {
            format!("{name}:[{}]", file.number())
        }
        (None, Kind::Anonymous(name)) => format!("anon_inode:{name}"),
        (None, Kind::Socket) => format!("socket:[{}]", file.number()),
        (None, _) => format!("pipe:[{}]", file.number()),
    }
    .into())
}

pub(super) fn follow(node: Node, tid: Pid) -> Result<Link> {
    let asker = asker(node, tid)?;
    Ok(match node.content() {
        Content::Link(target) => Link::Path(target(&asker)),
        Content::Place(place) => Link::Jump(place(node)?),
        Content::Program => Link::Jump(program(node)?.0),
        _ => described_file(node)?.node().map_or(Link::Itself, |node| Link::Jump(Location::clone(node))),
    })
}

//! The writing end of `unikiln cp`, with Docker's rules for where a copy goes.
//!
//! The archive may come from a guest, so it is not trusted. An entry is written only in a folder that the archive has
//! itself listed, and that is no link, so nothing lands outside the destination. A file is replaced only by a whole one.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, lchown, symlink},
    },
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use tar::{Archive, Entry, EntryType};

use crate::pack::{END, TOP};

/// A user's and a group's number.
type Owner = Option<(u32, u32)>;

/// `name` is the source's own, or `.` for what a folder holds.
pub fn unpack(from: impl Read, destination: &Path, name: &OsStr, owner: Owner) -> Result<()> {
    let mut archive = Archive::new(from);
    let mut top = None;
    // By their names in the archive, with the place and mode of each that is new.
    let mut folders = BTreeMap::<PathBuf, Option<(PathBuf, u32)>>::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, is_folder) = (entry.path()?.into_owned(), entry.header().entry_type().is_dir());
        if path == Path::new(END) {
            // Only now, since a mode may forbid writing.
            let mut made = folders.values().rev().flatten();
            return Ok(
                made.try_for_each(|(place, mode)| fs::set_permissions(place, Permissions::from_mode(*mode)))?
            );
        }
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        let place = match (&top, path.strip_prefix(TOP)) {
            (None, _) if path == Path::new(TOP) => {
                top.insert(place_of(destination, name, is_folder)?).clone()
            }
            (Some(top), Ok(within))
                if is_plain && path.parent().is_some_and(|it| folders.contains_key(it)) =>
            {
                top.join(within)
            }
            _ => bail!("the archive's entry {} is out of place", path.display()),
        };
        let unwritable = || format!("cannot write {}", place.display());
        // Neither set-user-id nor set-group-id is copied.
        let mode = entry.header().mode()? & 0o1777;
        if is_folder {
            let is_new = make_folder(&place, owner).with_context(unwritable)?;
            folders.insert(path, is_new.then_some((place, mode)));
        } else {
            replace(&place, &mut entry, mode, owner).with_context(unwritable)?;
        }
    }
    bail!("the copy was cut short")
}

fn place_of(destination: &Path, name: &OsStr, is_folder: bool) -> Result<PathBuf> {
    if destination.is_dir() {
        return Ok(destination.join(name));
    }
    let means_folder = destination.as_os_str().as_bytes().ends_with(b"/");
    ensure!(is_folder || !means_folder, "there is no folder {}", destination.display());
    Ok(fs::canonicalize(destination).unwrap_or_else(|_| destination.into()))
}

/// Returns whether it is new.
fn make_folder(place: &Path, owner: Owner) -> Result<bool> {
    if let Ok(facts) = fs::symlink_metadata(place) {
        ensure!(facts.is_dir(), "it exists, and is not a folder");
        return Ok(false);
    }
    fs::create_dir(place)?;
    give(place, owner).map(|()| true)
}

fn give(path: &Path, owner: Owner) -> Result<()> {
    Ok(owner.map_or(Ok(()), |(uid, gid)| lchown(path, Some(uid), Some(gid)))?)
}

fn replace(place: &Path, entry: &mut Entry<impl Read>, mode: u32, owner: Owner) -> Result<()> {
    if let Ok(facts) = fs::symlink_metadata(place) {
        ensure!(facts.is_file() || facts.is_symlink(), "it exists, and is not a file");
    }
    let draft = place.with_file_name(format!(".unikiln-cp-{}", std::process::id()));
    let written = write(&draft, entry, mode).and_then(|()| give(&draft, owner));
    written.and_then(|()| Ok(fs::rename(&draft, place)?)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn write(path: &Path, entry: &mut Entry<impl Read>, mode: u32) -> Result<()> {
    match entry.header().entry_type() {
        EntryType::Symlink => {
            return Ok(symlink(entry.link_name()?.context("the link has no target")?, path)?);
        }
        EntryType::Regular => {}
        _ => bail!("it is not a file, a link or a folder"),
    }
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    ensure!(io::copy(entry, &mut file)? == entry.size(), "the copy was cut short");
    file.set_permissions(Permissions::from_mode(mode))?;
    let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
    Ok(modified.map_or(Ok(()), |time| file.set_modified(time))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pack::pack;
    use tar::{Builder, Header};

    fn scratch(name: &str) -> PathBuf {
        let folder = std::env::temp_dir().join(format!("unikiln-agent-{}-{name}", std::process::id()));
        fs::create_dir_all(folder.join("inside")).unwrap();
        folder
    }

    #[test]
    fn nothing_is_written_through_a_link_or_above_the_destination() {
        let folder = scratch("links");
        for name in ["top/link/file", "top/../file", "file"] {
            let mut archive = Builder::new(Vec::new());
            let entries =
                [(TOP, EntryType::Directory), ("top/link", EntryType::Symlink), (name, EntryType::Regular)];
            for (name, kind) in entries {
                let mut header = Header::new_gnu();
                header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
                header.set_entry_type(kind);
                header.set_link_name("..").unwrap();
                header.set_mode(0o755);
                header.set_size(0);
                header.set_cksum();
                archive.append(&header, io::empty()).unwrap();
            }
            let bytes = archive.into_inner().unwrap();
            let error = unpack(&bytes[..], &folder.join("inside"), ".".as_ref(), None).unwrap_err();
            assert!(error.to_string().ends_with("is out of place"), "{error}");
            assert!(!folder.join("file").exists());
        }
        fs::remove_dir_all(folder).unwrap();
    }

    #[test]
    fn a_copy_that_is_cut_short_leaves_the_old_file() {
        let folder = scratch("cut");
        let (new, old, mut bytes) = (folder.join("new"), folder.join("inside/old"), Vec::new());
        fs::write(&new, [1; 5000]).unwrap();
        fs::write(&old, "old").unwrap();
        pack(&new, false, &mut bytes).unwrap();
        assert!(unpack(&bytes[..2048], &old, "new".as_ref(), None).is_err());
        assert_eq!(fs::read(&old).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.join("inside")).unwrap().count(), 1);
        unpack(&bytes[..], &old, "new".as_ref(), None).unwrap();
        assert_eq!(fs::read(&old).unwrap(), [1; 5000]);
        fs::remove_dir_all(folder).unwrap();
    }
}

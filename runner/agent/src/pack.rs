//! The reading end of `unikiln cp`: a file, link or folder as a tar archive, in which its name is always [`TOP`].

use std::{
    fs::{self, File, Metadata},
    io::{self, BufWriter, Read, Seek, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use tar::{Builder, Header};

pub const TOP: &str = "top";
/// The last entry of a whole archive. The format's own end is written after a failure too.
pub const END: &str = "end";

pub fn pack(source: &Path, follows_link: bool, to: impl Write) -> Result<()> {
    let facts = if follows_link { fs::metadata(source) } else { fs::symlink_metadata(source) };
    let facts = facts.with_context(|| format!("cannot read {}", source.display()))?;
    ensure!(is_copied(&facts), "{} is not a file, a link or a folder", source.display());
    let mut archive = Builder::new(BufWriter::with_capacity(1 << 16, to));
    add(&mut archive, source, &facts, Path::new(TOP))?;
    let mut end = Header::new_gnu();
    end.set_size(0);
    archive.append_data(&mut end, END, io::empty())?;
    Ok(archive.into_inner()?.flush()?)
}

fn is_copied(facts: &Metadata) -> bool {
    facts.is_file() || facts.is_dir() || facts.is_symlink()
}

/// A folder comes before what it holds.
fn add(archive: &mut Builder<impl Write>, path: &Path, facts: &Metadata, name: &Path) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    add_entry(archive, path, facts, name).with_context(unreadable)?;
    if !facts.is_dir() {
        return Ok(());
    }
    for entry in fs::read_dir(path).with_context(unreadable)? {
        let entry = entry.with_context(unreadable)?;
        match entry.metadata() {
            Ok(facts) if is_copied(&facts) => {
                add(archive, &entry.path(), &facts, &name.join(entry.file_name()))?
            }
            Ok(_) => eprintln!("{} is a socket, pipe or device, and was left out", entry.path().display()),
            // The program has removed it since.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error).with_context(unreadable),
        }
    }
    Ok(())
}

fn add_entry(archive: &mut Builder<impl Write>, path: &Path, facts: &Metadata, name: &Path) -> Result<()> {
    let mut header = Header::new_gnu();
    header.set_metadata(facts);
    if facts.is_symlink() {
        return Ok(archive.append_link(&mut header, name, fs::read_link(path)?)?);
    }
    if facts.is_dir() {
        return Ok(archive.append_data(&mut header, name, io::empty())?);
    }
    let mut file = File::open(path)?;
    if facts.len() == 0 {
        // A file of /proc has no size until it is read.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        header.set_size(bytes.len() as u64);
        return Ok(archive.append_data(&mut header, name, &bytes[..])?);
    }
    // The entry must have the size that its header gives, however the file changes meanwhile.
    archive.append_data(&mut header, name, (&file).chain(io::repeat(0)).take(facts.len()))?;
    ensure!(file.stream_position()? == facts.len(), "it shrank while it was read");
    Ok(())
}

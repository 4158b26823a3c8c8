//! Turns a process's addresses into places in files, whose symbols the host reads from the root filesystem.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::File,
    mem,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use rustix::ioctl::{Opcode, Updater, ioctl, opcode};
use serde_json::{Value, json};

const MAX_FRAMES: usize = 48;
/// The object of code that is in no file.
const GENERATED: isize = -1;

#[derive(Clone)]
struct Mapping {
    addresses: Range<u64>,
    file_offset: u64,
    path: Option<PathBuf>,
}

#[derive(Default)]
pub struct Objects {
    /// Each process's executable mappings, the newest last. perf reports no unmapping, so a newer one hides an older.
    mappings: HashMap<u32, Vec<Mapping>>,
    /// The files that samples have named, by their numbers.
    named: Vec<PathBuf>,
    reports: Vec<Value>,
}

impl Objects {
    /// `name` is a path, or such as `//anon` or `[vdso]`.
    pub fn map(&mut self, pid: u32, addresses: Range<u64>, file_offset: u64, name: &[u8]) {
        let is_file = name.starts_with(b"/") && !name.starts_with(b"//");
        let path = is_file.then(|| OsStr::from_bytes(name).into());
        let mappings = self.mappings.entry(pid).or_default();
        // A JIT compiler maps the same pages over and over.
        mappings.retain(|old| old.addresses != addresses);
        mappings.push(Mapping { addresses, file_offset, path });
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        if parent != child {
            self.mappings.insert(child, self.mappings.get(&parent).cloned().unwrap_or_default());
        }
    }

    /// Each frame as an object's number and an offset in its file. Without frame pointers the chain soon leaves
    /// the code, and ends there.
    pub fn frames(&mut self, pid: u32, addresses: impl Iterator<Item = u64>) -> Vec<(isize, u64)> {
        let Self { mappings, named, reports } = self;
        let mappings = mappings.get(&pid).map_or(&[][..], Vec::as_slice);
        let frame = |(depth, address): (usize, u64)| {
            // A return address may already be the next function's.
            let address = address.saturating_sub(u64::from(depth > 0));
            let mapping = mappings.iter().rfind(|it| it.addresses.contains(&address))?;
            let Some(path) = &mapping.path else { return Some((GENERATED, 0)) };
            let number = named.iter().position(|known| known == path).unwrap_or_else(|| {
                reports.push(report(named.len(), path));
                named.push(path.clone());
                named.len() - 1
            });
            Some((number as isize, mapping.file_offset + (address - mapping.addresses.start)))
        };
        addresses.take(MAX_FRAMES).enumerate().map_while(frame).collect()
    }

    /// Those of the files that have been named since the last call.
    pub fn take_reports(&mut self) -> Vec<Value> {
        mem::take(&mut self.reports)
    }
}

fn report(number: usize, path: &Path) -> Value {
    let (offset, bytes) = place_on_disk(path).unwrap_or_default();
    json!({ "event": "object", "number": number, "path": path.to_string_lossy(), "offset": offset, "bytes": bytes })
}

/// `struct fiemap` of linux/fiemap.h, with room for one `struct fiemap_extent`.
#[repr(C)]
#[derive(Default)]
struct Fiemap {
    start: u64,
    length: u64,
    flags: u32,
    mapped_extents: u32,
    extent_count: u32,
    reserved: u32,
    logical: u64,
    physical: u64,
    rest_of_extent: [u64; 5],
}

/// The size in the opcode leaves out the extents.
const FS_IOC_FIEMAP: Opcode = opcode::read_write::<[u64; 4]>(b'f', 11);

/// The offset and size of a file of the image, which is one extent. A file that the program wrote has none.
#[expect(unsafe_code)]
fn place_on_disk(path: &Path) -> Option<(u64, u64)> {
    let file = File::open(path).ok()?;
    let bytes = file.metadata().ok()?.len();
    let mut map = Fiemap { length: bytes, extent_count: 1, ..Fiemap::default() };
    // SAFETY: the kernel writes the header and at most `extent_count` extents, and `Fiemap` is laid out as those.
    unsafe { ioctl(&file, Updater::<FS_IOC_FIEMAP, _>::new(&mut map)) }.ok()?;
    (map.mapped_extents == 1).then_some((map.physical, bytes))
}

//! Reads and changes a volume's file on the host, with the kernel's own ext4 and no privileges. runner/volumes calls it,
//! and holds the volume's lock. Every change goes through the journal, so an interrupted one damages nothing.
//!
//! ```text
//! VOLUME check                              prints `unclean` if its journal must be replayed
//! VOLUME recover                            replays it, and removes an empty lost+found
//! VOLUME seed UID GID IMAGE OFFSET PATH     if it is empty, copies in the image's files under PATH
//! VOLUME put HOST_PATH PATH
//! VOLUME get PATH HOST_PATH
//! ```
//!
//! With status 2 the volume is at fault, and the message continues a sentence that starts with its name.

mod export;
mod import;
mod sources;
mod volume;

use anyhow::{Result, bail};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use unikiln_ext4::Error;
use volume::{Access, Volume};

fn run(arguments: &[OsString]) -> Result<()> {
    let [file, command, rest @ ..] = arguments else { bail!("Give a volume and a command.") };
    let number = |text: &OsString| Ok::<_, anyhow::Error>(text.to_string_lossy().parse::<u32>()?);
    let file = Path::new(file);
    match (command.to_str(), rest) {
        (Some("check"), []) => {
            println!("{}", if Volume::open(file, Access::Read)?.was_clean { "clean" } else { "unclean" });
            Ok(())
        }
        (Some("recover"), []) => Volume::change(file, Volume::remove_lost_and_found),
        (Some("seed"), [uid, gid, image, offset, path]) => {
            let owner = [number(uid)?, number(gid)?];
            import::seed(file, owner, image.as_ref(), number(offset)?.into(), path)
        }
        (Some("put"), [from, to]) => {
            Volume::change(file, |volume| import::put(volume, from.as_ref(), to.as_ref()))
        }
        (Some("get"), [from, to]) => {
            export::get(&mut Volume::open(file, Access::Read)?, from.as_ref(), to.as_ref())
        }
        _ => bail!("There is no such command."),
    }
}

fn main() -> ExitCode {
    let Err(error) = run(&std::env::args_os().skip(1).collect::<Vec<_>>()) else { return ExitCode::SUCCESS };
    let (message, status) = match error.downcast_ref() {
        Some(volume::Failure(Error::Errno(linux_raw_sys::errno::ENOSPC))) => {
            ("is full: make it larger with `unikiln volume resize`".into(), 2)
        }
        Some(volume::Failure(Error::Errno(_))) | None => (format!("{error:#}"), 1),
        Some(volume::Failure(fault)) => (fault.to_string(), 2),
    };
    eprintln!("{message}");
    ExitCode::from(status)
}

//! The agent: a static program that runs beside the image's own under `unikiln run`, on the unikernel and on Linux.
//!
//! `serve PID` feeds that process its input, and runs commands for the host. `pack` and `unpack` are the two ends of
//! `unikiln cp`, and run on the host as well.

mod command;
mod frame;
mod pack;
mod serve;
mod unpack;
mod user;

use std::{env, ffi::OsString, io, path::Path, process::ExitCode};

use anyhow::{Context, Result, bail};

fn main() -> ExitCode {
    match run(&env::args_os().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn program_ids() -> Result<(u32, u32)> {
    let ids = env::var(command::PROGRAM_IDS)?;
    let (uid, gid) = ids.split_once(':').context("there is no group")?;
    Ok((uid.parse()?, gid.parse()?))
}

fn run(args: &[OsString]) -> Result<()> {
    let number =
        |word: &OsString| word.to_str().and_then(|it| it.parse::<u32>().ok()).context("not a number");
    match args {
        [job, program] if job == "serve" => serve::serve(number(program)?),
        [job, source, rest @ ..] if job == "pack" => pack::pack(
            Path::new(source),
            rest.iter().any(|flag| flag == "--follow-link"),
            io::stdout().lock(),
        ),
        [job, destination, name, rest @ ..] if job == "unpack" => {
            let owner = rest.iter().any(|flag| flag == "--give-to-program").then(program_ids).transpose()?;
            unpack::unpack(io::stdin().lock(), Path::new(destination), name, owner)
        }
        _ => bail!(
            "usage: serve PID | pack SOURCE [--follow-link] | unpack DESTINATION NAME [--give-to-program]"
        ),
    }
}

//! Names what Linux was doing in a sample, in the words of the unikernel's profiler.

use std::fs;

use anyhow::{Context, Result};

/// The kernel's functions, by their first address.
pub struct Symbols(Vec<(u64, String)>);

impl Symbols {
    pub fn read() -> Result<Self> {
        Ok(Self::parse(&fs::read_to_string("/proc/kallsyms").context("cannot read the kernel's symbols")?))
    }

    /// A line is `ADDRESS TYPE NAME`, and then perhaps a module.
    fn parse(text: &str) -> Self {
        let function = |line: &str| {
            let mut words = line.split_ascii_whitespace();
            let (address, kind, name) = (words.next()?, words.next()?, words.next()?);
            matches!(kind, "t" | "T" | "w" | "W").then_some(())?;
            Some((u64::from_str_radix(address, 16).ok()?, name.to_owned()))
        };
        let mut functions: Vec<_> = text.lines().filter_map(function).collect();
        functions.sort_by_key(|(address, _)| *address);
        Self(functions)
    }

    pub fn name(&self, address: u64) -> &str {
        let after = self.0.partition_point(|(start, _)| *start <= address);
        after.checked_sub(1).map_or("[unknown]", |index| &self.0[index].1)
    }
}

pub const ENTRY_AND_EXIT: &str = "entry and exit";

/// A system call's handler may jump on to a helper, and leave the stack. These begin the names of both.
const HANDLER_PREFIXES: [&str; 5] = ["__x64_sys_", "__do_sys_", "__sys_", "ksys_", "do_"];

/// Why the kernel was entered, if that function and its caller show it.
fn entry_of<'a>(function: &'a str, caller: &str) -> Option<&'a str> {
    match function {
        "native_safe_halt" | "pv_native_safe_halt" | "default_idle" | "mwait_idle" | "poll_idle" => {
            Some("idle")
        }
        "asm_exc_page_fault" => Some("page fault"),
        "asm_common_interrupt" => Some("interrupt"),
        _ if function.starts_with("asm_sysvec_") => Some("interrupt"),
        "do_idle" => Some("scheduler"),
        "kthread" => Some("own threads"),
        _ if function.starts_with("syscall_") || function == "x64_sys_call" => None,
        _ if matches!(caller, "do_syscall_64" | "x64_sys_call") => {
            Some(HANDLER_PREFIXES.iter().find_map(|prefix| function.strip_prefix(prefix)).unwrap_or(function))
        }
        _ => None,
    }
}

/// The kind of work, such as a system call's name, and the function that was running. `functions` go from the
/// innermost out, so an interrupt is not charged to the call that it broke into. With none, the program was running.
pub fn work_of<'a>(functions: &[&'a str]) -> (&'a str, Option<&'a str>) {
    let Some(&innermost) = functions.first() else { return ("", None) };
    let callers = functions.iter().skip(1).chain([&""]);
    let entry = functions.iter().zip(callers).find_map(|(function, caller)| entry_of(function, caller));
    let work = entry.unwrap_or(ENTRY_AND_EXIT);
    (work, (work != "idle").then_some(innermost))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_function_around_an_address() {
        let symbols = Symbols::parse("c0 t poll\t[virtio_net]\n10 T read\n18 D table\n20 t write\n");
        assert_eq!([1, 0x1f, 0x20, 0xc8].map(|it| symbols.name(it)), ["[unknown]", "read", "write", "poll"]);
    }

    #[test]
    fn work_is_that_of_the_innermost_entry() {
        for handler in ["__x64_sys_writev", "do_writev"] {
            assert_eq!(work_of(&["tcp_sendmsg", handler, "do_syscall_64"]), ("writev", Some("tcp_sendmsg")));
        }
        assert_eq!(work_of(&["syscall_exit_to_user_mode", "do_syscall_64"]).0, "entry and exit");
        let woken = ["virtnet_poll", "asm_common_interrupt", "native_safe_halt", "do_idle"];
        assert_eq!(work_of(&woken), ("interrupt", Some("virtnet_poll")));
        assert_eq!(work_of(&woken[2..]), ("idle", None));
        assert_eq!(work_of(&[]), ("", None));
    }
}

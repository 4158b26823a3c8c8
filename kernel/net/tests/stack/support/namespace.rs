//! Tests that use Linux's stack run in a network namespace of their own, with default settings and no way out.

use std::{cell::Cell, path::Path, process::Command};

const INSIDE: &str = "UNIKILN_TEST_IN_NAMESPACE";
/// Set-up puts it here where AppArmor limits user namespaces.
const PERMITTED_UNSHARE: &str = "/usr/local/lib/unikiln/unshare";

/// Whether this process is in the namespace. If not, the calling test has now been run in one, and has passed.
pub fn enter() -> bool {
    thread_local!(static IS_FIRST_CALL: Cell<bool> = const { Cell::new(true) });
    let is_inside = std::env::var_os(INSIDE).is_some();
    if IS_FIRST_CALL.replace(false) {
        if is_inside { ip("link set lo up") } else { run_inside() }
    }
    is_inside
}

pub fn ip(arguments: &str) {
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; ip {arguments}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn run_inside() {
    let output =
        Command::new(if Path::new(PERMITTED_UNSHARE).exists() { PERMITTED_UNSHARE } else { "unshare" })
            .args(["--user", "--map-root-user", "--net"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(INSIDE, "1")
            .output()
            .unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

//! Tests on volumes that `mke2fs` makes and `e2fsck` judges. The host's filesystem says what each operation gives.

mod cuts;
mod damage;
mod disk;
mod driver;
mod formats;
mod limits;
mod operations;

/// A count from the environment, which the long tests raise.
fn count(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

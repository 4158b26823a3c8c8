//! Names the two conditions that hold both with a feature and on a host.

fn main() {
    let is_host = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os != "none");
    for (name, feature) in [("parallel", "CARGO_FEATURE_SMP"), ("lock_order", "CARGO_FEATURE_LOCK_ORDER")] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_host || std::env::var_os(feature).is_some() {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}

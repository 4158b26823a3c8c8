//! Imports between the crate's modules run one way: from a later group of `lib.rs` to an earlier one.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => [path.with_extension("rs")].into_iter().filter(|file| file.exists()).collect(),
    }
}

/// The first word of each path in `text` that begins with `crate::`.
fn imports(text: &str) -> Vec<&str> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut words = Vec::new();
    for rest in text.split("crate::").skip(1) {
        let (mut depth, mut is_expected) = (0, true);
        for token in rest.split_inclusive(|character| !is_in_word(character)) {
            let word = token.trim_end_matches(|character| !is_in_word(character));
            if !word.is_empty() && core::mem::take(&mut is_expected) {
                words.push(word);
            }
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            is_expected |= depth == 1 && token.ends_with(',');
            if depth <= 0 || !rest.starts_with('{') {
                break;
            }
        }
    }
    words
}

#[test]
fn the_reader_finds_nested_imports() {
    let text = "use crate::{a, b::{c, d},\n e::f};\nuse crate::g::{h, i};\nlet x = crate::j::k(l, m);";
    assert_eq!(imports(text), ["a", "b", "e", "g", "j"]);
}

#[test]
fn a_module_imports_only_from_earlier_layers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(folder.join("lib.rs")).unwrap();
    let mut layers = HashMap::new();
    for (layer, group) in root.split("\n\n").enumerate() {
        layers.extend(
            group.lines().filter_map(|line| Some((line.strip_prefix("mod ")?.strip_suffix(';')?, layer))),
        );
    }
    assert!(layers["errno"] < layers["task"]);
    let mut upward = Vec::new();
    for (&module, &layer) in &layers {
        for file in sources(&folder.join(module)) {
            let text = fs::read_to_string(&file).unwrap();
            let is_upward =
                |other: &&str| *other != module && layers.get(other).is_some_and(|&other| other >= layer);
            upward.extend(
                imports(&text).into_iter().filter(is_upward).map(|other| format!("{file:?} imports {other}")),
            );
        }
    }
    assert_eq!(upward, [""; 0]);
}

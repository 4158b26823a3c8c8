//! What to run, and how: NUL-terminated `key=value` entries.

const FIRST_ENTRY: &[u8] = b"unikiln-manifest=1\0";
const SIGTERM: u32 = 15;
const LAST_SIGNAL: u32 = 64;

#[derive(Clone, Copy, Debug)]
pub struct Manifest<'a>(&'a [u8]);

impl<'a> Manifest<'a> {
    /// `None` unless the bytes are a manifest of a version that this code reads.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        bytes.strip_prefix(FIRST_ENTRY).map(Self)
    }

    pub fn program(self) -> Option<&'a [u8]> {
        self.values(b"program=").next()
    }

    /// The whole argument vector, the program's name included.
    pub fn args(self) -> impl Iterator<Item = &'a [u8]> {
        self.values(b"arg=")
    }

    /// Each variable as `NAME=VALUE`.
    pub fn env(self) -> impl Iterator<Item = &'a [u8]> {
        self.values(b"env=")
    }

    /// Compiled rules, in base64.
    pub fn firewall(self) -> Option<&'a [u8]> {
        self.values(b"firewall=").next()
    }

    pub fn workdir(self) -> &'a [u8] {
        self.values(b"workdir=").next().unwrap_or(b"/")
    }

    pub fn uid(self) -> u32 {
        self.number(b"uid=").unwrap_or(0)
    }

    pub fn gid(self) -> u32 {
        self.number(b"gid=").unwrap_or(0)
    }

    /// The supplementary groups.
    pub fn groups(self) -> impl Iterator<Item = u32> {
        self.values(b"group=").filter_map(parse_number)
    }

    /// The number of the signal that the power button sends.
    pub fn stop_signal(self) -> u32 {
        self.number(b"stopsignal=").filter(|signal| (1..=LAST_SIGNAL).contains(signal)).unwrap_or(SIGTERM)
    }

    /// Whether the guest is to report `calls` or `paths`.
    pub fn traces(self, subject: &[u8]) -> bool {
        self.values(b"trace=").any(|value| value == subject)
    }

    fn number(self, prefix: &'static [u8]) -> Option<u32> {
        parse_number(self.values(prefix).next()?)
    }

    fn values(self, prefix: &'static [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.0.split(|&byte| byte == 0).filter_map(move |entry| entry.strip_prefix(prefix))
    }
}

fn parse_number(text: &[u8]) -> Option<u32> {
    crate::command_line::number(text)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_entries_in_order_and_skips_unknown_keys() {
        let bytes = b"unikiln-manifest=1\0program=/a\0arg=a\0later=1\0arg=\0arg=x=y\0env=K=V\0uid=7\0";
        let manifest = Manifest::parse(bytes).unwrap();
        assert_eq!(manifest.program(), Some(&b"/a"[..]));
        assert_eq!(manifest.args().collect::<Vec<_>>(), [&b"a"[..], b"", b"x=y"]);
        assert_eq!(manifest.env().collect::<Vec<_>>(), [b"K=V"]);
        assert_eq!((manifest.uid(), manifest.gid(), manifest.workdir()), (7, 0, &b"/"[..]));
    }

    #[test]
    fn the_stop_signal_is_sigterm_unless_another_signal_is_named() {
        for (entry, signal) in [("", 15), ("stopsignal=3", 3), ("stopsignal=0", 15), ("stopsignal=65", 15)] {
            let text = format!("unikiln-manifest=1\0{entry}\0");
            assert_eq!(Manifest::parse(text.as_bytes()).unwrap().stop_signal(), signal);
        }
    }

    #[test]
    fn refuses_another_version() {
        assert!(Manifest::parse(b"unikiln-manifest=10\0program=/a\0").is_none());
    }
}

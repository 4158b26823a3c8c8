//! The boot command line: words parted by spaces, where double quotes keep spaces and `--` starts the arguments.

#[derive(Clone, Copy, Debug)]
pub struct CommandLine<'a>(&'a [u8]);

impl<'a> CommandLine<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// What follows `prefix` in each setting that starts with it. The quotes are still in it: see [`unquoted`].
    pub fn settings(self, prefix: &'static [u8]) -> impl Iterator<Item = &'a [u8]> {
        let settings = self.words().take_while(|&word| word != b"--");
        settings.filter_map(move |word| word.strip_prefix(b"\"").unwrap_or(word).strip_prefix(prefix))
    }

    /// The value of the last `name=DIGITS`.
    pub fn number(self, name: &'static [u8]) -> Option<u64> {
        number(self.settings(name).filter_map(|rest| rest.strip_prefix(b"=")).last()?)
    }

    /// The words after `--`, or `None` without one. QEMU appends its devices to the whole line, so those are left out.
    pub fn arguments(self) -> Option<impl Iterator<Item = &'a [u8]>> {
        let mut words = self.words();
        words.find(|&word| word == b"--")?;
        Some(words.filter(|word| !word.starts_with(DEVICE_PREFIX)))
    }

    /// The address and interrupt line of each `virtio_mmio.device=SIZE@ADDRESS:LINE`.
    pub fn virtio_devices(self) -> impl Iterator<Item = (usize, usize)> {
        self.words().filter_map(|word| {
            let mut parts = word.strip_prefix(DEVICE_PREFIX)?.split(|byte| b"@:".contains(byte)).skip(1);
            Some((number(parts.next()?)? as usize, number(parts.next()?)? as usize))
        })
    }

    /// The text of each `unikiln.volume=`, for [`VolumeSetting::parse`]. The quotes are still in it.
    pub fn volumes(self) -> impl Iterator<Item = &'a [u8]> {
        self.settings(b"unikiln.volume=")
    }

    fn words(self) -> impl Iterator<Item = &'a [u8]> {
        let mut quoted = false;
        let words = self.0.split(move |&byte| {
            quoted ^= byte == b'"';
            !quoted && byte.is_ascii_whitespace()
        });
        words.filter(|word| !word.is_empty())
    }
}

/// `SOURCE:/PATH`, with `:ro` after it or not.
#[derive(Debug, PartialEq, Eq)]
pub struct VolumeSetting<'a> {
    /// A filesystem's label, or a disk's path under `/dev`.
    pub source: &'a [u8],
    pub path: &'a [u8],
    pub is_read_only: bool,
}

impl<'a> VolumeSetting<'a> {
    /// Quotes may stand around the whole.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let text = text.strip_prefix(b"\"").unwrap_or(text);
        let mut parts = text.strip_suffix(b"\"").unwrap_or(text).split(|&byte| byte == b':');
        let (source, path) = (parts.next()?, parts.next().filter(|path| path.starts_with(b"/"))?);
        let is_read_only = match (parts.next(), parts.next()) {
            (None | Some(b"rw"), None) => false,
            (Some(b"ro"), None) => true,
            _ => return None,
        };
        (!source.is_empty() && !path.contains(&b'"')).then_some(Self { source, path, is_read_only })
    }
}

const DEVICE_PREFIX: &[u8] = b"virtio_mmio.device=";

pub fn unquoted(word: &[u8]) -> impl Iterator<Item = u8> {
    word.iter().copied().filter(|&byte| byte != b'"')
}

pub(crate) fn number(text: &[u8]) -> Option<u64> {
    let (digits, radix) = text.strip_prefix(b"0x").map_or((text, 10), |digits| (digits, 16));
    digits.first()?;
    digits.iter().try_fold(0_u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts<'a>(words: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
        words.map(|word| unquoted(word).map(char::from).collect()).collect()
    }

    #[test]
    fn quotes_keep_spaces_and_settings_end_at_the_dashes() {
        let line = CommandLine::new(br#" env.A="x y"  "env.B=1 2" -- env.C=3 "" "p q""#);
        assert_eq!(texts(line.settings(b"env.")), ["A=x y", "B=1 2"]);
        assert_eq!(texts(line.arguments().unwrap()), ["env.C=3", "", "p q"]);
        assert!(CommandLine::new(b"quiet").arguments().is_none());
    }

    #[test]
    fn devices_are_found_after_the_arguments_and_are_not_among_them() {
        let line = CommandLine::new(b"-- a virtio_mmio.device=512@0xfeb00e00:12");
        assert_eq!(line.virtio_devices().collect::<Vec<_>>(), [(0xfeb0_0e00, 12)]);
        assert_eq!(texts(line.arguments().unwrap()), ["a"]);
    }

    #[test]
    fn a_volume_has_a_source_an_absolute_path_and_perhaps_a_mode() {
        let line = CommandLine::new(br#"unikiln.volume=db:/data unikiln.volume="/dev/vdb:/my files:ro""#);
        let volumes: Vec<_> = line.volumes().flat_map(VolumeSetting::parse).collect();
        assert_eq!(volumes[0], VolumeSetting { source: b"db", path: b"/data", is_read_only: false });
        assert_eq!(volumes[1], VolumeSetting { source: b"/dev/vdb", path: b"/my files", is_read_only: true });
        for text in ["db", "db:data", ":/data", "db:/data:RO", "db:/data:ro:x"] {
            assert_eq!(VolumeSetting::parse(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn the_last_number_wins_and_a_bad_one_is_none() {
        assert_eq!(CommandLine::new(b"khz=1 khzz=5 khz=20").number(b"khz"), Some(20));
        for line in ["khz=", "khz=1x", "khz=99999999999999999999999"] {
            assert_eq!(CommandLine::new(line.as_bytes()).number(b"khz"), None);
        }
    }
}

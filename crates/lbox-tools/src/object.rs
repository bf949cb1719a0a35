//! What an ELF file asks of the dynamic loader.

use std::path::{Path, PathBuf};

use elf::dynamic::DynamicTable;
use elf::endian::AnyEndian;
use elf::file::Class;
use elf::string_table::StringTable;
use elf::{ElfBytes, abi};

const MAX_NEEDED: usize = 1024;
const MAX_STRING: usize = 16 * 1024;

/// A program or a shared library.
#[derive(Debug, Clone)]
pub(crate) struct Object {
    /// Only objects that agree on this can be loaded together.
    pub machine: (Class, u16),
    pub loader: Option<PathBuf>,
    pub needed: Vec<String>,
    /// `DT_RUNPATH`, or else `DT_RPATH`.
    search_path: String,
}

impl Object {
    /// Reads segments as the loader does, since the sections of a stripped or patched file may be wrong.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).ok()?;
        let segments = file.segments()?;
        let segment = |kind| segments.iter().find(|segment| segment.p_type == kind);
        let loader = match segment(abi::PT_INTERP) {
            Some(segment) => Some(StringTable::new(file.segment_data(&segment).ok()?).get(0).ok()?.into()),
            None => None,
        };
        let machine = (file.ehdr.class, file.ehdr.e_machine);
        let Some(dynamic) = segment(abi::PT_DYNAMIC) else {
            return Some(Self { machine, loader, needed: Vec::new(), search_path: String::new() });
        };

        let dynamic =
            DynamicTable::new(file.ehdr.endianness, file.ehdr.class, file.segment_data(&dynamic).ok()?);
        let values = |tag| dynamic.iter().filter(move |entry| entry.d_tag == tag).map(|entry| entry.d_val());
        let address = values(abi::DT_STRTAB).next()?;
        let offset =
            segments.iter().filter(|segment| segment.p_type == abi::PT_LOAD).find_map(|segment| {
                let within =
                    address.checked_sub(segment.p_vaddr).filter(|within| *within < segment.p_filesz)?;
                usize::try_from(segment.p_offset.checked_add(within)?).ok()
            })?;
        let strings = StringTable::new(bytes.get(offset..)?);
        let string = |offset| {
            let text = strings.get(usize::try_from(offset).ok()?).ok()?;
            (text.len() <= MAX_STRING).then(|| text.to_owned())
        };

        let needed = values(abi::DT_NEEDED).take(MAX_NEEDED).map(string).collect::<Option<_>>()?;
        let search_path = values(abi::DT_RUNPATH).chain(values(abi::DT_RPATH)).next().and_then(string);
        Some(Self { machine, loader, needed, search_path: search_path.unwrap_or_default() })
    }

    /// The folders where this object, lying in `origin`, wants its libraries looked for.
    pub fn search_path(&self, origin: &Path) -> Vec<PathBuf> {
        let expand = |entry: &str| match entry.strip_prefix("$ORIGIN").or(entry.strip_prefix("${ORIGIN}")) {
            Some(rest) => Some(origin.join(rest.trim_start_matches('/'))),
            None => entry.starts_with('/').then(|| entry.into()),
        };
        self.search_path.split(':').filter_map(expand).collect()
    }
}

//! `hostRequirements`, which warn and never stop a start.

use devcontainer_schema::HostRequirements;

/// What the host has. Sizes are in bytes; `storage` is what is free where boxes are kept.
#[derive(Debug, Clone, Copy)]
pub struct Machine {
    pub cpus: u64,
    pub memory: u64,
    pub storage: u64,
}

/// The least that the file and the image ask for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Requirements(pub(crate) HostRequirements);

impl Requirements {
    /// One warning for each that the machine falls short of.
    pub fn warnings(&self, machine: &Machine) -> Vec<String> {
        let Self(wanted) = self;
        let mut short = Vec::new();
        if let Some(cpus) = wanted.cpus.filter(|cpus| *cpus > machine.cpus) {
            short.push((format!("{cpus} CPUs"), machine.cpus.to_string()));
        }
        // Firmware and the kernel keep some memory, so a machine sold with 16 GB reports less.
        if let Some(memory) = wanted.memory.filter(|memory| memory - memory / 10 > machine.memory) {
            short.push((format!("{} of memory", gigabytes(memory)), gigabytes(machine.memory)));
        }
        if let Some(storage) = wanted.storage.filter(|storage| *storage > machine.storage) {
            short.push((format!("{} of free storage", gigabytes(storage)), gigabytes(machine.storage)));
        }
        let warn = |(wanted, had)| format!("hostRequirements asks for {wanted}, and this computer has {had}");
        short.into_iter().map(warn).collect()
    }
}

fn gigabytes(bytes: u64) -> String {
    format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_shortfall_warns() {
        let wanted =
            HostRequirements { cpus: Some(4), memory: Some(16 << 30), storage: Some(32 << 30), gpu: None };
        let warnings =
            |cpus, memory, storage| Requirements(wanted).warnings(&Machine { cpus, memory, storage });
        assert_eq!(warnings(4, 15 << 30, 32 << 30), [""; 0]);
        let short = warnings(2, 8 << 30, 1 << 30);
        assert_eq!(short.len(), 3);
        assert_eq!(short[1], "hostRequirements asks for 16.0 GiB of memory, and this computer has 8.0 GiB");
    }
}

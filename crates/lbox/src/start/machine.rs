//! How this computer measures up to `hostRequirements`.

use lbox_base::Dirs;
use lbox_plan::{Machine, Requirements};

pub fn shortfalls(requirements: &Requirements, dirs: &Dirs) -> Vec<String> {
    if *requirements == Requirements::default() {
        return Vec::new();
    }
    let memory = rustix::system::sysinfo();
    let disk = dirs.data.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    requirements.warnings(&Machine {
        cpus: std::thread::available_parallelism().map_or(1, |count| count.get() as u64),
        memory: memory.totalram * u64::from(memory.mem_unit),
        storage: disk.map_or(u64::MAX, |disk| disk.f_bavail * disk.f_frsize),
    })
}

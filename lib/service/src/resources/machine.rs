//! How much memory this process may really have. Only Linux says.

use std::fs::read_to_string;
use std::path::Path;

const MAX_DEFAULT_BUDGET_BYTES: u64 = 4 << 30;
/// What a server takes beside its budget: its code, threads, connections and tables' logs.
const OVERHEAD_BYTES: u64 = 128 << 20;

/// Half of what the overhead leaves. The other half keeps the index's pages in memory.
pub fn default_budget_bytes() -> usize {
    let limit = memory_limit_bytes().unwrap_or(u64::MAX);
    let bytes = (limit.saturating_sub(OVERHEAD_BYTES) / 2).max(limit / 4);
    usize::try_from(bytes.min(MAX_DEFAULT_BUDGET_BYTES) >> 20 << 20).unwrap_or(usize::MAX)
}

/// The least of the machine's memory, and the limits of this process's cgroup and those above it.
pub fn memory_limit_bytes() -> Option<u64> {
    limit_bytes(Path::new("/"))
}

fn limit_bytes(root: &Path) -> Option<u64> {
    let groups = read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let mut limits = Vec::from_iter(kib_field(&root.join("proc/meminfo"), "MemTotal:"));
    for line in groups.lines() {
        let (mount, file, group) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        // In a container, the mount itself may be the group, under whatever name.
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit = read_to_string(root.join(mount).join(group).join(file));
            limits.extend(limit.ok().and_then(|text| text.trim().parse::<u64>().ok()));
        }
    }
    limits.into_iter().min()
}

/// A line such as `VmRSS:` of this process's status, in bytes.
pub fn status_bytes(name: &str) -> Option<u64> {
    kib_field(Path::new("/proc/self/status"), name)
}

fn kib_field(file: &Path, name: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(line.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
}

#[cfg(test)]
#[test]
fn the_limit_is_the_least_of_the_machine_and_every_enclosing_group() {
    let limit = |group: &str, files: &[(&str, &str)]| {
        let root = tempfile::tempdir().unwrap();
        let always = [("proc/meminfo", "MemTotal:    8000 kB\n"), ("proc/self/cgroup", group)];
        for (path, text) in always.iter().chain(files) {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        limit_bytes(root.path())
    };
    assert_eq!(limit("0::/\n", &[("sys/fs/cgroup/memory.max", "max\n")]), Some(8_192_000));
    assert_eq!(limit("0::/\n", &[("sys/fs/cgroup/memory.max", "512\n")]), Some(512));
    let nested = [("sys/fs/cgroup/a/b/memory.max", "max\n"), ("sys/fs/cgroup/a/memory.max", "7\n")];
    assert_eq!(limit("0::/a/b\n", &nested), Some(7));
    let old = [("sys/fs/cgroup/memory/memory.limit_in_bytes", "9\n")];
    assert_eq!(limit("5:cpu:/x\n4:memory:/docker/abc\n0::/\n", &old), Some(9));
}

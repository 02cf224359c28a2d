//! The memory that Linux's control groups leave for this process.

use std::fs;
use std::path::{Path, PathBuf};

/// The least room in its group and in each group above. `None` if none has a limit.
pub(super) fn room() -> Option<u64> {
    let read = |name| fs::read_to_string(Path::new("/proc/self").join(name)).ok();
    room_in(&read("cgroup")?, &read("mountinfo")?)
}

/// A parent's limit is for all its children, so each limit is set against its own group's usage.
fn room_in(groups: &str, mounts: &str) -> Option<u64> {
    let version_1 = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        controllers
            .split(',')
            .any(|name| name == "memory")
            .then_some(group)
    });
    let (group, kind, limit_file, usage_key) = match version_1 {
        Some(group) => (group, "cgroup", "memory.limit_in_bytes", "total_rss "),
        None => (
            groups.lines().find_map(|line| line.strip_prefix("0::"))?,
            "cgroup2",
            "memory.max",
            "anon ",
        ),
    };
    let (own, top) = mounts
        .lines()
        .find_map(|mount| locate(group, kind, mount))?;
    // The file cache is left out of the usage, since it is given up when memory is needed.
    let room = |folder: &Path| {
        let read = |name| fs::read_to_string(folder.join(name)).ok();
        let limit: u64 = read(limit_file)?.trim().parse().ok()?;
        let counts = read("memory.stat")?;
        let usage = counts
            .lines()
            .find_map(|line| line.strip_prefix(usage_key))?;
        Some(limit.saturating_sub(usage.parse().ok()?))
    };
    own.ancestors()
        .take_while(|folder| folder.starts_with(top))
        .filter_map(room)
        .min()
}

/// The group's folder and the mount point, if this line of `mountinfo` shows the group.
fn locate<'m>(group: &str, kind: &str, mount: &'m str) -> Option<(PathBuf, &'m str)> {
    let (place, source) = mount.split_once(" - ")?;
    let mut fields = place.split(' ').skip(3);
    let (root, point) = (fields.next()?, fields.next()?);
    let has_memory = kind == "cgroup2" || source.split([' ', ',']).any(|option| option == "memory");
    let below = Path::new(group).strip_prefix(root).ok()?;
    (source.split(' ').next() == Some(kind) && has_memory)
        .then(|| (Path::new(point).join(below), point))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parents_limit_is_set_against_what_all_its_children_use() {
        for (groups, source, limit_file, usage_key) in [
            ("0::/pod/job", "cgroup2 cgroup2 rw", "memory.max", "anon"),
            (
                "4:cpu,memory:/pod/job\n0::/",
                "cgroup cgroup rw,memory",
                "memory.limit_in_bytes",
                "total_rss",
            ),
        ] {
            let top = tempfile::tempdir().unwrap();
            let set = |group: &str, limit: &str, usage: u32| {
                let folder = top.path().join(group);
                fs::create_dir_all(&folder).unwrap();
                fs::write(folder.join(limit_file), format!("{limit}\n")).unwrap();
                fs::write(
                    folder.join("memory.stat"),
                    format!("file 99\n{usage_key} {usage}\n"),
                )
                .unwrap();
            };
            // A container may see only its own part of the tree.
            let mounts = format!(
                "1 0 8:1 / / rw - ext4 sda rw\n2 1 0:9 /pod {} rw - {source}",
                top.path().display()
            );
            set("", "1000", 900);
            set("job", "max", 10);
            assert_eq!(room_in(groups, &mounts), Some(100));
            set("job", "50", 10);
            assert_eq!(room_in(groups, &mounts), Some(40));
        }
    }
}

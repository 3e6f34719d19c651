//! Refuses a shared folder on which one machine would not see another's commits.
//!
//! By default, an NFS client remembers for up to a minute that a file doesn't exist (`lookupcache` in
//! nfs(5)). A server would take that for the end of a log, and answer from an old version.

use std::path::Path;

use quadrat_core::{Error, Result};

/// As the kernel lists them. With any one, a missing file is looked for again.
const SAFE_OPTIONS: [&str; 4] = ["lookupcache=pos", "lookupcache=none", "noac", "acdirmax=0"];

/// Only Linux says how a folder is mounted.
pub fn check_shared_folder(folder: &Path) -> Result<()> {
    let (Ok(mounts), Ok(folder)) =
        (std::fs::read_to_string("/proc/self/mounts"), folder.canonicalize())
    else {
        return Ok(());
    };
    match stale_mount(&mounts, &folder) {
        None => Ok(()),
        Some(mount) => Err(Error::Conflict(format!(
            "the store is on NFS, which hides other machines' commits for up to a minute; mount \
             `{mount}` with `lookupcache=positive`"
        ))),
    }
}

fn stale_mount(mounts: &str, folder: &Path) -> Option<String> {
    let mounts = mounts.lines().filter_map(|line| match Vec::from_iter(line.split(' '))[..] {
        [_, place, kind, options, ..] => Some((place.replace("\\040", " "), kind, options)),
        _ => None,
    });
    let above = mounts.filter(|(place, ..)| folder.starts_with(place));
    let (place, kind, options) = above.max_by_key(|(place, ..)| place.len())?;
    let is_safe = options.split(',').any(|option| SAFE_OPTIONS.contains(&option));
    (matches!(kind, "nfs" | "nfs4") && !is_safe).then_some(place)
}

#[cfg(test)]
#[test]
fn only_the_innermost_mount_counts() {
    let mounts = "/dev/vda / ext4 rw 0 0\nnas:/a /my\\040nas nfs4 rw,vers=4.2,hard 0 0\n\
                  nas:/b /my\\040nas/safe nfs rw,lookupcache=pos 0 0\n";
    let stale = |folder: &str| stale_mount(mounts, folder.as_ref());
    assert_eq!(stale("/my nas/store").as_deref(), Some("/my nas"));
    assert_eq!([stale("/my nas/safe/store"), stale("/my nasty/store")], [None, None]);
}

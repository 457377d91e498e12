//! Recognises shared file systems that grant file locks which other nodes do not see.

use std::path::Path;

use procfs::process::{MountInfos, Process};

fn option_in(mounts: &MountInfos, path: &Path) -> Option<String> {
    let above = mounts.iter().filter(|mount| path.starts_with(&mount.mount_point));
    let mount = above.max_by_key(|mount| mount.mount_point.components().count())?;
    let local: &[&str] = match mount.fs_type.as_str() {
        "lustre" => &["localflock"],
        "nfs" | "nfs4" => &["nolock", "local_lock=all", "local_lock=posix"],
        _ => &[],
    };
    let options = mount.super_options.iter().map(|(name, value)| match value {
        Some(value) => format!("{name}={value}"),
        None => name.clone(),
    });
    options.filter(|option| local.contains(&option.as_str())).min()
}

/// The mount option that keeps locks on `path` to one node, if there is one.
pub fn local_locks_option(path: &Path) -> Option<String> {
    option_in(&Process::myself().ok()?.mountinfo().ok()?, &path.canonicalize().ok()?)
}

#[cfg(test)]
mod tests {
    use procfs::FromBufRead;

    use super::*;

    #[test]
    fn only_the_innermost_mount_of_a_path_counts() {
        let listing = "22 1 8:1 / / rw - ext4 /dev/sda1 rw
40 22 0:51 / /scratch rw,relatime shared:9 - lustre 10.0.0.1@o2ib:/s rw,localflock,lazystatfs
41 40 0:52 / /scratch/safe rw - lustre 10.0.0.1@o2ib:/t rw,flock,lazystatfs
42 22 0:53 / /home rw - nfs server:/home rw,vers=3,local_lock=none
43 22 0:54 / /data rw - nfs server:/data rw,vers=3,local_lock=posix
";
        let mounts = MountInfos::from_buf_read(listing.as_bytes()).unwrap();
        let paths = ["/scratch/a.db", "/scratch/safe/a.db", "/scratch2/a.db", "/home/a", "/data/a"];
        assert_eq!(
            paths.map(|path| option_in(&mounts, Path::new(path)).unwrap_or_default()),
            ["localflock", "", "", "", "local_lock=posix"]
        );
    }
}

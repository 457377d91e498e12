//! Recognises shared file systems that grant file locks which other nodes do not see.

use std::fs;
use std::path::Path;

use procfs::process::{MountInfo, MountInfos, Process};

/// BeeGFS shares locks only if its client is told to, as a mount option or in its configuration file.
fn beegfs_shares_locks(mount: &MountInfo) -> bool {
    const SETTING: &str = "tuneUseGlobalFileLocks";
    let option = |name: &str| mount.super_options.get(name).cloned().flatten();
    let in_file = || {
        let text = fs::read_to_string(option("cfgFile")?).ok()?;
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.rfind(|pair| pair.0.trim() == SETTING).map(|pair| pair.1.trim().to_owned())
    };
    option(SETTING)
        .or_else(in_file)
        .is_some_and(|value| ["true", "1", "y", "yes", "on"].contains(&&*value))
}

fn is_within_node(mounts: &MountInfos, path: &Path) -> bool {
    let above = mounts.iter().filter(|mount| path.starts_with(&mount.mount_point));
    above.max_by_key(|mount| mount.mount_point.components().count()).is_some_and(|mount| {
        let options = &mount.super_options;
        match mount.fs_type.as_str() {
            "lustre" => options.contains_key("localflock"),
            "nfs" | "nfs4" => {
                let local = options.get("local_lock").and_then(Option::as_deref);
                options.contains_key("nolock") || local.is_some_and(|kinds| kinds != "none")
            }
            "beegfs" => !beegfs_shares_locks(mount),
            _ => false,
        }
    })
}

/// `path` need not exist yet.
pub fn keeps_locks_within_node(path: &Path) -> bool {
    let existing = std::path::absolute(path)
        .ok()
        .and_then(|path| path.ancestors().find_map(|part| part.canonicalize().ok()));
    let mounts = Process::myself().and_then(|own| own.mountinfo()).ok();
    mounts.zip(existing).is_some_and(|(mounts, path)| is_within_node(&mounts, &path))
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
44 22 0:55 / /bee rw - beegfs beegfs_nodev rw,cfgFile=/missing/beegfs-client.conf
45 22 0:56 / /bee2 rw - beegfs beegfs_nodev rw,cfgFile=GLOBAL
";
        let configuration = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            &configuration,
            "# tuneUseGlobalFileLocks = false\ntuneUseGlobalFileLocks   = true\n",
        )
        .unwrap();
        let listing = listing.replace("GLOBAL", configuration.path().to_str().unwrap());
        let mounts = MountInfos::from_buf_read(listing.as_bytes()).unwrap();
        let is_local = |path: &str| is_within_node(&mounts, Path::new(path));
        assert_eq!(["/scratch/a.db", "/data/a", "/bee/a"].map(is_local), [true; 3]);
        assert_eq!(
            ["/scratch/safe/a.db", "/scratch2/a.db", "/home/a", "/bee2/a"].map(is_local),
            [false; 4]
        );
    }
}

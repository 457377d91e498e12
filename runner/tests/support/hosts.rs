//! Four hosts that are network namespaces. Each command gets a network of its own.

use super::{Lab, OPEN_MPI, Ran};

/// Makes the hosts n1 to n4, joined by a bridge, and then runs its arguments.
const NETWORK: &str = "set -e
mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.9/24 dev switch
ip link set switch up
for n in 1 2 3 4; do
    ip netns add n$n
    ip link add port$n type veth peer name eth0 netns n$n
    ip link set port$n master switch up
    ip -n n$n address add 10.77.0.$n/24 dev eth0
    ip -n n$n link set eth0 up
    ip -n n$n link set lo up
done
exec \"$@\"";

/// Stands in for ssh, which passes on no variables either. What it starts on the host n1 runs under the
/// command in the file `n1.wrapper`, if there is one.
const AGENT: &str = r#"while [[ $1 == -* ]]; do shift; done
host=$1; shift
wrapper=$(cat "${0%/*}/$host.wrapper" 2> /dev/null)
exec ip netns exec $host $wrapper unshare --uts env -i PATH=/usr/bin:/bin HOME=$HOME bash -c "hostname $host; $*""#;

impl Lab {
    /// With a site file in which `OVER_SSH` stands for the arguments that let Open MPI reach the
    /// hosts, and `AGENT` for the stand-in for ssh. None if the hosts cannot be made.
    pub fn with_four_hosts(site: &str) -> Option<Self> {
        let mut lab = Self::new();
        lab.script("network", NETWORK);
        let trial = lab.on_network("true");
        if trial.err.contains("not permitted") {
            eprintln!("skipped: this user may not make network namespaces");
            return None;
        }
        trial.exits(0);
        let over_ssh = "--mca plm_rsh_agent AGENT --mca pml ob1 --mca btl self,vader,tcp --mca mpi_yield_when_idle 1";
        let agent = lab.script("agent", AGENT).display().to_string();
        let site = site.replace("OVER_SSH", over_ssh).replace("AGENT", &agent);
        lab.set("HALOBENCH_SITE", lab.write("site.yaml", site).display());
        Some(lab)
    }

    /// With two hosts that have a core each, and for each of `entries` an Open MPI with that name and
    /// those variables, into which fixtures/uneven.c is preloaded.
    pub fn with_two_hosts(entries: &[(&str, &str)]) -> Option<Self> {
        let lab = Self::with_four_hosts("hosts: [n1, n2]\nmpi:\n  OVER_SSH")?;
        let site = lab.read("site.yaml");
        let (start, over_ssh) = site.split_once("  ").unwrap();
        let library = lab.library("mpicc.openmpi", "uneven.c").display().to_string();
        let entry = |(name, variables): &(&str, &str)| {
            format!(
                "  {name}: {{{OPEN_MPI}, args: '{over_ssh}', env: {{LD_PRELOAD: {library}, {variables}}}}}\n"
            )
        };
        lab.write("site.yaml", start.to_owned() + &String::from_iter(entries.iter().map(entry)));
        lab.write("n1.wrapper", "taskset -c 0");
        lab.set_second_clock_ahead(0);
        lab.run("build").exits(0);
        Some(lab)
    }

    pub fn set_second_clock_ahead(&self, seconds: u32) {
        self.write(
            "n2.wrapper",
            format!("taskset -c 1 unshare --time --fork --monotonic {seconds}"),
        );
    }

    /// Workers must have been built before, because this network reaches nothing else.
    pub fn on_network(&self, line: &str) -> Ran {
        self.shell(&format!("PATH=$PATH:/usr/sbin unshare --net --mount ./network {line}"))
    }
}

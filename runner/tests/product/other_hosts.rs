//! Placement and variables on hosts that the launcher reaches as it would over ssh.

use crate::support::{Lab, MPICH, OPEN_MPI};

const RUN: &str = "$halobench run suite.yaml --no-report";

fn prepared(site: &str, block: &str) -> Option<Lab> {
    let lab = Lab::with_four_hosts(site)?;
    lab.write("suite.yaml", format!("{{repeats: 1, sweep: {{size: 8, iters: 2, {block}}}}}"));
    lab.write("nodes.txt", "n1\nn2\n");
    lab.run("build").exits(0);
    Some(lab)
}

#[test]
fn ranks_that_fit_on_one_host_of_a_hostfile_stay_there() {
    let site = format!(
        "hostfile: nodes.txt
mpi:
  openmpi: {{{OPEN_MPI}, args: 'OVER_SSH'}}
  mpich: {{{MPICH}, args: -launcher ssh -launcher-exec AGENT -iface switch, env: {{UCX_TLS: 'posix,self'}}}}"
    );
    let Some(lab) = prepared(&site, "ranks: 2") else { return };
    lab.on_network(RUN).exits(0);
    assert_eq!(lab.query("SELECT mpi, nodes FROM results ORDER BY 1"), ["mpich|1", "openmpi|1"]);
}

#[test]
fn ranks_that_were_dealt_round_the_nodes_are_marked() {
    let site = "oversubscribe: true
mpi: {x: {mpicc: mpicc.openmpi, launcher: ./dealer, hosts: [n1, n2], args: 'OVER_SSH'}}";
    let Some(lab) = prepared(site, "nodes: 2, ranks_per_node: 2, bind: none") else { return };
    lab.script("dealer", "exec mpirun.openmpi \"${@/ppr:2:node/node}\"");
    lab.on_network(RUN).exits(0).says("dealt round the nodes");
    lab.none_where("coalesce(disturbed, '') NOT LIKE '%in another way than asked%'");
}

#[test]
fn the_variables_of_setup_reach_other_hosts_beside_open_mpis_own_list() {
    let list = "UCX_LISTED=1";
    for place in ["nowhere", "args", "env", "shell", "file"] {
        let at = |here: &str, text: String| if place == here { text } else { String::new() };
        let site = format!(
            "mpi: {{x: {{{OPEN_MPI}, hosts: [n1, n2], setup: export UCX_NEW=1 UCX_LOADED=1, args: 'OVER_SSH {}', env: {{UCX_OWN: 'a;b', {}}}}}}}",
            at("args", format!("--mca mca_base_env_list {list}")),
            at("env", format!("OMPI_MCA_mca_base_env_list: {list}")),
        );
        let Some(mut lab) = prepared(&site, "nodes: 2, bind: none") else { return };
        lab.write(".openmpi/mca-params.conf", at("file", format!("mca_base_env_list = {list}\n")));
        lab.set("HOME", lab.path("").display());
        lab.set("UCX_LOADED", 1);
        let shell = at("shell", format!("OMPI_MCA_mca_base_env_list={list}"));
        lab.on_network(&format!("env {shell} {RUN}")).exits(0);
        let mut expected = vec!["UCX_LISTED|1", "UCX_LOADED|1", "UCX_NEW|1", "UCX_OWN|a;b"];
        expected.drain(..usize::from(place == "nowhere"));
        let arrived =
            "SELECT substr(name, 5), value FROM provenance WHERE name LIKE 'env UCX%' ORDER BY 1";
        assert_eq!(lab.query(arrived), expected, "{place}");
    }
}

#[test]
fn a_missing_temporary_folder_is_named() {
    let site = format!("mpi: {{x: {{{OPEN_MPI}, hosts: [n1, n2], args: 'OVER_SSH'}}}}");
    let Some(lab) = prepared(&site, "nodes: 2, bind: none") else { return };
    lab.on_network(&format!("env TMPDIR=/proc/none {RUN}"))
        .exits(1)
        .says("the temporary folder /proc/none cannot be used");
    lab.script("agent", &lab.read("agent").replace("env -i", "env -i TMPDIR=/proc/none"));
    lab.on_network(RUN).exits(1).says("cannot make its temporary folder on a node; set TMPDIR");
}

//! Finds a host that the slow nights of a point have in common, and its other nights lack.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use halobench_dataset::{Dataset, HOSTS};
use itertools::Itertools;

use super::SuspectHost;
use super::points::Point;
use crate::statistics::{Night, nightly_noise};

/// A host is named only if the chance that it was in exactly the slow nights by accident is at most this.
const MAX_CHANCE: f64 = 0.1;

/// For each host, the number of points that suspect it, and the most slow nights that any of those had.
#[derive(Default)]
pub struct SlowHosts(BTreeMap<String, [usize; 2]>);

fn hosts_of(data: &dyn Dataset, launch: i64) -> Result<BTreeSet<String>> {
    let list = data.launch_fact(launch, HOSTS)?;
    Ok(list.iter().flat_map(|list| list.split(", ")).map(str::to_owned).collect())
}

impl SlowHosts {
    /// `times` are some of the point's nights, oldest first.
    pub fn add(
        &mut self,
        data: &dyn Dataset,
        point: &Point,
        times: &[Night],
        log_margin: f64,
    ) -> Result<()> {
        // The usual time and its noise come from the quicker half, since many nights may be slow.
        let logs = times.iter().map(|time| time.log);
        let middle = logs.clone().sorted_by(f64::total_cmp).nth(times.len() / 2).unwrap_or(0.0);
        let usual = logs.filter(|&log| log <= middle).collect_vec();
        let limit =
            halobench_model::median(&usual) + (6.0 * nightly_noise(&usual)).max(2.0 * log_margin);
        let is_slow = |time: &Night| time.log > limit;
        if times.iter().filter(|time| is_slow(time)).count() < 2 {
            return Ok(());
        }
        let record = |time: &Night| point.records.partition_point(|own| own.night < time.index);
        let known = times
            .iter()
            .filter_map(|time| Some((is_slow(time), point.records[record(time)].launch?)));
        let nights: Vec<_> = known
            .map(|(is_slow, launch)| anyhow::Ok((is_slow, hosts_of(data, launch)?)))
            .try_collect()?;
        let slow = nights.iter().filter(|night| night.0).map(|night| &night.1).collect_vec();
        let (Some(first), 2..) = (nights.iter().position(|night| night.0), slow.len()) else {
            return Ok(());
        };
        // From the first slow night on, the host must be in exactly the slow nights. It may have been healthy
        // earlier, but then a later quick night without it must show that the slowdown follows the host.
        let is_suspect = |host: &&String| {
            let without = nights.iter().filter(|night| !night.1.contains(*host)).count();
            let was_healthy = nights[..first].iter().any(|night| night.1.contains(*host));
            let chance: f64 =
                (1..=slow.len()).map(|count| count as f64 / (without + count) as f64).product();
            nights[first..].iter().all(|(is_slow, hosts)| hosts.contains(*host) == *is_slow)
                && (!was_healthy || nights[first..].iter().any(|night| !night.0))
                && chance <= MAX_CHANCE
        };
        let suspects = slow[0].iter().filter(is_suspect).collect_vec();
        // If most hosts changed together, no one of them stands out.
        for host in suspects.iter().filter(|_| suspects.len() <= slow[0].len().div_ceil(2)) {
            let [points, nights] = self.0.entry((*host).clone()).or_default();
            (*points, *nights) = (*points + 1, slow.len().max(*nights));
        }
        Ok(())
    }

    pub fn suspects(self) -> Vec<SuspectHost> {
        let all = self.0.into_iter().sorted_by_key(|(_, [points, _])| std::cmp::Reverse(*points));
        all.map(|(host, [points, slow_nights])| SuspectHost { host, points, slow_nights }).collect()
    }
}

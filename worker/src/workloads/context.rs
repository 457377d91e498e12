//! The context that a workload gets for measuring one case, with helpers to allocate its buffers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use halobench_model::protocol::{Awareness, Failure, Measured, SampleStart, Switch};
use halobench_model::{
    Backend, Case, Dtype, HaloPlan, Key, Method, NCCL_CHOICE, Patterns, Route, Unavailable,
    Workload,
};

use super::application::ApplicationMemory;
use super::payload::Payloads;
use crate::measure::{AgreedStart, Budget, Carrier, CoreLatencyProbe, Timed, Timer};
use crate::memory::{Field, MemorySpace, StagingBuffer, Storage};
use crate::methods::{Setup, TechniquePlan, field_memory};
use crate::ranks::World;
use crate::transport::nccl::{self, Nccl};
use crate::workloads::mismatch::Mismatch;

/// The options that apply to all cases of a launch.
pub struct Options {
    /// For each GPU backend, whether MPI accepts its device pointers.
    pub awareness: BTreeMap<Backend, Awareness>,
    pub patterns: Patterns,
    pub print_field: bool,
    /// Whether spawned ranks may outnumber a node's cores.
    pub oversubscribe: bool,
    /// The time after which the runner gives up on a case.
    pub timeout: Option<Duration>,
    /// The time for which a case is sampled, unless it has `iters`.
    pub sampling: Duration,
    pub core_latency_probe: Option<CoreLatencyProbe>,
    /// None if ranks share cores, so that they cannot all run at one time.
    pub agreed_start: Option<RefCell<AgreedStart>>,
}

/// How the samples of `case` start, if it has ranks that start together. The pairs of `links` do not
/// wait for each other, and one late rank among thousands must not cost all of them a sample.
pub fn sample_start(case: &Case, has_own_cores: bool) -> Option<SampleStart> {
    match case.workload {
        Workload::Spawn | Workload::Program => None,
        Workload::Startup if !case.uses(Key::Iters) => None,
        Workload::Links => Some(SampleStart::Barrier),
        _ => Some(if has_own_cores { SampleStart::AgreedTime } else { SampleStart::Barrier }),
    }
}

/// A case that is legal and fits in memory, with the ranks, memory space and route that it uses.
pub struct CaseContext<'a> {
    pub world: &'a World,
    pub case: &'a Case,
    pub switch: Option<&'a Switch>,
    pub options: &'a Options,
    pub timer: Timer<'a>,
    pub carrier: Carrier,
    pub space: Rc<dyn MemorySpace>,
    pub memory: ApplicationMemory,
    pub route: Route,
}

impl CaseContext<'_> {
    /// Runs the warm-up, and then takes the samples. All ranks must call this.
    pub fn measure(&self, operation: &mut impl Timed) -> Measured {
        let warmup =
            self.timer.warm_up(Budget::warmup_of(self.case, self.options.sampling), operation);
        Measured { warmup, ..self.timed(operation) }
    }

    /// Takes the samples, with the core latency before and after them. All ranks must call this.
    pub fn timed(&self, operation: &mut impl Timed) -> Measured {
        let probe =
            || self.options.core_latency_probe.as_ref().map(|probe| probe.measure(self.world));
        let before = probe();
        let measured =
            self.timer.measure(Budget::timed_of(self.case, self.options.sampling), operation);
        Measured { core_latencies_ns: before.zip(probe()), ..measured }
    }

    /// Makes the case `wrong` on every rank if a check failed on any. `when` begins the reason, as in
    /// "before the timing". All ranks must call this.
    pub fn judge(&self, check: Result<(), Mismatch>, when: &str) -> Result<(), Failure> {
        self.world
            .agree(check.map_err(|Mismatch(fault)| Failure::wrong(format!("{when}, {fault}"))))
    }

    pub fn payloads(&self, dtype: Dtype) -> Payloads<'_> {
        Payloads { space: &*self.space, dtype, rank: self.world.comm.rank() }
    }

    /// Allocates this rank's array for `case`. That is either `self.case` or, for the extra meshes
    /// of `jacobi`, a copy of it with another size. All ranks must call this.
    pub fn field(&self, case: &Case) -> Result<Field, Failure> {
        let plan = HaloPlan::of(&case.decomposition(), case.axis, self.world.comm.rank());
        let memory = field_memory(self.world, &plan, case.method, self.space.is_gpu());
        let storage = Storage::of(case);
        let bytes = storage.bytes(plan.padded());
        let buffer = self.world.or_skip(
            match self.world.shmem().filter(|_| case.method == Method::Shmem) {
                Some(shmem) => shmem.allocate(&self.world.comm, bytes),
                None => self.memory.allocate(bytes, memory),
            },
        )?;
        Ok(Field { space: Rc::clone(&self.space), plan, storage, buffer })
    }

    pub fn message_buffer(&self, bytes: usize) -> Result<StagingBuffer, Unavailable> {
        let buffer = self.memory.allocate_messages(bytes)?;
        StagingBuffer::around(&self.space, buffer, self.route)
    }

    /// NCCL or RCCL, if that is what moves the case's data.
    pub fn nccl(&self) -> Option<&Rc<Nccl>> {
        (self.case.method == Method::Nccl)
            .then(|| self.world.nccl().expect("it was started for this case"))
    }

    /// The transports that NCCL has connected in this launch, such as `nccl=NET/IB+P2P/CUMEM`, if it
    /// moves the case's data. All ranks must call this.
    pub fn nccl_transports(&self) -> Option<String> {
        self.nccl()?;
        let all = BTreeSet::from_iter(
            self.world.comm.collect(&nccl::log::transports()).into_iter().flatten(),
        );
        (!all.is_empty()).then(|| format!("{NCCL_CHOICE}{}", Vec::from_iter(all).join("+")))
    }

    pub fn setup<'a>(&'a self, field: &'a Field) -> Setup<'a> {
        let Self { world, ref timer, route, case, .. } = *self;
        Setup { world, timer, field, route, overlaps: case.overlap }
    }

    /// The route that halobench chose, such as `route=staged`, if the case has `route: auto`.
    pub fn chosen_route(&self) -> Option<String> {
        let is_open = self.case.uses(Key::Route) && self.case.route == Route::Auto;
        is_open.then(|| format!("route={}", self.route))
    }

    /// Adds to `measured` the facts about an exchange that are known only at run time: how many
    /// faces go to another node, and which techniques and route were chosen. All ranks must call
    /// this.
    pub fn describe_exchange(
        &self,
        field: &Field,
        technique_plan: TechniquePlan,
        measured: &mut Measured,
    ) {
        let (method, links) =
            (self.case.method, field.plan.links_under(self.case.method).into_iter());
        let offnode =
            links.filter(|link| method != Method::Copy && !self.world.shares_node(link.peer));
        measured.offnode_faces = Some(self.world.comm.max(offnode.count() as f64) as u32);
        let used = technique_plan.used(self.setup(field));
        let techniques = matches!(method, Method::Auto | Method::Direct).then(|| used.to_string());
        let choices = [techniques, self.chosen_route().filter(|_| used.sends_messages())];
        let chosen = Vec::from_iter(choices.into_iter().flatten()).join(" ");
        measured.chosen = Some(chosen).filter(|chosen| !chosen.is_empty());
    }
}

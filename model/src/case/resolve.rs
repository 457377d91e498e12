//! Builds a complete case from the settings that a user gave, and answers the questions about a
//! case that depend on its workload's rules.

use super::enqueue::check_enqueue;
use super::gpu_library::check_gpu_library;
use super::workloads::{Checked, Footprint, MemoryUse, Traffic, require};
use super::{Case, Key, Parameters, Placement, Setting, THREAD_COUNT, UNSET};
use crate::{
    Access, Backend, Count, Enqueue, Freshness, GridChoice, InvalidInput, Method, Op, Route, Value,
    Workload, invalid,
};

/// The time of every iteration is stored, so the number of iterations needs a limit.
const MAX_ITERS: usize = 1_000_000;

impl Case {
    /// Applies `settings` and fills in defaults for the other keys. Keys that the case does not
    /// use, such as `tile` on the host, are reset to their defaults, so that cases which measure
    /// the same thing compare equal. A combination that cannot run still resolves, and
    /// [`Case::why_invalid`] then says why it cannot run.
    pub fn resolve<'a>(
        settings: impl IntoIterator<Item = &'a Setting> + Clone,
    ) -> Result<Self, InvalidInput> {
        let (mut case, default) = (Self::default(), Self::default());
        settings.clone().into_iter().for_each(|setting| case.set(setting.clone()));
        let missing = |key| settings.clone().into_iter().all(|setting| setting.key() != key);
        if case.program.get().is_some() && missing(Key::Workload) {
            case.workload = Workload::Program;
        }
        // A case that names `enqueue` keeps static data. Queued exchanges need that, and `enqueue: single`
        // must measure the same thing to be comparable with them.
        if missing(Key::Data) && missing(Key::Enqueue) {
            case.data = case.workload.usual_data();
        }
        match case.workload {
            _ if !missing(Key::Op) => {}
            Workload::P2p | Workload::Links => case.op = Op::Latency,
            Workload::Startup => case.op = Op::Init,
            _ => {}
        }
        // Whether `route` is used depends on `backend` and `method`, which come before it.
        for &key in Key::ALL {
            if !case.uses(key) {
                case.set(default.get(key).expect("a suite key"));
            }
        }
        let has_usual_size = case.workload == Workload::Links
            || case.op.access().is_some_and(Access::is_on_one_element);
        let lacks_size = case.uses(Key::Size) && missing(Key::Size) && !has_usual_size;
        require!(!lacks_size, "a {} case needs a `size`", case.workload);
        if missing(Key::Ranks) {
            case.ranks = case.implied_ranks()?;
        }
        (case.workload.rules().complete)(&mut case, &missing).map(|()| case)
    }

    fn implied_ranks(&self) -> Result<Count, InvalidInput> {
        let ranks = match (self.grid, self.nodes, self.ranks_per_node) {
            (GridChoice::Exact(grid), ..) => grid.ranks(),
            (_, Some(nodes), Some(each)) => nodes.get() * each.get(),
            (_, Some(nodes), None) => nodes.get().max(self.ranks.get()),
            _ => self.ranks.get(),
        };
        let ranks = i32::try_from(ranks).map_err(|_| invalid!("MPI cannot have {ranks} ranks"))?;
        Ok(Count::new(ranks as u32))
    }

    /// The reason that this combination of keys cannot run on any machine, if there is one.
    pub fn why_invalid(&self) -> Option<String> {
        check_launch(self)
            .and_then(|()| check_gpu_library(self))
            .and_then(|()| (self.workload.rules().check)(self))
            .and_then(|()| check_enqueue(self))
            .err()
            .map(|error| error.0)
    }

    pub fn placement(&self) -> Placement {
        (self.workload.rules().placement)(self)
    }

    /// What the case sends in one exchange, if that is known. Call this only if [`Case::why_invalid`]
    /// returns `None`.
    pub fn traffic(&self) -> Option<Traffic> {
        (self.workload.rules().traffic)(self)
    }

    /// The most memory that one rank needs. Call this only if [`Case::why_invalid`] returns `None`.
    pub fn footprint(&self) -> Footprint {
        let MemoryUse { data, packed, verification } = (self.workload.rules().memory)(self);
        // A message buffer may have a second copy in host memory: for staging, or one that MPI makes,
        // as it does to reduce in place.
        let staged = if self.workload.has_field() { packed } else { data };
        let (on_host, device_bytes) = match self.backend {
            Backend::Host => (data.saturating_add(staged), 0),
            _ => (if self.route == Route::Aware { 0 } else { staged }, data.saturating_add(packed)),
        };
        Footprint { host_bytes: on_host.saturating_add(verification), device_bytes }
    }
}

fn check_launch(case: &Case) -> Checked {
    let iters = case.iters.map_or(0, Count::get);
    require!(iters <= MAX_ITERS, "every sample is kept, so `iters` is at most {MAX_ITERS}");
    let ranks = case.ranks.get();
    let Some(nodes) = case.nodes.map(|nodes| nodes.get()) else {
        return Ok(());
    };
    let each = case.ranks_per_node.map_or(ranks.div_ceil(nodes), |n| n.get());
    require!(
        ranks.div_ceil(each) == nodes,
        "{ranks} ranks, {each} on each node, do not make {nodes} nodes"
    );
    Ok(())
}

impl Parameters {
    /// Converts these parameters to a typed [`Case`].
    pub fn case(&self) -> Result<Case, InvalidInput> {
        let text = |key| self.get(if key == Key::Size { Key::Shape } else { key });
        let setting = |(key, value): &(Key, Value)| match self.is_open(*key) {
            true => Some(Ok(Setting::Open(*key, value.clone()))),
            false => key.form().map(|_| key.parse(&text(*key).to_string())),
        };
        Case::resolve(&self.iter().filter_map(setting).collect::<Result<Vec<_>, _>>()?)
    }

    /// The value to give a stored case for `key`, a key that was added after the case was stored.
    ///
    /// halobench's own cases, which are recognised by having a thread level, get the key's default. Cases
    /// imported from OSU or IMB logs get what importing the same log again would give them.
    pub fn default_for(&self, key: Key) -> Value {
        let is_own = *self.get(Key::Threads) != Value::Null
            || (key == Key::CoresPerRank && *self.get(Key::Program) != Value::Null);
        match self.case().ok().filter(|_| is_own) {
            // Before `cores_per_rank` existed, every rank had one core, however many threads it ran.
            Some(case) if key == Key::CoresPerRank => {
                Case { cores_per_rank: Count::new(1), ..case }.value(key)
            }
            Some(case) => case.value(key),
            None => {
                let mut imported = self.clone();
                imported.complete_imported();
                imported.get(key).clone()
            }
        }
    }

    /// Stores `value` under the suite key `key`, for an open parameter whose name has since become a suite
    /// key. If the value is not valid for that key, the parameter meant something else, and becomes
    /// `program.<key>`.
    pub fn adopt(&mut self, key: Key, value: Value) {
        let text = value.to_string();
        let has_key = self.workload().is_some_and(|own| key.applies_to(own))
            && self.op().is_none_or(|op| key.suits(op));
        let fits = self.is_open(key)
            || (has_key && (key.parse(&text).is_ok() || key.is_imported_value(&text)));
        self.set(if fits { key } else { Key::any(&format!("program.{key}")) }, value);
    }

    /// These parameters with each of `keys` at its default. A variable's default is `unset`. A key
    /// that has none, such as `size` or a program's own, keeps its value.
    pub fn with_defaults(&self, keys: &[Key]) -> Self {
        let mut changed = self.clone();
        for &key in keys {
            if key.variable().is_some() && *self.get(key) != Value::Null {
                changed = changed.with_variable(key, UNSET.into());
            } else if let Some(case) =
                changed.without(&[key]).case().ok().filter(|_| self.has_default(key))
            {
                changed.set(key, case.value(key));
            }
        }
        changed
    }

    /// These parameters with another value of the variable `key`. Cores that followed from the old value follow
    /// from the new one.
    pub fn with_variable(&self, key: Key, value: Value) -> Self {
        let follows = key == THREAD_COUNT && self.with_defaults(&[Key::CoresPerRank]) == *self;
        let changed = self.with(key, value);
        if follows { changed.with_defaults(&[Key::CoresPerRank]) } else { changed }
    }

    fn has_default(&self, key: Key) -> bool {
        key.form().is_some() && !self.is_open(key) && !matches!(key, Key::Size | Key::Program)
    }

    /// Fills in the keys that other benchmarks' logs do not state, because those benchmarks have only one
    /// choice. They send static data with plain MPI calls, use equal counts and a graph topology, reduce by
    /// summing, and on a GPU wait after each call. A log does not say whether an algorithm was forced, so it
    /// gets the default.
    pub fn complete_imported(&mut self) {
        let Some(workload) = self.workload() else { return };
        let lacks = |key: Key| key.applies_to(workload) && *self.get(key) == Value::Null;
        let [data, method, enqueue] = [Key::Data, Key::Method, Key::Enqueue].map(lacks);
        if enqueue
            && self
                .get(Key::Backend)
                .to_string()
                .parse()
                .is_ok_and(|own: Backend| own != Backend::Host)
        {
            self.set(Key::Enqueue, Enqueue::Single.name());
        }
        if data && *self.get(Key::Size) != Value::Null {
            self.set(Key::Data, Freshness::Static.name());
        }
        if method && !workload.has_field() {
            self.set(Key::Method, Method::Mpi.name());
        }
        let Some(op) = self.op() else { return };
        // nccl-tests has reductions that `reduce` cannot name.
        let adds = (*self.get(Key::Open("redop")) == Value::Null).then_some(Key::Reduce);
        for key in [Key::Calls, Key::Topology, Key::Counts, Key::Algorithm].into_iter().chain(adds)
        {
            if key.applies_to(workload) && key.suits(op) && *self.get(key) == Value::Null {
                self.set(key, Case::default().get(key).map(|usual| usual.value()));
            }
        }
    }

    /// Whether every timed iteration of the case is verified, and not only one before and one after.
    pub fn is_verified_throughout(&self) -> bool {
        !self.is_open(Key::Data) && *self.get(Key::Data) == Freshness::Fresh.name().into()
    }

    /// Whether data travels in both directions at once, so that a duplex rate means something.
    pub fn is_duplex(&self) -> bool {
        self.workload()
            .is_none_or(|workload| (workload.rules().is_duplex)(&self.get(Key::Op).to_string()))
    }

    /// The message size in bytes, or `None` if `size` is absent or counts cells.
    pub fn message_bytes(&self) -> Option<i64> {
        self.get(Key::Size)
            .integer()
            .filter(|_| self.workload().is_some_and(Workload::sizes_in_bytes))
    }

    /// The name of the set of figures that this case is plotted in, which is normally its workload.
    /// An operation with no size, such as a barrier, cannot be placed on a size axis, so it gets
    /// figures of its own under the operation's name.
    pub fn topic(&self) -> String {
        match [Key::Size, Key::Op].map(|key| self.get(key)) {
            [Value::Null, Value::Text(op)]
                if self.workload().is_some_and(Workload::sizes_in_bytes) =>
            {
                op.clone()
            }
            _ => self.subject(),
        }
    }

    /// What was measured: the workload, or for a user's program its name.
    pub fn subject(&self) -> String {
        let is_program = self.workload() == Some(Workload::Program);
        self.get(if is_program { Key::Program } else { Key::Workload }).to_string()
    }

    /// Adds the keys of `case` to one row of a table that its program printed. `self` holds the keys that the
    /// table gives, which take precedence. A key of `case` that contradicts them or has another meaning gets
    /// a prefix: if IMB is launched on four ranks and measures two, the row has `ranks=2` and
    /// `program.ranks=4`.
    pub fn printed_by(mut self, case: &Case) -> Self {
        for (key, value) in case.parameters().without(&[Key::Workload]).iter() {
            let is_typed_here = key.is_free_for_programs() && !self.is_open(*key);
            match self.get(*key) {
                own if own == value => {}
                Value::Null if !is_typed_here => self.set(*key, value.clone()),
                _ if *key == Key::Size => {}
                _ => {
                    let name = if *key == Key::Shape { Key::Size } else { *key };
                    self.set(
                        Key::any(&format!("program.{name}")),
                        Value::of_text(&value.to_string()),
                    );
                }
            }
        }
        self
    }
}

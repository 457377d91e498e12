//! Makes the library use the case's algorithm, as the runner's [`Switch`] says.

use std::rc::Rc;

use halobench_model::protocol::{Failure, Switch};

use crate::transport::mpi::{ChangedSetting, CollectiveCall, Comm};
use crate::workloads::context::CaseContext;

/// The algorithm is in force on `comm` until this is dropped.
pub struct ForcedAlgorithm<'a> {
    pub comm: Rc<Comm>,
    switch: Option<&'a Switch>,
    _settings: Vec<ChangedSetting>,
}

impl<'a> ForcedAlgorithm<'a> {
    /// A case with no switch gets the world's communicator as it is. All ranks must call this.
    pub fn new(context: &'a CaseContext) -> Result<Self, Failure> {
        let CaseContext { world, switch, .. } = *context;
        let changed = switch.iter().flat_map(|switch| &switch.settings).map(ChangedSetting::new);
        let settings: Vec<_> =
            if switch.is_some() { world.or_skip(changed.collect())? } else { Vec::new() };
        // Open MPI reads these settings only when it makes a communicator.
        let comm = if settings.is_empty() {
            Rc::clone(&world.comm)
        } else {
            Rc::new(world.comm.duplicate())
        };
        Ok(Self { comm, switch, _settings: settings })
    }

    /// Skips the case if the library would fall back to another algorithm for `call`. Fallback is made an
    /// error for this one call only, because the forced algorithm need not suit the small collectives around
    /// the samples. All ranks must call this.
    pub fn check_used(
        &self,
        context: &CaseContext,
        call: &mut CollectiveCall,
    ) -> Result<(), Failure> {
        let Some(strict) = self.switch.and_then(|switch| switch.strict.as_ref()) else {
            return Ok(());
        };
        let outcome = ChangedSetting::new(strict).map(|_strict| call.is_accepted());
        let name = context.case.algorithm.name();
        let refusal = || {
            Failure::skipped(format!(
                "the library cannot apply `{name}` to this case, and would use another algorithm"
            ))
        };
        let is_accepted = context.world.or_skip(outcome)?;
        context.world.agree(is_accepted.then_some(()).ok_or_else(refusal))
    }
}

//! Verifies a halo exchange bit for bit, over a rank's whole array.
//!
//! Before an exchange, each cell that the rank owns gets a value that encodes its field and global index, and
//! each ghost gets poison: a value that no data cell can hold. Afterwards the exchanged ghosts must
//! hold the neighbours' values, and all other cells must be unchanged.
//!
//! A pass over the whole array takes longer than the timing does. So the interior is written once
//! and checked once, at the end; each checked exchange renews only the faces and the ghosts.

use halobench_model::{Direction, Method, Region};

use crate::memory::{Field, Pattern, Patterns, Stream, View};
use crate::workloads::mismatch::{Mismatch, mismatch};

/// What a region should hold.
#[derive(Clone, Copy)]
enum Contents {
    Poison,
    /// This epoch's data, of the box whose first cell has this global index.
    Data([usize; 3]),
}

/// Writes known values into one field, and checks the field after an exchange.
pub struct Verifier<'a> {
    field: &'a Field,
    patterns: Patterns,
    /// Counts how often the data was rewritten. Values depend on it, so stale ghosts are detected.
    epoch: u64,
    /// The epoch of the cells that belong to no face.
    interior_epoch: u64,
    /// The sides whose ghosts an exchange fills, each with the global index of the cell that its
    /// first ghost should be a copy of.
    filled: Vec<(Direction, [usize; 3])>,
}

impl<'a> Verifier<'a> {
    pub fn new(field: &'a Field, method: Method) -> Self {
        let plan = &field.plan;
        let filled = plan.links.iter().map(|link| match method {
            Method::Copy => (link.direction.opposite(), plan.global(link.send.start)),
            _ => (link.direction, plan.global(link.receive.start)),
        });
        let (storage, domain) = (field.storage, plan.decomposition.domain);
        let elements = storage.element_of(domain, storage.arrays - 1, domain);
        let patterns = Patterns::new(elements, storage.dtype.bytes());
        Self { field, patterns, epoch: 0, interior_epoch: 0, filled: filled.collect() }
    }

    fn own_data(&self, region: Region) -> Contents {
        Contents::Data(self.field.plan.global(region.start))
    }

    /// `region` in each array, with the pattern that `contents` have there.
    fn arrays(&self, region: Region, contents: Contents) -> Vec<(View, Pattern)> {
        let Field { plan, storage, .. } = self.field;
        let pattern = |array| match contents {
            Contents::Poison => self
                .patterns
                .poison(plan.rank, storage.element_of(region.start, array, plan.padded())),
            Contents::Data(origin) => self
                .patterns
                .data(self.epoch, storage.element_of(origin, array, plan.decomposition.domain)),
        };
        self.field.view(region).each_array().zip((0..).map(pattern)).collect()
    }

    fn fill(&self, region: Region, contents: Contents) {
        for (view, pattern) in self.arrays(region, contents) {
            self.field.space.fill(&view, pattern);
        }
    }

    /// Gives every own cell a new value, and poisons every ghost.
    pub fn refill(&mut self) {
        let interior = self.field.plan.interior();
        self.epoch += 1;
        self.interior_epoch = self.epoch;
        self.fill(interior, self.own_data(interior));
        self.poison_ghosts();
    }

    pub fn poison_ghosts(&self) {
        let (field, plan) = (self.field, &self.field.plan);
        for ghosts in plan.directions().map(|direction| plan.ghosts(direction)) {
            self.fill(ghosts, Contents::Poison);
        }
        field.space.sync(Stream::Data);
    }

    /// Gives new values only to the faces that are sent, and leaves the ghosts as they are.
    pub fn refill_faces(&mut self) {
        self.epoch += 1;
        self.write_faces();
    }

    fn write_faces(&self) {
        let field = self.field;
        for link in &field.plan.links {
            self.fill(link.send, self.own_data(link.send));
        }
        field.space.sync(Stream::Data);
    }

    /// The ghosts that an exchange fills, side by side and array by array, with what they should hold.
    fn filled_ghosts(&self) -> Vec<(View, Pattern)> {
        let of_side =
            |&(side, origin)| self.arrays(self.field.plan.ghosts(side), Contents::Data(origin));
        self.filled.iter().flat_map(of_side).collect()
    }

    /// Checks the ghosts that an exchange should have filled.
    pub fn check_ghosts(&self) -> Result<(), Mismatch> {
        if self.field.space.all_match(&self.filled_ghosts()) {
            return Ok(());
        }
        for &(side, origin) in &self.filled {
            let ghosts = self.field.plan.ghosts(side);
            self.inspect(ghosts, Contents::Data(origin), || format!("the {side} ghosts"))?;
        }
        Err(mismatch!(
            "ghosts of rank {} were still changing after the exchange",
            self.field.plan.rank
        ))
    }

    /// Reads the ghosts as [`Self::check_ghosts`] does, but ignores mismatches. This is for the
    /// trials of `auto` and `copy`, which may exchange only some sides. On the other sides the
    /// ghosts are stale, so the reading stops at the first mismatch.
    pub fn read_ghosts(&self) {
        for (ghosts, pattern) in self.filled_ghosts() {
            self.field.space.first_mismatch(&ghosts, pattern);
        }
    }

    /// Checks the other ghosts and the faces, after one exchange that began with poisoned ghosts.
    pub fn check_rest_of_surface(&self) -> Result<(), Mismatch> {
        let plan = &self.field.plan;
        for side in plan.directions().filter(|side| self.filled.iter().all(|one| one.0 != *side)) {
            self.inspect(plan.ghosts(side), Contents::Poison, || {
                format!("the {side} ghosts, which nothing should write")
            })?;
        }
        plan.links.iter().try_for_each(|link| self.inspect_own(link.send))
    }

    fn inspect_own(&self, region: Region) -> Result<(), Mismatch> {
        self.inspect(region, self.own_data(region), || {
            "the interior, which nothing should write".into()
        })
    }

    /// Checks that no exchange since [`Self::refill`] has written into the interior. This must be
    /// the last check.
    pub fn check_interior(&mut self) -> Result<(), Mismatch> {
        self.epoch = self.interior_epoch;
        self.write_faces();
        self.inspect_own(self.field.plan.interior())
    }

    fn inspect(
        &self,
        region: Region,
        contents: Contents,
        place: impl Fn() -> String,
    ) -> Result<(), Mismatch> {
        let Field { space, plan, storage, .. } = self.field;
        for (array, (view, expected)) in self.arrays(region, contents).into_iter().enumerate() {
            let Some(offset) = space.first_mismatch(&view, expected) else { continue };
            let found = bits(&space.download(&view.cell(offset)));
            let first = storage.element_of(region.start, array, plan.padded());
            let (cell, field) =
                self.named([0, 1, 2].map(|axis| first[axis] + offset[axis]), plan.padded());
            let [expected, found] = [expected.at(offset), found].map(|bits| self.explain(bits));
            let (rank, place) = (plan.rank, place());
            return Err(mismatch!(
                "rank {rank} cell ({cell}){field} in {place}: expected {expected}, found {found}"
            ));
        }
        Ok(())
    }

    /// An element's cell, such as `1, 2, 0`, and its field if there are several, such as ` of field 1`.
    fn named(&self, element: [usize; 3], edges: [usize; 3]) -> (String, String) {
        let storage = self.field.storage;
        let ([x, y, z], field) = storage.cell_of(element, edges);
        let field =
            (storage.arrays * storage.interleaved > 1).then(|| format!(" of field {field}"));
        (format!("{x}, {y}, {z}"), field.unwrap_or_default())
    }

    fn explain(&self, bits: u64) -> String {
        let meaning = match self.patterns.owner(bits, self.epoch) {
            Some(element) => {
                let (cell, field) = self.named(element, self.field.plan.decomposition.domain);
                format!("global cell {cell}{field}")
            }
            None if self.patterns.is_poison(bits) => "poison".into(),
            None => "stale or damaged".into(),
        };
        format!("{bits:#x} ({meaning})")
    }

    /// The array as text, y rising upwards: each cell's global number, or `.` for poison.
    pub fn as_text(&self) -> String {
        let Field { plan, storage, .. } = self.field;
        let [[nx, ny, nz], [dx, dy, _]] =
            [plan.padded(), plan.decomposition.domain].map(|edges| storage.in_elements(edges));
        let cell = |bytes: &[u8]| match self.patterns.owner(bits(bytes), self.epoch) {
            Some([x, y, z]) => format!("{:>5}", x + dx * (y + dy * z)),
            None if self.patterns.is_poison(bits(bytes)) => "    .".into(),
            None => "    ?".into(),
        };
        let mut text = String::new();
        for z in 0..nz * storage.arrays {
            for y in (0..ny).rev() {
                let row = self.field.space.download(&self.field.rows(y + ny * z, 1));
                text.push('#');
                text.extend(row.chunks(row.len() / nx).map(cell));
                text.push('\n');
            }
            text.push_str("#\n");
        }
        text
    }
}

fn bits(cell: &[u8]) -> u64 {
    match cell.try_into() {
        Ok(narrow) => u32::from_ne_bytes(narrow).into(),
        Err(_) => u64::from_ne_bytes(cell.try_into().expect("a cell of four or eight bytes")),
    }
}

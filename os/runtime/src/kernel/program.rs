//! Loading a program from its ELF file, and starting it.

use super::process::own;
use super::{Result, call, start, view};
use alloc::vec::Vec;
use perdure_abi::program::{BASE, GREETING, Layout, Plan, VIEW_BYTES};
use perdure_abi::view::{ENTRY_BYTES, Entry, SLOT_BYTES};
use perdure_abi::*;

/// A program whose text is loaded, with a copy on each node. All its processes share that.
pub struct Program<'a> {
    layout: Layout<'a>,
    text: Id,
    is_text_own: bool,
}

fn invalid(why: &str) -> perdure::Error {
    perdure::Error::new(perdure::ErrorKind::InvalidInput, why)
}

impl<'a> Program<'a> {
    /// Takes what `cargo xtask program` has built.
    pub fn load(file: &'a [u8]) -> perdure::Result<Self> {
        let layout = Layout::parse(file).map_err(invalid)?;
        let wanted = Description {
            tie: own(),
            traits: Traits::REPLICATED,
            ..Description::data(Plan::OBJECT_BYTES)
        };
        let program = Self {
            layout,
            text: call::create(wanted).map_err(super::as_error)?,
            is_text_own: true,
        };
        program.write(program.text, false).map_err(super::as_error)?;
        Ok(program)
    }

    /// For the file that this very process was loaded from, whose text it shares.
    #[doc(hidden)]
    pub fn load_own(file: &'a [u8]) -> perdure::Result<Self> {
        Ok(Self {
            layout: Layout::parse(file).map_err(invalid)?,
            text: start::greeting().text,
            is_text_own: false,
        })
    }

    fn write(&self, object: Id, is_memory: bool) -> Result<()> {
        self.layout.contents(is_memory).try_for_each(|(at, bytes)| call::write(object, at, bytes))
    }

    /// Starts a process, in this context or one under it. The first argument is its name. It ends
    /// with this one, and this program must be kept until it has.
    pub fn spawn(&self, arguments: &[&str], context: Option<Id>) -> Result<Id> {
        let owner = context.unwrap_or_else(|| call::identify().context);
        if context.is_some() {
            call::grant(self.text, owner, Rights::READ | Rights::EXECUTE)?;
        }
        let process =
            call::create(Description { owner, tie: own(), ..Description::of(Kind::Process) })?;
        let launch = || {
            let part = |wanted| call::create(Description { owner, tie: process, ..wanted });
            let (memory, view) = (
                part(Description::data(Plan::OBJECT_BYTES))?,
                part(Description::data(VIEW_BYTES))?,
            );
            let start = self.lay_out([self.text, memory, view, Id::NONE], arguments)?;
            call::start_elsewhere(
                part(Description::of(Kind::Thread))?,
                &Start { process, context: owner, ..start },
            )
        };
        launch().map(|_| process).inspect_err(|_| _ = call::delete(process))
    }

    /// Starts a persistent thread, and gives its ID. After each boot it begins again with these
    /// arguments, in the same view and context, until it ends or is deleted. It may use the store, and
    /// open public gates.
    pub fn spawn_persistent(&self, arguments: &[&str]) -> Result<Id> {
        let (traits, mut name) = (Traits::PERSISTENT, arguments.join(" "));
        name.truncate((0..=64).rfind(|end| name.is_char_boundary(*end)).unwrap_or(0));
        let label = Label::new(&name).ok_or(Refusal::Invalid)?;
        // Until it is untied, a crash takes it away with all its parts.
        let thread = call::create(Description {
            tie: own(),
            traits,
            label,
            ..Description::of(Kind::Thread)
        })?;
        let launch = || {
            let owner = call::create(Description {
                tie: thread,
                traits,
                ..Description::of(Kind::Context)
            })?;
            call::grant(Id::STORE, owner, Rights::ALL)?;
            call::grant(Id::COMMONS, owner, Rights::ALL)?;
            let part =
                |length| call::create(Description { owner, traits, ..Description::data(length) });
            let [text, memory, pristine] = [Plan::OBJECT_BYTES; 3].map(part);
            let (text, memory, pristine, view, kept) =
                (text?, memory?, pristine?, part(VIEW_BYTES)?, part(0)?);
            self.write(text, false)?;
            self.write(pristine, true)?;
            call::fill(kept, 0..PAGE_BYTES)?;
            let entry = Entry::new(view::KEPT, PAGE_BYTES, kept, Rights::READ_WRITE);
            call::write(view, view::KEPT / SLOT_BYTES * ENTRY_BYTES, bytemuck::bytes_of(&entry))?;
            let start = self.lay_out([text, memory, view, pristine], arguments)?;
            let process =
                call::create(Description { owner, tie: thread, ..Description::of(Kind::Process) })?;
            call::start_elsewhere(thread, &Start { process, context: owner, ..start })?;
            // It may have run to its end already.
            call::untie(thread).or_else(|it| if it == Refusal::NotFound { Ok(()) } else { Err(it) })
        };
        launch().map(|()| thread).inspect_err(|_| _ = call::delete(thread))
    }

    fn lay_out(
        &self,
        objects @ [text, memory, view, pristine]: [Id; 4],
        arguments: &[&str],
    ) -> Result<Start> {
        let plan = self.layout.plan();
        let greeting = plan
            .greeting([text, memory], pristine != Id::NONE, arguments)
            .ok_or(Refusal::Invalid)?;
        self.write(memory, true)?;
        call::write(memory, GREETING - BASE, &greeting)?;
        let entries = plan.entries(objects);
        for run in entries.chunk_by(|one, next| one.0 + ENTRY_BYTES == next.0) {
            call::write(
                view,
                run[0].0,
                bytemuck::cast_slice(&Vec::from_iter(run.iter().map(|it| it.1))),
            )?;
        }
        Ok(Start { view, entry: plan.entry, stack: GREETING - 8, ..Start::default() })
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        if self.is_text_own {
            let _ = call::delete(self.text);
        }
    }
}

//! Starting the first program. The machine stops when that ends.

use crate::object::{self, Object, kernel_account, table};
use crate::{Result, arch, task};
use alloc::sync::Arc;
use perdure_abi::bundle::{self, Item};
use perdure_abi::program::{BASE, GREETING, Layout, Plan, VIEW_BYTES};
use perdure_abi::{Control, Description, Id, Kind, MAX_TRANSFER_BYTES, Refusal, Start, Traits};

static PROCESS: spin::Once<u64> = spin::Once::new();

pub fn start(bundle: &[u8]) {
    let file =
        bundle::find(bundle, Item::System).next().ok_or("the launcher is of another version");
    match file.and_then(Layout::parse).map(|layout| load(&layout, bundle)) {
        Ok(Ok(())) => {}
        Ok(Err(refusal)) => arch::stop(format_args!("cannot start the first program: {refusal}")),
        Err(why) => arch::stop(format_args!("cannot start the first program: {why}")),
    }
}

/// With nothing left to drive the console, the machine would only hang.
pub fn note_end(process: &Object, control: Control) {
    if PROCESS.get() == Some(&process.serial) {
        arch::stop(format_args!("the first program has ended: {control:x?}"));
    }
}

fn write(object: &Object, offset: u64, bytes: &[u8]) -> Result<()> {
    let mut chunks = (offset..).step_by(MAX_TRANSFER_BYTES).zip(bytes.chunks(MAX_TRANSFER_BYTES));
    chunks.try_for_each(|(at, chunk)| object.lock().write(at, chunk, kernel_account()))
}

fn load(layout: &Layout<'_>, bundle: &[u8]) -> Result<()> {
    let root = table::find(Id::ROOT)?;
    let make = |wanted| -> Result<Arc<Object>> {
        object::create(&wanted, &root, None, None, kernel_account())
    };
    write(&*make(Description { id: Id::BUNDLE, ..Description::data(0) })?, 0, bundle)?;

    let text =
        make(Description { traits: Traits::REPLICATED, ..Description::data(Plan::OBJECT_BYTES) })?;
    let (memory, view) =
        (make(Description::data(Plan::OBJECT_BYTES))?, make(Description::data(VIEW_BYTES))?);
    layout.contents(false).try_for_each(|(at, bytes)| write(&text, at, bytes))?;
    layout.contents(true).try_for_each(|(at, bytes)| write(&memory, at, bytes))?;
    let plan = layout.plan();
    write(
        &memory,
        GREETING - BASE,
        &plan.greeting([text.id, memory.id], false, &["init"]).ok_or(Refusal::Invalid)?,
    )?;
    for (at, entry) in plan.entries([text.id, memory.id, view.id, Id::NONE]) {
        write(&view, at, bytemuck::bytes_of(&entry))?;
    }
    let process = make(Description::of(Kind::Process))?;
    PROCESS.call_once(|| process.serial);
    let start = Start {
        process: process.id,
        view: view.id,
        context: root.id,
        entry: plan.entry,
        stack: GREETING - 8,
        ..Start::default()
    };
    task::start(&make(Description::of(Kind::Thread))?, &start, &root, false).map(drop)
}

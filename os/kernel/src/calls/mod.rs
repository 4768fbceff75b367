//! The system calls. `perdure_abi::Call` lists their arguments, none of which is trusted.

mod machine;
mod objects;

use crate::object::{Object, table};
use crate::space::{self, Space};
use crate::task::{self, Next, Running, process};
use crate::{Result, object};
use alloc::{sync::Arc, vec};
use bytemuck::Zeroable;
use perdure_abi::{
    Call, Control, Id, Kind, PAGE_BYTES, Reason, Refusal, Registers, Rights, Upcall, Watch,
};

const DONE: Next = Next::Return(0);

fn exited(status: u64) -> Control {
    Control { ended: Reason::Exited as u32, status: status as u32, ..Control::default() }
}

pub fn serve(caller: &mut Running<'_>, number: u64) -> Result<Next> {
    let Registers { rdi, rsi, rdx, r10, r8, r9, .. } = caller.activity.domain.registers;
    // Most calls begin with an ID, and then have these.
    let (id, [first, second, third, fourth]) = (Id { high: rdi, low: rsi }, [rdx, r10, r8, r9]);
    let (object, done) = (|| table::find(id), |()| DONE);
    match Call::from_number(number).ok_or(Refusal::NoSuchCall)? {
        Call::Create => caller.create(rdi, Id { high: rsi, low: rdx }).map(done),
        Call::Delete => caller.delete(object()?).map(done),
        Call::Describe => caller.describe(&*object()?, first).map(done),
        Call::List => caller.list(id, first, second).map(Next::Return),
        Call::Relabel => {
            let label = caller.get(first)?;
            object()?.open(caller.context(), Rights::MANAGE)?.relabel(label).map(done)
        }
        Call::Untie => object()?.open(caller.context(), Rights::MANAGE)?.untie().map(done),
        Call::Resize => caller.resize(&*object()?, first).map(done),
        Call::Fill if second > Call::MAX_FILL_BYTES => Err(Refusal::TooLarge),
        Call::Fill => caller.edit(&*object()?)?.fill(first, second, caller.account()).map(done),
        Call::Discard => caller.edit(&*object()?)?.discard(first, second).map(done),
        Call::Read => caller.read(&*object()?, first, second, third).map(Next::Return),
        Call::Write => {
            let bytes = caller.get_bytes(second, third)?;
            caller.edit(&*object()?)?.write(first, &bytes, caller.account()).map(done)
        }
        Call::Grant => {
            caller.grant(&object()?, Id { high: first, low: second }, Rights(third)).map(done)
        }
        Call::SetView => {
            let view = caller.checked(id, Kind::Data, Rights::READ)?;
            caller.activity.domain.space = Space::of(&view, caller.context(), caller.account())?;
            Ok(DONE)
        }
        Call::Invalidate => {
            let id = if id == Id::NONE { caller.space().view.id } else { id };
            let view = caller.checked(id, Kind::Data, Rights::WRITE)?;
            let pages = first / PAGE_BYTES..first.saturating_add(second).div_ceil(PAGE_BYTES);
            space::invalidate(&object::living(&view.spaces), pages);
            Ok(DONE)
        }
        Call::Start => {
            let cpu = task::start(&object()?, &caller.get(first)?, caller.context(), false)?;
            Ok(Next::Return(cpu as u64))
        }
        // The thread is not the service's to end.
        Call::Exit if !caller.activity.callers.is_empty() => Err(Refusal::Denied),
        Call::Exit => Ok(Next::End(exited(rdi))),
        Call::End => {
            let process = match id {
                Id::NONE => caller.activity.domain.process.object.clone(),
                id => caller.checked(id, Kind::Process, Rights::MANAGE)?,
            };
            Ok(caller.end_process(&process, exited(first)))
        }
        Call::Wait if rsi > Call::MAX_WATCHES as u64 => Err(Refusal::TooLarge),
        Call::Wait => {
            let mut watches = vec![Watch::zeroed(); rsi as usize];
            caller.space().read(rdi, bytemuck::cast_slice_mut(&mut watches), caller.account())?;
            caller.wait(&watches, rdx)
        }
        Call::Wake => {
            let ((object, offset), _) = caller.space().word(rdi, caller.account())?;
            Ok(Next::Return(task::wake(object, offset..offset + 1, rsi)))
        }
        Call::Yield => {
            caller.answer(Ok(0));
            Ok(Next::Yield)
        }
        Call::SetHandler => {
            caller.activity.domain.handler = caller.get(rdi)?;
            Ok(DONE)
        }
        Call::Resume => {
            let Upcall { registers, is_nested, .. } = caller.get(rdi)?;
            let domain = &mut caller.activity.domain;
            (domain.registers, domain.is_in_handler) = (registers, is_nested == 1);
            Ok(Next::Continue)
        }
        Call::Interrupt => {
            process::find_thread(&*caller.checked(id, Kind::Thread, Rights::MANAGE)?)?.interrupt();
            Ok(DONE)
        }
        Call::OpenGate => caller.open_gate(&*object()?, caller.get(first)?).map(done),
        Call::Enter => {
            caller.enter_gate(&*object()?, &caller.get_bytes(first, second)?, (third, fourth))
        }
        Call::Leave => Ok(caller.leave_gate(Ok(&caller.get_bytes(rdi, rsi)?))),
        Call::Identify => caller.put(rdi, &caller.identity()).map(done),
        Call::Count => caller.put(rdi, &caller.counts(rsi)?).map(done),
        Call::Send => caller.send(rdi, rsi).map(Next::Return),
        Call::Receive => caller.receive(rdi, rsi).map(Next::Return),
        Call::PowerOff => caller.power_off().map(done),
        _ => Err(Refusal::NoSuchCall),
    }
}

impl Running<'_> {
    fn checked(&self, id: Id, kind: Kind, needed: Rights) -> Result<Arc<Object>> {
        let object = table::find(id)?;
        match self.context().rights_on(&object).has(needed) {
            false => Err(Refusal::Denied),
            true if object.kind != kind => Err(Refusal::Invalid),
            true => Ok(object),
        }
    }
}

//! Stored pointers.

use super::describe::{Types, spec};
use crate::{Handle, Persistent, ReadTx, Ref, Result, WriteTx, names};
use core::{fmt, marker::PhantomData};
use perdure_derive::Stored;
use perdure_engine::{Destination, LateName, Scope};
use perdure_format::{RawPointer, schema::Shape};

/// A pointer to a `T` in any object, or null. It takes eight bytes, and does not own its target.
///
/// Its bits mean something only in the object that holds it, so it can be neither copied nor moved
/// out. Outside an object there are only null ones. [`WriteTx::point`] sets one, and
/// [`Ref::follow`] follows it.
#[derive(Stored)]
#[repr(C)]
pub struct Ptr<T> {
    raw: u64,
    to: PhantomData<fn() -> T>,
}

impl<T> Ptr<T> {
    /// A pointer to nothing.
    pub const fn null() -> Self {
        Self { raw: 0, to: PhantomData }
    }

    /// Whether it points to nothing.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.raw == 0
    }
}

impl<T> Default for Ptr<T> {
    fn default() -> Self {
        Self::null()
    }
}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let raw = RawPointer(self.raw);
        write!(out, "Ptr({}:{})", raw.index(), raw.offset())
    }
}

impl<T: Persistent> Persistent for Ptr<T> {
    type Fields = ();
    const FIELDS: () = ();

    fn shape(types: &mut Types) -> Shape {
        Shape::Pointer(types.sized::<T>())
    }
}

impl<'t, T: Persistent> Ref<'t, Ptr<T>> {
    /// What the pointer leads to, or `None` if it is null. A target's object is locked and mapped
    /// when a pointer first reaches it.
    #[inline(always)]
    pub fn get(self) -> Result<Option<Ref<'t, T>>> {
        let pointer = RawPointer(self.raw);
        if let Some((value, scope)) = self.scope.follow(pointer) {
            return Ok(Some(Ref { value, scope }));
        }
        if pointer.is_null() {
            return Ok(None);
        }
        self.scope.slowly(move |holder| follow_slowly(holder, pointer)).map(Some)
    }
}

fn follow_slowly<T: Persistent>(holder: Scope<'_>, pointer: RawPointer) -> Result<Ref<'_, T>> {
    match resolve(holder, pointer)? {
        (target, 0) => Ref::new(target, target.root_of(spec::<T>())?),
        (target, offset) => Ref::new(target, offset),
    }
}

/// The object and offset that a pointer leads to. Offset 0 is the object's root.
pub(crate) fn resolve(holder: Scope<'_>, pointer: RawPointer) -> Result<(Scope<'_>, u64)> {
    match holder.destination(pointer)? {
        Destination::Object(target) => Ok((target, pointer.offset())),
        Destination::Late { name, read_only } => {
            let session = holder.session();
            let target = session.scope(names::resolve_late(ReadTx::of(session), name)?)?;
            Ok((target.restricted(read_only), 0))
        }
    }
}

impl ReadTx {
    /// Where the pointer at a place leads, or `None` if it is null.
    #[inline]
    pub fn follow<T: Persistent>(&self, pointer: Handle<Ptr<T>>) -> Result<Option<Handle<T>>> {
        Ok(self.get(pointer)?.get()?.map(Ref::handle))
    }
}

impl WriteTx {
    /// Makes a pointer lead to a value in any object of the store, or with `None` to nothing.
    #[inline]
    pub fn point<T: Persistent>(
        &mut self,
        pointer: Handle<Ptr<T>>,
        target: impl Into<Option<Handle<T>>>,
    ) -> Result<()> {
        let mut editor = pointer.edit(self)?;
        let raw = match target.into() {
            Some(to) => editor.pointer_to(to.object, to.offset, !to.read_only)?,
            None => RawPointer::NULL,
        };
        editor.set(pointer.offset, &raw.0)
    }

    /// Makes a pointer lead to the root of whatever bears `name` when it is followed. Nothing need
    /// bear it yet. The root's type is checked each time.
    pub fn point_late<T: Persistent>(&mut self, pointer: Handle<Ptr<T>>, name: &str) -> Result<()> {
        self.point_late_with(pointer, "", name)
    }

    /// [`point_late`](Self::point_late) through one of the [resolvers](crate::Options::resolver)
    /// of the program that follows it.
    pub fn point_late_with<T: Persistent>(
        &mut self,
        pointer: Handle<Ptr<T>>,
        resolver: &str,
        name: &str,
    ) -> Result<()> {
        let name = names::check_late(LateName { resolver, name })?;
        pointer.change(self, |editor| {
            let raw = editor.late_pointer_to(name)?;
            editor.set(pointer.offset, &raw.0)
        })
    }
}

//! What transactions do with single values.

use super::describe::spec;
use super::owned::{self, Owned};
use crate::{
    Error, ErrorKind, Handle, Lifetime, ObjectId, Persistent, ReadTx, Ref, Result, WriteTx,
};
use alloc::format;
use perdure_engine::Editor;

impl ReadTx {
    /// The root of the object that bears `name`, which must be a `T`.
    pub fn open<T: Persistent>(&self, name: &str) -> Result<Ref<'_, T>> {
        self.root(self.lookup_or_suggest(name)?).map_err(|error| error.context(name))
    }

    /// The root of an object, which must be a `T`.
    #[inline]
    pub fn root<T: Persistent>(&self, object: ObjectId) -> Result<Ref<'_, T>> {
        let scope = self.session.scope(object)?;
        Ref::new(scope, scope.root_of(spec::<T>())?)
    }

    /// The value at a place.
    #[inline]
    pub fn get<T: Persistent>(&self, place: Handle<T>) -> Result<Ref<'_, T>> {
        Ref::new(self.session.scope(place.object)?.restricted(place.read_only), place.offset)
    }
}

impl WriteTx {
    /// Makes an object with this root, and gives it a name that is not taken.
    pub fn create<T: Persistent>(&mut self, name: &str, root: T) -> Result<Handle<T>> {
        self.check_bindable(name, false)?;
        self.whole(|tx| {
            let object = tx.create_object(Lifetime::Persistent)?;
            tx.bind(name, object)?;
            tx.set_root(object, root)
        })
    }

    /// Gives an object that has none its root: the value that its name leads to.
    pub fn set_root<T: Persistent>(&mut self, object: ObjectId, root: T) -> Result<Handle<T>> {
        self.whole(|tx| {
            let mut editor = tx.session.edit(object)?;
            if editor.scope().root().is_some() {
                let message = format!("object {object:?} has a root already");
                return Err(Error::new(ErrorKind::AlreadyExists, message));
            }
            let offset = owned::allocate(&mut editor, &root)?;
            let of = editor.record_type(spec::<T>())?;
            editor.set_root(offset, of)?;
            Ok(Handle::new(object, offset, false))
        })
    }

    /// Puts a value in an object, which grows if need be. It stays until it is [freed](Self::free).
    #[inline]
    pub fn alloc<T: Persistent>(&mut self, object: ObjectId, value: T) -> Result<Handle<T>> {
        let offset = owned::allocate(&mut self.session.edit(object)?, &value)?;
        Ok(Handle::new(object, offset, false))
    }

    /// Frees a value that [`alloc`](Self::alloc) made, and the boxes, vectors, strings and maps in
    /// it. What its pointers lead to stays.
    pub fn free<T: Persistent>(&mut self, place: Handle<T>) -> Result<()> {
        place.change(self, |editor| {
            if editor.scope().root().is_some_and(|(root, _)| root == place.offset) {
                let message = "an object's root cannot be freed: delete the object";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            Owned::array::<T>(place.offset, 1, 1).free(editor)
        })
    }

    /// Replaces a value, and frees the boxes, vectors, strings and maps in the old one.
    #[inline]
    pub fn set<T: Persistent>(&mut self, place: Handle<T>, value: T) -> Result<()> {
        if T::OWNS {
            return place.change(self, |editor| replace(editor, place.offset, &value));
        }
        place.edit(self)?.set(place.offset, &value)
    }

    /// Changes a value that holds no pointers: `tx.update(count, |count| *count += 1)`.
    ///
    /// Unlike `get` and then `set`, this takes the write lock first, so two transactions that do
    /// it do not deadlock.
    #[inline]
    pub fn update<T: Persistent + Copy, R>(
        &mut self,
        place: Handle<T>,
        change: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        let mut editor = place.edit(self)?;
        let mut value = *editor.scope().get::<T>(place.offset)?;
        let result = change(&mut value);
        editor.set(place.offset, &value).map(|()| result)
    }
}

pub(crate) fn replace<T: Persistent>(
    editor: &mut Editor<'_>,
    offset: u64,
    value: &T,
) -> Result<()> {
    owned::free_contents::<T>(editor, offset, 1)?;
    editor.set(offset, value)
}

//! The cursors of statements that write, by which one is caught reading what it inserts into.

use std::cell::RefCell;

/// Rows, and the virtual table that they are reached through. One object may be several.
#[derive(Clone, Copy, PartialEq)]
pub struct Reader {
    rows: [u64; 2],
    through: usize,
}

impl Reader {
    pub fn of<T>(table: &T, identity: [u64; 3]) -> Self {
        Self { rows: [identity[0], identity[1]], through: std::ptr::from_ref(table).addr() }
    }
}

#[derive(Default)]
pub struct Readers(RefCell<Vec<Reader>>);

impl Readers {
    pub fn add(&self, reader: Reader) {
        self.0.borrow_mut().push(reader);
    }

    pub fn remove(&self, reader: Reader) {
        let mut readers = self.0.borrow_mut();
        if let Some(at) = readers.iter().position(|it| *it == reader) {
            readers.swap_remove(at);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Whether one of them reaches the writer's rows through another table.
    pub fn has_alias_of(&self, writer: Reader) -> bool {
        self.0.borrow().iter().any(|it| it.rows == writer.rows && it.through != writer.through)
    }
}

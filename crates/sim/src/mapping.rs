//! Mappings. A shared one points into the file's own bytes, and a private one into a copy.

use crate::buffer::Buffer;
use crate::inode::PrivateView;
use crate::{Process, world::World};
use perdure_engine::Result;
use perdure_engine::platform::{Mapping, Sharing};
use std::{ops::Range, ptr::NonNull};

pub(crate) struct Map {
    process: Process,
    inode: usize,
    sharing: Sharing,
    base: NonNull<u8>,
    length: usize,
}

// SAFETY: `base` points into a buffer of the machine, which `process` keeps alive.
unsafe impl Send for Map {}

impl Map {
    pub fn new(
        process: &Process,
        world: &mut World,
        inode: usize,
        length: usize,
        sharing: Sharing,
    ) -> Self {
        let file = &mut world.inodes[inode];
        let mut base = file.visible.base();
        match sharing {
            Sharing::ReadOnly => {}
            Sharing::Shared => file.writers.push(process.id),
            Sharing::Private => {
                let view = PrivateView::new(file.visible.bytes());
                base = view.own.base();
                file.views.push(view);
            }
        }
        Self { process: process.clone(), inode, sharing, base, length }
    }
}

// SAFETY: a buffer starts on a page, never moves, and has room for the longest file. A machine
// keeps every file's, and a private view's until its mapping is dropped.
unsafe impl Mapping for Map {
    fn base(&self) -> NonNull<u8> {
        self.base
    }

    fn length(&self) -> usize {
        self.length
    }

    fn resize(&mut self, length: usize) -> Result<()> {
        drop(self.process.call()?);
        self.length = length;
        Ok(())
    }

    fn discard(&mut self, range: Range<usize>) -> Result<()> {
        let views = &mut self.process.call()?.inodes[self.inode].views;
        if let Some(view) = views.iter_mut().find(|view| view.own.base() == self.base) {
            view.discard(range);
        }
        Ok(())
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        let mut world = self.process.machine.world();
        match self.sharing {
            Sharing::ReadOnly => {}
            Sharing::Shared => world.unmap_shared(self.process.id, self.inode),
            Sharing::Private => {
                world.inodes[self.inode].views.retain(|it| it.own.base() != self.base)
            }
        }
    }
}

/// Memory that belongs to no file.
pub(crate) struct Anonymous(pub Buffer);

// SAFETY: a buffer starts on a page, and never moves.
unsafe impl Mapping for Anonymous {
    fn base(&self) -> NonNull<u8> {
        self.0.base()
    }

    fn length(&self) -> usize {
        self.0.bytes().len()
    }

    fn resize(&mut self, length: usize) -> Result<()> {
        self.0.resize(length);
        Ok(())
    }

    fn discard(&mut self, range: Range<usize>) -> Result<()> {
        self.0.bytes_mut()[range].fill(0);
        Ok(())
    }
}

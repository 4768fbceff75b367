//! `perdure fs mount`, with the kernel's FUSE.

mod calls;
mod coherence;
mod life;

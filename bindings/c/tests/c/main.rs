//! C and C++ programs, built outside the checkout against an installed copy of the library.

mod behaviour;
mod daemon;
mod docs;
mod library;
mod packaging;
mod pools;
mod rig;

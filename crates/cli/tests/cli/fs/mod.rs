//! `perdure fs`. Tests that mount are ignored by default, and `cargo xtask` runs them where it can.

mod commands;
mod mount;
mod mounted;
mod run;
mod suites;

use crate::support::Place;

const VOLUME: &str = "/volume";

fn with_volume(place: Place) -> Place {
    place.change(&["fs", "create", VOLUME]);
    place
}

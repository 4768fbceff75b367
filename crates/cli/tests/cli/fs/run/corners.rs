//! Rare turns of ordinary programs.

use super::Served;
use crate::support::Place;

#[test]
fn locks_mappings_spawns_and_handlers_agree_with_the_kernel() {
    let (tools, served) = (Served::new(Place::in_memory()), Served::new(Place::in_memory()));
    let program = tools.compile("corners", &[]);
    // These are also the last words with which the command is launched.
    served.agree(&["timeout", "100", &program, &served.dir, "-m", "perdure fs run", "false"]);
}

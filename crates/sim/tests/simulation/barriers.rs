//! Every sync, flush and fence that a store with no daemon makes is needed, and the simulator can tell.

use crate::crashes::{crash, rigour_for};
use crate::deaths::kill_everywhere;
use crate::judge::{Judge, Rigour, loses_power};
use crate::operations::{BASIC, Operation::Write};
use crate::scenario::{Scenario, sequences, special};
use crate::{Verdict, leases, try_all};
use perdure_sim::{Effort, Machine, Site};
use std::collections::BTreeSet;
use std::{fs, path::Path};

const BARRIERS: [&str; 6] =
    ["write_through", "sync", "sync_directory", "sync_all_files", "flush", "fence"];

pub const NEEDLESS: &str =
    "nothing fails without this call: remove it, or close the hole in the simulator";

type Trial = fn(&Judge, &Scenario) -> Verdict;

/// The cheapest first.
const TRIALS: [Trial; 4] = [
    |judge, scenario| {
        if scenario.is_wide() { Ok(()) } else { crash(judge, scenario, Rigour::GLANCE) }
    },
    |judge, scenario| match scenario.transactions[0].operations[..] {
        [Write] => kill_everywhere(judge, scenario, Rigour::LIGHT, 1),
        _ => Ok(()),
    },
    |judge, scenario| crash(judge, scenario, rigour_for(scenario)),
    |judge, scenario| {
        let effort =
            Effort { seeded: if scenario.is_wide() { 2 } else { 64 }, ..Rigour::LIGHT.effort };
        crash(judge, scenario, Rigour { effort, ..Rigour::LIGHT })
    },
];

/// Adds each place that names a barrier after `.` or `::`, as `path:line:column`.
pub fn find_in_source(workspace: &Path, path: &str, sites: &mut Vec<String>) {
    if let Ok(entries) = fs::read_dir(workspace.join(path)) {
        for name in entries.map(|entry| entry.unwrap().file_name()) {
            find_in_source(workspace, &format!("{path}/{}", name.display()), sites);
        }
        return;
    }
    for (number, line) in (1..).zip(fs::read_to_string(workspace.join(path)).unwrap().lines()) {
        let code = line.split("//").next().unwrap_or(line);
        for (at, name) in BARRIERS.iter().flat_map(|name| code.match_indices(name)) {
            let (before, after) = (&code[..at], &code[at + name.len()..]);
            let is_module = before.ends_with("core::") || after.starts_with("::");
            let goes_on = after.starts_with(|next: char| next == '_' || next.is_alphanumeric());
            // `File::sync` takes no argument, so a method of that name that does is another.
            let is_method = before.ends_with('.') && (name != "sync" || after.starts_with("()"));
            // `Session::fence` has a barrier of the platform's inside it.
            let is_own = before.ends_with("self.");
            if (is_method || before.ends_with("::")) && !is_own && !is_module && !goes_on {
                sites.push(format!("{path}:{number}:{}", at + 1));
            }
        }
    }
}

/// Also by recovery, wherever the process may have died.
fn sites_reached_by(scenario: &Scenario) -> BTreeSet<Site> {
    let mut run = Judge::default().boot(&scenario.start.on(scenario.medium));
    let is_short = scenario.operations() == 1 && !scenario.is_wide();
    if is_short {
        run.machine.record_crash_points();
    }
    run.play(scenario, |_, _| {}).2.unwrap();
    let mut sites = run.machine.reached_sites();
    for point in run.moments.iter().flat_map(|(points, _)| points) {
        let machine = Machine::boot(&point.after_death());
        crate::run::open(&machine.spawn()).unwrap();
        sites.extend(machine.reached_sites());
    }
    sites
}

#[test]
fn leaving_out_any_one_makes_the_simulator_fail() {
    let mut in_source = Vec::new();
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    find_in_source(&workspace, "crates/engine/src", &mut in_source);

    // These serve a daemon, which does not run here. `takeovers` shows that some are enough.
    in_source.retain(|site| !site.contains("/served") && !site.contains("/session/names.rs"));
    // These count as their callers', which `volumes` leaves out.
    in_source.retain(|site| !site.contains("/region.rs"));

    let mut scenarios = [sequences(&BASIC, 1), special()].concat();
    scenarios.retain(|scenario| loses_power(scenario.medium));
    let reached: Vec<_> = scenarios.iter().map(sites_reached_by).collect();
    let name = |(file, line, column): &Site| format!("{file}:{line}:{column}");
    let sites: BTreeSet<_> = reached.iter().flatten().copied().collect();
    let unlisted: Vec<_> = sites.iter().map(name).filter(|it| !in_source.contains(it)).collect();
    assert!(unlisted.is_empty(), "the search of the source missed {unlisted:?}");

    let leased = leases::crash_everywhere(None).unwrap();

    try_all(&in_source, |wanted| {
        if let Some(site) = leased.difference(&sites).find(|site| name(site) == *wanted) {
            let why = leases::crash_everywhere(Some(*site)).err().ok_or(NEEDLESS)?;
            println!("without {wanted}, a lease fails: {why:.150}");
            return Ok(());
        }
        let site = sites.iter().find(|site| name(site) == *wanted);
        let site = *site.ok_or("no scenario reaches this call: add one that does")?;
        let judge = Judge::omitting(site);
        let reaching = scenarios.iter().zip(&reached).filter(|(_, sites)| sites.contains(&site));
        let reaching: Vec<_> = reaching.map(|(scenario, _)| scenario).collect();
        let mut trials = TRIALS.iter().flat_map(|trial| reaching.iter().map(move |it| (trial, it)));
        let fails = |(trial, scenario): (&Trial, &&Scenario)| {
            trial(&judge, scenario).err().map(|why| (*trial, (*scenario).clone(), why))
        };
        let (trial, scenario, why) = trials.find_map(fails).ok_or(NEEDLESS)?;
        trial(&Judge::default(), &scenario).map_err(|why| format!("even with the call, {why}"))?;
        println!("without {wanted}, {scenario} fails: {:.150}", why.replace('\n', " "));
        Ok(())
    });
}

//! Watching a worker's system calls, and tampering with them, through `strace`.

use super::{Site, Worker};
use std::{collections::HashMap, fs, path::PathBuf};

#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    /// It is the process's `ordinal`th call of that name, from 1.
    pub ordinal: usize,
    pub line: String,
}

impl Call {
    pub fn is_sync(&self) -> bool {
        self.name.contains("sync")
    }

    pub fn result(&self) -> Option<u64> {
        self.line.rsplit_once("= ")?.1.parse().ok()
    }
}

pub struct Trace(PathBuf);

impl Trace {
    /// A worker that has yet to open the store. `fault` is in the words of `strace -e inject`.
    pub fn start(site: &Site, fault: Option<&str>) -> (Worker, Self) {
        let log = site.scratch().join("trace");
        let fault = fault.map(|fault| format!("--inject={fault}"));
        let mut words = vec!["strace", "-o", log.to_str().unwrap()];
        words.extend(fault.as_deref());
        let mut worker = site.start(&words);
        worker.send("pid");
        let has_started = worker.receive_unless_dead().is_some();
        assert!(has_started, "this test needs `strace`, and the right to trace a child process");
        (worker, Self(log))
    }

    /// Once the worker has ended: its calls between reading each command and answering it.
    pub fn calls_by_command(&self) -> Vec<Vec<Call>> {
        let (mut commands, mut counts) = (vec![Vec::new()], HashMap::new());
        for line in fs::read_to_string(&self.0).unwrap().lines() {
            let Some((name, _)) = line.split_once('(') else { continue };
            let ordinal = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
            if line.starts_with("read(0,") {
                commands.push(Vec::new());
            } else if !line.starts_with("write(1,") {
                let call = Call { name: name.into(), ordinal, line: line.into() };
                commands.last_mut().unwrap().push(call);
            }
        }
        // Starting up, and `pid`.
        commands.split_off(2)
    }
}

//! What a store has pushed and pulled. It changes in the same transaction as the objects.

use crate::chunk::Hash;
use crate::manifest::{Id, Manifest};
use perdure::{Error, ErrorKind, ReadTx, Result, WriteTx};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// The content that was last pushed to each URL, or pulled from it.
    pub remotes: BTreeMap<String, Hash>,
    /// What each object held then.
    pub objects: BTreeMap<Id, Hash>,
    /// What each name reached then, itself first.
    pub names: BTreeMap<String, Vec<Id>>,
    /// The lazy pulls, the latest last.
    pub lazy: Vec<LazyPull>,
}

#[derive(Serialize, Deserialize)]
pub struct LazyPull {
    pub origin: String,
    /// All but its directories, which are always fetched.
    pub objects: Vec<Id>,
}

/// One spelling for each name.
pub fn tidy(name: &str) -> String {
    name.split('/').filter(|step| !step.is_empty()).flat_map(|step| ["/", step]).collect()
}

impl History {
    pub fn read(tx: &ReadTx) -> Result<Self> {
        match tx.remote_history()? {
            "" => Ok(Self::default()),
            text => serde_json::from_str(text).map_err(|error| {
                let message = format!("the store's record of pushes and pulls is damaged: {error}");
                Error::new(ErrorKind::Damaged, message)
            }),
        }
    }

    pub fn note(&mut self, url: &str, name: &str, manifest: &Manifest) {
        self.remotes.insert(url.into(), manifest.content());
        self.objects.extend(manifest.0.iter().map(|it| (it.id, it.digest())));
        self.names.insert(tidy(name), manifest.0.iter().map(|it| it.id).collect());
    }

    pub fn write(&self, tx: &mut WriteTx) -> Result<()> {
        tx.set_remote_history(&serde_json::to_string(self).map_err(Error::other)?)
    }
}

//! What a store has pushed and pulled. It changes in the same transaction as the objects.

use crate::chunk::Hash;
use crate::manifest::{Id, Manifest};
use perdure::{Error, ErrorKind, ReadTx, Result, WriteTx};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

type Changed = BTreeMap<Id, BTreeSet<String>>;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// The content that was last pushed or pulled, by URL and name.
    remotes: BTreeMap<String, BTreeMap<String, Hash>>,
    /// What each object held then.
    pub objects: BTreeMap<Id, Hash>,
    /// For those that came to hold it by a change here, the URLs that have got the change.
    changed: Changed,
    /// What each name reached then, itself first.
    pub names: BTreeMap<String, Vec<Id>>,
    /// The lazy pulls, the latest last.
    pub lazy: Vec<LazyPull>,
}

#[derive(Serialize, Deserialize)]
pub struct LazyPull {
    pub url: String,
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

    pub fn base(&self, url: &str, name: &str) -> Option<Hash> {
        self.remotes.get(url)?.get(&tidy(name)).copied()
    }

    /// Whether a pull from `url` may replace an object that has this digest.
    pub fn is_replaceable(&self, url: &str, id: Id, digest: Hash) -> bool {
        self.objects.get(&id) == Some(&digest)
            && self.changed.get(&id).is_none_or(|it| it.contains(url))
    }

    pub fn note_push(&mut self, url: &str, name: &str, manifest: &Manifest) {
        self.note(url, name, manifest, |changed, id| _ = changed.insert(id, BTreeSet::new()));
    }

    pub fn note_pull(&mut self, url: &str, name: &str, manifest: &Manifest) {
        self.note(url, name, manifest, |changed, id| _ = changed.remove(&id));
    }

    fn note(
        &mut self,
        url: &str,
        name: &str,
        manifest: &Manifest,
        on_new_digest: fn(&mut Changed, Id),
    ) {
        self.remotes.entry(url.into()).or_default().insert(tidy(name), manifest.content());
        self.names.insert(tidy(name), manifest.0.iter().map(|it| it.id).collect());
        for object in &manifest.0 {
            if self.objects.insert(object.id, object.digest()) != Some(object.digest()) {
                on_new_digest(&mut self.changed, object.id);
            }
            self.changed.entry(object.id).and_modify(|urls| _ = urls.insert(url.into()));
        }
    }

    pub fn write(&self, tx: &mut WriteTx) -> Result<()> {
        tx.set_remote_history(&serde_json::to_string(self).map_err(Error::other)?)
    }
}

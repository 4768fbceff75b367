//! All of a store's contexts, in memory.

use super::Rights;
use crate::ObjectId;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};
use perdure_format::ledger::{Principal, context_key};
use serde::{Deserialize, Serialize};

/// Stands for the store's owner, who may use any context.
pub const OWNER: u32 = u32::MAX;

/// Rights by object, each as its number.
#[derive(Serialize, Deserialize, Default, Clone)]
pub struct Table(pub BTreeMap<u128, u8>);

impl Table {
    pub fn get(&self, id: ObjectId) -> Option<Rights> {
        self.0.get(&id.bits()).copied().map(Rights::from_number)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, Rights)> {
        self.0.iter().map(|(id, rights)| (ObjectId::from_bits(*id), Rights::from_number(*rights)))
    }
}

#[derive(Serialize, Deserialize, Default, Clone)]
pub struct Context {
    pub name: String,
    pub users: BTreeSet<u32>,
    pub grants: Table,
    pub masks: Table,
}

#[derive(Serialize, Deserialize, Default)]
pub struct Policy {
    /// By the key of the name.
    pub contexts: BTreeMap<u64, Context>,
    pub defaults: Table,
}

impl Policy {
    pub fn encode(&self) -> Vec<u8> {
        perdure_client::wire::encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        perdure_client::wire::decode(bytes)
    }

    pub fn open_to(&self, user: u32) -> impl Iterator<Item = &Context> {
        self.contexts.values().filter(move |it| user == OWNER || it.users.contains(&user))
    }

    /// The context that someone is in: the one asked for, or else the user's only one, or else one
    /// with no name that grants nothing. `None` if it is not theirs, or they have several.
    pub(crate) fn context_of(&self, who: Principal) -> Option<&Context> {
        static NAMELESS: Context = Context {
            name: String::new(),
            users: BTreeSet::new(),
            grants: Table(BTreeMap::new()),
            masks: Table(BTreeMap::new()),
        };
        if who.context != 0 {
            let asked = self.contexts.get(&who.context);
            return asked.filter(|it| who.user == OWNER || it.users.contains(&who.user));
        }
        let mut open = self.open_to(who.user);
        Some(open.next().unwrap_or(&NAMELESS)).filter(|_| open.next().is_none())
    }

    /// Whose a new object is until it gets a name: the context's, or with none the user's.
    pub fn maker(&self, who: Principal) -> Principal {
        match self.context_of(who).filter(|context| !context.name.is_empty()) {
            Some(context) => Principal { user: 0, context: context_key(&context.name) },
            None => who,
        }
    }

    /// Making objects takes the right to write something.
    pub fn may_create(&self, who: Principal, top: ObjectId) -> bool {
        self.context_of(who).is_some_and(|context| {
            let mut all = context.grants.iter().chain(self.defaults.iter());
            let is_unmasked = |id| context.masks.get(id).is_none();
            is_unmasked(top)
                && all.any(|(id, rights)| rights == Rights::ReadWrite && is_unmasked(id))
        })
    }
}

//! The engines by name, and how each is started.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use perdure::{Medium, kv::Kv};

use super::stored::{self, Stored};
use super::{Engine, Records};
use crate::peer::{self, Peer};

const NAME: &str = "/records";

/// Where an engine keeps its records, and how many.
#[derive(Clone)]
pub struct Setting {
    /// An empty directory.
    pub dir: PathBuf,
    pub medium: Medium,
    pub records: Records,
    /// How many records may be added, for engines that must be told their size.
    pub spare: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entrant {
    Map,
    BTreeMap,
    RbMap,
    Kv,
    Lmdb,
    /// On disk, where it is not the default.
    LmdbWriteMap,
    #[cfg(feature = "redb")]
    Redb,
    BoostMap,
    BoostUnorderedMap,
    PmdkHash,
    PmdkRedBlack,
}

impl Entrant {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Map => "PMap",
            Self::BTreeMap => "PBTreeMap",
            Self::RbMap => "PRbMap",
            Self::Kv => "key-value store",
            Self::Lmdb => "LMDB",
            Self::LmdbWriteMap => "LMDB (MDB_WRITEMAP)",
            #[cfg(feature = "redb")]
            Self::Redb => "redb",
            Self::BoostMap => "Boost map (not crash-safe)",
            Self::BoostUnorderedMap => "Boost unordered_map (not crash-safe)",
            Self::PmdkHash => "PMDK hash map",
            Self::PmdkRedBlack => "PMDK red-black tree",
        }
    }

    /// Gives an engine that has yet to be loaded.
    pub fn start(self, setting: &Setting) -> Result<Box<dyn Engine>> {
        let peer = |mut program: Command, last: &str| -> Result<Box<dyn Engine>> {
            Ok(Box::new(Peer::start(program.arg(setting.records.count.to_string()).arg(last))?))
        };
        let program = |name| peer::c_program(name, &setting.dir);
        let pmdk = |name| {
            peer(peer::pmdk_program(name, &setting.dir, setting.medium), &setting.spare.to_string())
        };
        match self {
            Self::Map => Ok(Box::new(Stored::<stored::Map>::new(setting, NAME))),
            Self::BTreeMap => Ok(Box::new(Stored::<stored::BTreeMap>::new(setting, NAME))),
            Self::RbMap => Ok(Box::new(Stored::<stored::RbMap>::new(setting, NAME))),
            Self::Kv => Ok(Box::new(Stored::<Kv>::new(setting, NAME))),
            Self::Lmdb if setting.medium == Medium::Disk => peer(program("lmdb_records"), "disk"),
            Self::Lmdb => peer(program("lmdb_records"), "memory"),
            Self::LmdbWriteMap => peer(program("lmdb_records"), "disk-writemap"),
            #[cfg(feature = "redb")]
            Self::Redb => Ok(Box::new(super::redb::Redb::new(setting))),
            Self::BoostMap => peer(program("boost_records"), "ordered"),
            Self::BoostUnorderedMap => peer(program("boost_records"), "hashed"),
            Self::PmdkHash => pmdk("pmdk_hash"),
            Self::PmdkRedBlack => pmdk("pmdk_red_black"),
        }
    }
}

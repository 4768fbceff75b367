//! Tokens. Each user's lie in a file of their own, and the daemon looks into the others' for it.

use crate::connection::{Outcome, answer, reply};
use crate::state::{Client, State};
use crate::{Daemon, lock};
use perdure::security::{Rights, policy::OWNER};
use perdure::{ObjectId, Result};
use perdure_engine::platform::Tokens;
use perdure_engine::{Platform, token};
use perdure_format::files;
use perdure_format::ledger::{Principal, context_key};
use perdure_linux::Linux;
use rustix::fs::OFlags;
use std::collections::{BTreeSet, btree_map::Entry};
use std::time::{Duration, Instant};

const PREFIX: &str = "tokens-";
/// A writer that has not asked for a pool for this long has given up.
const CONTEST_GAP: Duration = Duration::from_secs(1);

fn path(user: u32) -> String {
    format!("{}/{PREFIX}{user}", files::CLIENTS)
}

/// The clients of an earlier daemon still hold theirs.
pub(crate) fn find_files(linux: &Linux, state: &mut State) -> Result<()> {
    for user in linux
        .list(files::CLIENTS)?
        .iter()
        .filter_map(|name| name.strip_prefix(PREFIX)?.parse().ok())
    {
        state.token_files.insert(user, linux.tokens_in(&path(user), OFlags::RDONLY)?);
    }
    Ok(())
}

impl Daemon {
    pub(crate) fn tokens(&self, client: &Client) -> Outcome {
        let (mut state, user) = (self.state(), client.principal.user);
        let file = self.open_private(&path(user), OFlags::RDWR | OFlags::CREATE)?;
        if let Entry::Vacant(entry) = state.token_files.entry(user) {
            entry.insert(self.linux.tokens_in(&path(user), OFlags::RDONLY)?);
        }
        reply(user, [file])
    }

    /// A hold counts only from a user that has been lent the object.
    pub(crate) fn is_taken(&self, state: &State, token: u64, but_by: Option<u32>) -> Result<bool> {
        for (&user, file) in state.token_files.iter().filter(|(user, _)| Some(**user) != but_by) {
            let is_lent =
                || state.loans.keys().any(|(id, to)| to.user == user && token::hold(*id) == token);
            let is_own = token::is_unique(token) && token::of_user(token, user) == token;
            if file.is_taken(token)? && (user == OWNER || is_own || is_lent()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn is_taken_by_others(&self, client: &Client, token: u64) -> Outcome {
        // Tokens are offsets in a file, which are signed.
        answer(token < 1 << 62 && self.is_taken(&self.state(), token, Some(client.principal.user))?)
    }

    /// The most that a user could have, in any context.
    fn best_rights(&self, state: &State, user: u32, id: ObjectId) -> Result<Rights> {
        let contexts = state.policy.open_to(user).map(|it| context_key(&it.name)).chain([0]);
        let mut all =
            contexts.map(|context| self.rights_as(state, Principal { user, context }, id));
        if user == OWNER {
            Ok(Rights::ReadWrite)
        } else {
            all.try_fold(Rights::None, |best, it| Ok(best.max(it?)))
        }
    }

    /// A pool's writer waits for those who may only read it as long as for any reader, and they then
    /// keep the pool as it was.
    pub(crate) fn contest(
        &self,
        client: &Client,
        pool: ObjectId,
        is_exclusive: bool,
        is_opening: bool,
    ) -> Outcome {
        let (mut state, mut readers) = (self.state(), Vec::new());
        // A pool that is being made has no file yet.
        if is_opening && self.has_file(pool) {
            self.require(&state, client, pool, is_exclusive)?;
        }
        for (&user, file) in
            state.token_files.iter().filter(|(user, _)| **user != client.principal.user)
        {
            if file.is_barred(token::claim(pool), is_exclusive)? {
                match self.best_rights(&state, user, pool)? {
                    Rights::ReadWrite => return answer(true),
                    Rights::Read if is_exclusive && is_opening => readers.push(user),
                    _ => {}
                }
            }
        }
        state.contested_at.retain(|_, (_, last)| last.elapsed() < CONTEST_GAP);
        if readers.is_empty() {
            return answer(false);
        }
        let (first, last) =
            state.contested_at.entry(pool).or_insert((Instant::now(), Instant::now()));
        *last = Instant::now();
        if first.elapsed() < self.config.patience {
            return answer(true);
        }
        let mut pieces = BTreeSet::new();
        for (id, _) in state.loans.keys().filter(|(_, to)| readers.contains(&to.user)) {
            pieces.extend(
                state.tree.belonging(&self.engine, *id)?.filter(|it| it.owner == pool).map(|_| *id),
            );
        }
        drop(state);
        self.log.note(format_args!("evicting the users {readers:?} from pool {pool:?}"));
        self.replace(&lock(&self.surgery), pieces, None, &[], |_, _| {})?;
        answer(false)
    }
}

//! `perdure ctx`

use crate::{choice::among, failure::Outcome, location::Location, output::Output};
use perdure::security::{Grant, Rights};
use perdure::{Error, ErrorKind, Store, kv::Kv};
use serde_json::json;

#[derive(clap::Args)]
pub struct Ctx {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a context with no users and no rights
    Create(Named),
    /// Remove a context
    Rm(Named),
    /// Let users use a context
    Allow(Users),
    /// Put users out of a context
    Deny(Users),
    /// Give a context rights on an object, or on a directory and all under it
    Grant {
        #[command(flatten)]
        context: Named,
        #[command(flatten)]
        subject: Subject,
        /// Read, or read and write; `ctx revoke` takes rights away
        #[arg(value_parser = among::<Rights>(&["r", "rw"]))]
        rights: Rights,
    },
    /// Leave a context with no right on an object, also for clients that have it mapped
    Revoke {
        #[command(flatten)]
        context: Named,
        #[command(flatten)]
        subject: Subject,
    },
    /// Narrow a context on an object and all under it, whatever is granted; `rw` lifts the mask
    Mask {
        #[command(flatten)]
        context: Named,
        #[command(flatten)]
        subject: Subject,
        /// The most that the context has there
        #[arg(value_parser = among::<Rights>(&["none", "r", "rw"]))]
        rights: Rights,
    },
    /// Set what every user who reaches the socket may do with an object
    Default {
        #[command(flatten)]
        subject: Subject,
        /// What they may do
        #[arg(value_parser = among::<Rights>(&["none", "r", "rw"]))]
        rights: Rights,
    },
    /// Show a context's users, grants and masks, and the defaults that it has too
    Show {
        #[command(flatten)]
        context: Named,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the contexts
    Ls {
        /// Print a JSON object, with the defaults too
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Named {
    /// The context's name
    ctx: String,
}

#[derive(clap::Args)]
struct Users {
    #[command(flatten)]
    context: Named,
    /// A user's ID; may be given several times
    #[arg(long, value_name = "N", required = true)]
    uid: Vec<u32>,
}

#[derive(clap::Args)]
struct Subject {
    /// The object or directory
    name: String,
    /// Mean this partition of the key-value store NAME
    #[arg(long)]
    partition: Option<String>,
}

impl Subject {
    fn find(&self, store: &Store) -> perdure::Result<String> {
        let Self { name, partition: Some(partition) } = self else { return Ok(self.name.clone()) };
        let all = store.read(|tx| Kv::open(tx, name)?.partitions(tx))?;
        let found = all.iter().find(|(it, _)| it == partition).map(|(_, id)| format!("{id:?}"));
        found.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("{name} has no partition {partition:?}"))
        })
    }
}

impl Ctx {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let store = match self.action {
            Action::Create(_) => location.open_or_make()?,
            Action::Show { .. } | Action::Ls { .. } => location.open_to_read()?,
            _ => location.open_to_change()?,
        };
        let all = store.contexts();
        Ok(match self.action {
            Action::Create(context) => all.create(&context.ctx),
            Action::Rm(context) => all.remove(&context.ctx),
            Action::Allow(Users { context, uid }) => {
                uid.into_iter().try_for_each(|it| all.allow(&context.ctx, it))
            }
            Action::Deny(Users { context, uid }) => {
                uid.into_iter().try_for_each(|it| all.deny(&context.ctx, it))
            }
            Action::Grant { context, subject, rights } => {
                all.grant(&context.ctx, &subject.find(&store)?, rights)
            }
            Action::Revoke { context, subject } => all.revoke(&context.ctx, &subject.find(&store)?),
            Action::Mask { context, subject, rights } => {
                all.mask(&context.ctx, &subject.find(&store)?, rights)
            }
            Action::Default { subject, rights } => all.set_default(&subject.find(&store)?, rights),
            Action::Show { context, json } => return show(&store, &context.ctx, json, out),
            Action::Ls { json: true } => {
                return out.json(
                    &json!({"contexts": all.list()?, "defaults": as_json(&all.defaults()?)}),
                );
            }
            Action::Ls { json: false } => {
                return all.list()?.iter().try_for_each(|name| out.line(name));
            }
        }?)
    }
}

fn as_json(grants: &[Grant]) -> serde_json::Value {
    let each = |it: &Grant| json!({"id": format!("{:?}", it.object), "name": it.name, "rights": it.rights.to_string()});
    grants.iter().map(each).collect()
}

fn show(store: &Store, name: &str, is_json: bool, out: &mut Output) -> Outcome {
    let (context, defaults) = (store.contexts().show(name)?, store.contexts().defaults()?);
    if is_json {
        let [grants, masks, defaults] =
            [&context.grants, &context.masks, &defaults].map(|it| as_json(it));
        return out.json(&json!({"name": name, "users": context.users, "grants": grants, "masks": masks, "defaults": defaults}));
    }
    let mut rows = Vec::from_iter(
        context.users.iter().map(|user| ["user".into(), user.to_string(), String::new()]),
    );
    for (label, grants) in
        [("grant", &context.grants), ("mask", &context.masks), ("default", &defaults)]
    {
        rows.extend(grants.iter().map(|it| {
            [
                label.into(),
                it.name.clone().unwrap_or_else(|| format!("{:?}", it.object)),
                it.rights.to_string(),
            ]
        }));
    }
    out.table("", &rows)
}

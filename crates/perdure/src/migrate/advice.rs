//! How a refusal spells the declaration that would help.

use alloc::{format, string::String};

/// The language that the migration was declared in.
#[derive(Clone, Copy, Default)]
pub(super) enum Advice {
    #[default]
    Rust,
    C,
}

impl Advice {
    fn call(self, method: &str, rust: String, c: String) -> String {
        match self {
            Self::Rust => format!("`.{rust}`"),
            Self::C => format!("`perdure_migration_{method}(migration, {c})`"),
        }
    }

    pub fn add(self, path: &str) -> String {
        self.call("add", format!("add({path:?}, default)"), format!("type, {path:?}, ..."))
    }

    pub fn drop(self, path: &str) -> String {
        self.call("drop", format!("drop({path:?})"), format!("type, {path:?}"))
    }

    pub fn fill(self, path: &str) -> String {
        self.call("fill", format!("fill(&[{path:?}], closure)"), format!("type, {path:?}, ..."))
    }

    pub fn rename_to(self, path: &str) -> String {
        self.call("rename", format!("rename(old, {path:?})"), format!("type, old, {path:?}"))
    }

    pub fn rename_from(self, path: &str) -> String {
        self.call("rename", format!("rename({path:?}, new)"), format!("type, {path:?}, new"))
    }

    pub fn include(self, name: &str) -> String {
        self.call("include", format!("and::<{name}>()"), format!("PERDURE_TYPE({name}), NULL"))
    }

    pub fn include_renamed(self, name: &str, was: &str) -> String {
        let rust = format!("and::<{name}>().renamed_from({was:?})");
        self.call("include", rust, format!("PERDURE_TYPE({name}), {was:?}"))
    }

    pub fn keep(self, name: &str) -> String {
        self.call("keep", format!("keep::<{name}>()"), format!("PERDURE_TYPE({name})"))
    }

    /// A method or function, with no arguments.
    pub fn name(self, rust: &str, c: &str) -> String {
        match self {
            Self::Rust => format!("`.{rust}`"),
            Self::C => format!("`perdure_migration_{c}`"),
        }
    }
}

//! The program as users run it, and the library under damage.

mod boot;
mod changes;
mod conventions;
mod copies;
mod damage;
mod docs;
mod fs;
mod fuzz;
mod gc;
mod golden;
mod help;
mod imports;
mod kv;
mod reports;
mod served;
mod sql;
mod support;

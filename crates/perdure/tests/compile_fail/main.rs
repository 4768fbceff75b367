//! What safe code must not be able to write.
//!
//! Each case is a program with one gap, and two ways to fill it. One must compile, so that the
//! other fails for what it does differently. That one must fail with the stated error code, which
//! outlasts the compiler's wording. The compiler only checks, against the library that Cargo built
//! for this test, so nothing is rebuilt.

mod compiler;
mod manual;

use compiler::{Reason::*, refuses};

const NOT_STORABLE: &str = "cannot be stored in an object";

fn with_store(body: &str) -> String {
    format!("fn case(store: &Store, a: Handle<Node>) -> Result<()> {{ {body} Ok(()) }}")
}

/// `a` and `b` may lie in different objects.
fn in_transaction(body: &str) -> String {
    let parameters = "tx: &mut WriteTx, a: Handle<Node>, b: Handle<Node>";
    format!("fn case({parameters}) -> Result<()> {{ {body} Ok(()) }}")
}

/// Ways to borrow from an object, each beside a way to copy the same thing out.
const BORROWS: [(&str, &str); 6] = [
    ("tx.get(a)?", "tx.get(a)?.handle()"),
    ("tx.get(a)?.into_ref()", "tx.get(a)?.into_ref().value"),
    ("tx.get(a)?.follow(|a| &a.next)?", "tx.get(a)?.follow(|a| &a.next)?.map(Ref::handle)"),
    ("tx.get(a)?.at(|a| &a.name).as_str()?", "tx.get(a)?.at(|a| &a.name).as_str()?.to_owned()"),
    ("tx.get(a)?.at(|a| &a.row).as_slice()?", "tx.get(a)?.at(|a| &a.row).as_slice()?.to_vec()"),
    ("tx.document(\"/d\")?", "tx.document(\"/d\")?.as_i64()"),
];

#[test]
fn a_reference_cannot_outlive_its_transaction() {
    for run in ["read", "write"] {
        let returned = with_store(&format!("let kept = store.{run}(|tx| Ok(GAP))?;"));
        let assigned = format!("let mut kept = None; store.{run}(|tx| Ok(kept = Some(GAP)))?;");
        for (borrow, copy) in BORROWS {
            refuses(&with_store(&assigned), borrow, copy, Code("E0521"));
        }
        // The compiler has no code for this one.
        refuses(&returned, BORROWS[0].0, BORROWS[0].1, Says("lifetime"));
    }
}

#[test]
fn a_reference_cannot_be_kept_across_a_change() {
    let program = |change| in_transaction(&format!("let kept = GAP; {change}?; drop(kept);"));
    for (borrow, copy) in BORROWS {
        refuses(&program("tx.alloc(a.object(), 0u8)"), borrow, copy, Code("E0502"));
    }
    for change in [
        "tx.free(a)",
        "tx.set(a, Node::default())",
        "a.at(|a| &a.row).push(tx, 1)",
        "tx.delete_object(a.object())",
        "tx.put(\"/d\", \"/key\", &1)",
        "Result::<()>::Ok(tx.release())",
    ] {
        refuses(&program(change), BORROWS[0].0, BORROWS[0].1, Code("E0502"));
    }
}

#[test]
fn a_reference_cannot_change_its_value_or_leave_its_thread() {
    let assign = in_transaction("let mut node = GAP; node.value = 1;");
    refuses(&assign, "tx.get(a)?", "Node::default()", Code("E0594"));
    let send = in_transaction("fn send(_: impl Send) {} send(GAP);");
    refuses(&send, BORROWS[0].0, BORROWS[0].1, Code("E0277"));
    let write = with_store("store.GAP(|tx| tx.free(a))?;");
    refuses(&write, "read", "write", Code("E0599"));
}

#[test]
fn a_volatile_pointer_cannot_be_stored() {
    let field = "#[derive(Persistent)] #[repr(C)] struct Holder { field: GAP }";
    let variant = "#[derive(Persistent)] #[repr(u8)] enum Holder { Empty, Full([GAP; 2]) }";
    let root = "fn case(tx: &mut WriteTx, root: GAP) { tx.create(\"/root\", root); }";
    for (volatile, persistent) in [
        ("Box<u64>", "PBox<u64>"),
        ("&'static u64", "Ptr<u64>"),
        ("String", "PString"),
        ("Vec<u64>", "PVec<u64>"),
        ("*const u64", "Ptr<u64>"),
        ("fn()", "u64"),
        ("usize", "u64"),
        ("Handle<u64>", "Ptr<u64>"),
        ("Ref<'static, u64>", "Ptr<u64>"),
        ("PVec<Box<u64>>", "PVec<PBox<u64>>"),
        ("std::cell::Cell<u64>", "u64"),
    ] {
        for program in [field, variant, root] {
            refuses(program, volatile, persistent, CodeAndSays("E0277", NOT_STORABLE));
        }
    }
    let borrowing = "#[derive(Persistent)] #[repr(C)] struct Holder GAP;";
    refuses(borrowing, "<'a>(&'a u64)", "(Ptr<u64>)", Says("it can have no lifetime"));
}

#[test]
fn a_stored_pointer_cannot_move_between_objects_untranslated() {
    let set = in_transaction("let pointer = GAP; tx.set(b.at(|b| &b.next), pointer)?;");
    for (theft, code) in [
        ("tx.get(a)?.next", "E0507"),
        ("*tx.get(a)?.at(|a| &a.next).into_ref()", "E0507"),
        ("tx.get(a)?.next.clone()", "E0599"),
        ("std::mem::replace(&mut tx.get(a)?.next, Ptr::null())", "E0596"),
        ("tx.update(a.at(|a| &a.next), std::mem::take)?", "E0277"),
        ("tx.update(a, |a| std::mem::take(&mut a.next))?", "E0277"),
        ("Ptr { raw: 1 << 40, to: std::marker::PhantomData }", "E0451"),
    ] {
        refuses(&set, theft, "Ptr::null()", Code(code));
    }
    let whole = in_transaction("let node = GAP; tx.set(b, node)?;");
    refuses(&whole, "*tx.get(a)?", "Node::default()", Code("E0507"));
    let owner = in_transaction("let name = GAP; tx.set(b.at(|b| &b.name), name)?;");
    refuses(&owner, "tx.get(a)?.name", "PString::new()", Code("E0507"));
    let pop = "fn case(tx: &mut WriteTx, row: Handle<PVec<GAP>>) { row.pop(tx); }";
    refuses(pop, "Ptr<Node>", "u64", Code("E0599"));
    let copy = "#[derive(Persistent, Copy)] #[repr(C)] struct Holder(GAP);
                impl Clone for Holder { fn clone(&self) -> Self { *self } }";
    refuses(copy, "Ptr<Node>", "u64", Code("E0204"));
}

#[test]
fn a_layout_that_the_compiler_may_choose_is_refused() {
    let structure = "#[derive(Persistent)] GAP struct Pair(u8, u64);";
    refuses(structure, "", "#[repr(C)]", Says("add `#[repr(C)]`"));
    refuses(structure, "#[repr(C, packed)]", "#[repr(C)]", Says("this representation"));
    let choice = "#[derive(Persistent)] GAP enum Choice { No, Yes(u64) }";
    for representation in ["", "#[repr(C)]"] {
        refuses(choice, representation, "#[repr(u8)]", Says("`#[repr(u8)]`"));
    }
}

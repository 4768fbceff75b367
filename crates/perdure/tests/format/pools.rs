//! The golden store's pools: a list that runs through two pieces of one, and into another.
//!
//! The first pool is caught in the middle of a move, so that its pieces are in different layouts.

use perdure::dynamic::{self, Item, session, session_mut};
use perdure::native::{self, Head, Place};
use perdure::{ObjectId, ReadTx, Result, WriteTx};
use perdure_format::schema::{Field, Schema, Shape, Type};
use serde_json::{Value, json};

pub const FIRST: &str = "/pools/first";
pub const LINKED: &str = "/pools/linked";
const NODE_BYTES: u64 = 16;
/// What C writes as `(struct Node *)-1`.
const MARK: u64 = u64::MAX;

/// `struct Node { uint64_t value; struct Node *next; }`
fn node_type() -> dynamic::Type {
    let field = |name: &str, offset, of| Field { name: name.into(), offset, of };
    let fields = vec![field("value", 0, 1), field("next", 8, 2)];
    let node = (NODE_BYTES, Shape::Struct { name: "Node".into(), fields });
    let types = [node, (8, Shape::Unsigned), (8, Shape::Address(0))];
    let types = types.map(|(bytes, shape)| Type { bytes, align: 8, shape });
    dynamic::Type::new(Schema { types: types.into() })
}

/// Adds a piece with a run whose last slot alone is taken, and gives that slot's offset.
fn add_node(
    tx: &mut WriteTx,
    pool: ObjectId,
    slots: u64,
    node: [u64; 2],
) -> Result<(ObjectId, u64)> {
    let piece = native::add_piece(tx, pool)?;
    let mut editor = session_mut(tx).edit(piece)?;
    let of = node_type().root().record(&mut editor)?;
    let run = editor.add_run(of, NODE_BYTES, slots)?;
    // A free slot may hold anything.
    editor.fill(run.slots(), slots * NODE_BYTES)?.fill(0x55);
    editor.set(run.marks() + slots - 1, &true)?;
    editor.set(run.end() - NODE_BYTES, &node)?;
    Ok((piece, run.end() - NODE_BYTES))
}

pub fn fill(tx: &mut WriteTx) -> Result<()> {
    let address = |at: u64| 0x2000_0000_0000 + (at << 30);
    let place = |pool, piece, at| Place { address: address(at), bytes: 1 << 21, pool, piece };
    let (first, linked) = (native::create(tx)?, native::create(tx)?);
    let last = add_node(tx, linked, 1, [3, MARK])?;
    native::record(tx, linked, vec![place(linked, last.0, 0)])?;
    let middle = add_node(tx, first, 40, [2, address(2) + last.1])?;
    let root = add_node(tx, first, 1, [1, address(1) + middle.1])?;
    let places = |[one, two, three]: [u64; 3]| {
        vec![place(first, root.0, one), place(first, middle.0, two), place(linked, last.0, three)]
    };
    let before = native::record(tx, first, places([0, 1, 2]))?;
    let after = native::record(tx, first, places([1, 2, 0]))?;
    native::relocate(tx, root.0, &before, &after)?;
    for (name, pool, (piece, offset)) in [(FIRST, first, root), (LINKED, linked, last)] {
        native::set_root(tx, pool, piece, offset)?;
        tx.bind(name, pool)?;
    }
    Ok(())
}

/// Finishes the move, which leaves the values as they were.
pub fn change(tx: &mut WriteTx) -> Result<()> {
    let head = Head::read(tx, tx.lookup(FIRST)?)?;
    head.pieces().try_for_each(|place| {
        let from = head.layout_of(tx, place.piece)?;
        native::relocate(tx, place.piece, from, &head.current)
    })
}

pub fn expected() -> [(&'static str, Value); 2] {
    let last = json!({"value": 3, "next": {"$mark": -1}});
    [(FIRST, json!({"value": 1, "next": {"value": 2, "next": last}})), (LINKED, last)]
}

pub fn read(tx: &ReadTx, name: &str) -> Result<Value> {
    let head = Head::read(tx, tx.lookup(name)?)?;
    let (piece, offset) = head.root.unwrap();
    read_node(tx, head.id, piece, offset)
}

fn read_node(tx: &ReadTx, pool: ObjectId, piece: ObjectId, offset: u64) -> Result<Value> {
    let (scope, head) = (session(tx).scope(piece)?, Head::read(tx, pool)?);
    let [run] = scope.runs()?[..] else { panic!("a piece has lost its run") };
    assert_eq!(Some(run.of), node_type().root().find(scope)?);
    assert_eq!(run.end(), offset + NODE_BYTES);
    let (layout, [value, next]) = (head.layout_of(tx, piece)?, *scope.get::<[u64; 2]>(offset)?);
    let next = match layout.around(next).map(|at| layout.places[at]) {
        Some(place) => read_node(tx, place.pool, place.piece, next - place.address)?,
        None => json!({"$mark": next as i64}),
    };
    Ok(json!({"value": value, "next": next}))
}

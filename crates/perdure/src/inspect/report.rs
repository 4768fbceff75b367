//! All about one object, for `perdure inspect`.

use super::contents::{self, Bounded};
use super::walk::{Heap, Walk};
use crate::native::Head;
use crate::{Error, ObjectId, ReadTx, Result};
use alloc::{collections::BTreeSet, format, string::String, vec::Vec};
use perdure_engine::Foreign;
use perdure_format::header::{self, Tie};
use perdure_format::schema::{Field, Schema, Shape, TypeRef};

/// Names can repeat without end in a crafted schema, so layouts stop after this much text.
const LAYOUT_TEXT_BYTES: usize = 1 << 20;

#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObjectReport {
    pub id: ObjectId,
    pub format_version: u32,
    pub lifetime: String,
    pub has_checksum: bool,
    pub root_type: String,
    pub root_offset: u64,
    pub size_bytes: u64,
    pub free_bytes: u64,
    pub foreign: Vec<ForeignEntry>,
    pub types: Vec<TypeUse>,
    pub layouts: Vec<TypeLayout>,
    pub contents: String,
    pub contents_are_cut: bool,
    /// Why the contents stop early, such as a link that leads nowhere.
    pub contents_error: Option<Error>,
    /// The first damage that was seen. The report holds what could be read in spite of it.
    pub damage: Option<Error>,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ForeignEntry {
    /// `id`, `late`, `tie` or `free`.
    pub kind: &'static str,
    pub target: String,
    pub is_writable: bool,
    pub pointers: u64,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypeUse {
    pub name: String,
    pub allocations: u64,
    pub allocated_bytes: u64,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypeLayout {
    pub name: String,
    pub size_bytes: u64,
    pub align_bytes: u64,
    pub fields: Vec<FieldLayout>,
}

/// A struct's field; or an enum's variant, as its tag, or a field of one.
#[doc(hidden)]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FieldLayout {
    pub offset: u64,
    pub name: String,
    pub of: String,
}

impl ReadTx {
    /// Describes an object, with up to `limit_bytes` of its contents as text.
    #[doc(hidden)]
    pub fn inspect(&self, id: ObjectId, limit_bytes: usize) -> Result<ObjectReport> {
        let scope = self.session.scope(id)?;
        let mut report = ObjectReport {
            id,
            format_version: perdure_format::VERSION,
            lifetime: match scope.tie() {
                Tie::None => "persistent".into(),
                Tie::Boot(_) => "until the machine restarts".into(),
                Tie::Process(_) => "until its process ends".into(),
                Tie::Object(owner) => format!("tied to {owner:?}"),
            },
            has_checksum: scope.header(header::SUM_STATE) != header::SUM_DROPPED
                && scope.header(header::FROZEN) != header::FROZEN_WITH_TAIL,
            root_type: self.root_type_name(id).unwrap_or_else(|_| "unreadable".into()),
            root_offset: scope.header(header::ROOT),
            size_bytes: scope.size(),
            free_bytes: 0,
            foreign: Vec::new(),
            types: Vec::new(),
            layouts: Vec::new(),
            contents: String::new(),
            contents_are_cut: false,
            contents_error: None,
            damage: scope.verify_sum().err(),
        };
        let filled = Heap::read(scope).and_then(|heap| self.fill(&mut report, &heap, limit_bytes));
        report.damage = report.damage.or(filled.err());
        Ok(report)
    }

    fn fill(&self, report: &mut ObjectReport, heap: &Heap<'_>, limit_bytes: usize) -> Result<()> {
        let mut walk = Walk::new(heap);
        let walked = walk.run();
        report.free_bytes = heap.survey.free_bytes;
        for (index, &(foreign, is_writable)) in (1..).zip(&heap.foreigners) {
            let (kind, target) = match foreign {
                Foreign::Id(id) => ("id", format!("{id:?}")),
                Foreign::Free => ("free", String::new()),
                Foreign::Dependent(id) => ("tie", format!("{id:?}")),
                Foreign::Late(late) if late.resolver.is_empty() => ("late", late.name.into()),
                Foreign::Late(late) => ("late", format!("{} by {}", late.name, late.resolver)),
            };
            let pointers = walk.found.uses.get(&index).map_or(0, |used| used.pointers);
            report.foreign.push(ForeignEntry { kind, target, is_writable, pointers });
        }
        let names = heap.schemas.iter().map(|schema| schema.name_of(0));
        let uses = core::iter::once("(tables)".into()).chain(names).zip(&heap.survey.by_type);
        report.types = uses
            .map(|(name, &(allocations, allocated_bytes))| TypeUse {
                name,
                allocations,
                allocated_bytes,
            })
            .collect();
        report.layouts = layouts(&heap.schemas);
        let counted = Head::of(heap.scope)
            .and_then(|head| head.map_or(Ok(()), |head| self.count_pieces(report, &head)));
        let mut out = Bounded { text: String::new(), limit_bytes, is_cut: false };
        let written = contents::write(self, &walk, walked.is_ok(), &mut out);
        report.contents_error = written.err().filter(|_| !out.is_cut);
        (report.contents, report.contents_are_cut) = (out.text, out.is_cut);
        walked.and(counted)
    }

    /// A pool is reported with the room and the types of its pieces, which hold the program's values.
    fn count_pieces(&self, report: &mut ObjectReport, head: &Head) -> Result<()> {
        let mut schemas = Vec::new();
        report.types.clear();
        for place in head.pieces() {
            let piece = Heap::read(self.session.scope(place.piece)?)?;
            report.size_bytes += piece.scope.size();
            report.free_bytes += piece.survey.free_bytes;
            let own = piece.scope.root().map(|(_, of)| of.0);
            let types =
                (1..=u16::MAX).zip(piece.schemas.iter().zip(piece.survey.by_type.iter().skip(1)));
            for (_, (schema, used)) in types.filter(|(index, _)| Some(*index) != own) {
                let at = schemas.iter().position(|it| it == schema).unwrap_or_else(|| {
                    let name = schema.name_of(0);
                    report.types.push(TypeUse { name, allocations: 0, allocated_bytes: 0 });
                    schemas.push(schema.clone());
                    schemas.len() - 1
                });
                report.types[at].allocations += used.0;
                report.types[at].allocated_bytes += used.1;
            }
        }
        report.layouts = layouts(&schemas);
        Ok(())
    }
}

/// Each struct and enum once, though many schemas list it.
fn layouts(schemas: &[Schema]) -> Vec<TypeLayout> {
    let (mut layouts, mut seen, mut text_bytes) = (Vec::new(), BTreeSet::new(), 0);
    for schema in schemas {
        for (at, of) in (0..).zip(&schema.types) {
            let fields = fields_of(schema, at).take_while(|field| {
                text_bytes += field.name.len() + field.of.len();
                text_bytes <= LAYOUT_TEXT_BYTES
            });
            let fields: Vec<_> = fields.collect();
            if !fields.is_empty() && seen.insert(format!("{}{fields:?}", schema.name_of(at))) {
                let name = schema.name_of(at);
                layouts.push(TypeLayout {
                    name,
                    size_bytes: of.bytes,
                    align_bytes: of.align,
                    fields,
                });
            }
            if text_bytes > LAYOUT_TEXT_BYTES {
                return layouts;
            }
        }
    }
    layouts
}

fn fields_of(schema: &Schema, of: TypeRef) -> impl Iterator<Item = FieldLayout> {
    let (fields, variants) = match &schema.get(of).shape {
        Shape::Struct { fields, .. } => (&fields[..], &[][..]),
        Shape::Enum { variants, .. } => (&[][..], &variants[..]),
        _ => Default::default(),
    };
    let describe = move |name, field: &Field| FieldLayout {
        offset: field.offset,
        name,
        of: schema.name_of(field.of),
    };
    let of_variants = variants.iter().flat_map(move |variant| {
        let (name, of) = (variant.name.clone(), format!("tag {}", variant.tag));
        let fields = variant.fields.iter();
        core::iter::once(FieldLayout { offset: 0, name, of })
            .chain(fields.map(move |it| describe(format!("{}.{}", variant.name, it.name), it)))
    });
    fields.iter().map(move |field| describe(field.name.clone(), field)).chain(of_variants)
}

//! Extended attributes: a table of names on each inode, whose values are texts.

use crate::raw::Tx;
use crate::records::{File, Name};
use crate::tree::rights::{READ, WRITE};
use crate::{Caller, Errno, MAX_ATTRIBUTE_BYTES, MAX_NAME_BYTES, Place, Result};
use crate::{SetAttribute, Volume, mode};
use alloc::vec::Vec;
use bytemuck::Zeroable;

fn check_length(name: &[u8]) -> Result<()> {
    let fits = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(&0);
    if fits { Ok(()) } else { Err(Errno::RANGE) }
}

fn check_access(caller: &Caller<'_>, file: &File, name: &[u8], wanted: u32) -> Result<()> {
    let refusal = Err(if wanted == WRITE { Errno::PERM } else { Errno::NODATA });
    let dot = name.iter().position(|byte| *byte == b'.');
    let (space, rest) = dot.map_or((&[][..], name), |dot| (&name[..dot], &name[dot + 1..]));
    match space {
        b"trusted" if !caller.is_privileged() => return refusal,
        b"security" if wanted == WRITE && !caller.is_privileged() => return refusal,
        b"trusted" | b"security" => {}
        b"system" => return Err(Errno::OPNOTSUPP),
        b"user" if !matches!(file.kind(), mode::REGULAR | mode::DIRECTORY) => return refusal,
        b"user" => {
            if wanted == WRITE && file.is_directory() && u32::from(file.mode) & mode::STICKY != 0 {
                caller.must_own(file)?;
            }
            caller.may(file, wanted)?;
        }
        _ => return caller.may(file, wanted).and(Err(Errno::OPNOTSUPP)),
    }
    if rest.is_empty() { Err(Errno::INVAL) } else { Ok(()) }
}

impl Tx<'_> {
    fn attribute(&mut self, caller: &Caller<'_>, at: Place<'_>, name: &[u8]) -> Result<Vec<u8>> {
        check_length(name)?;
        let (file, mut value) = (self.look_up(caller, at)?, Vec::new());
        check_access(caller, &file, name, READ)?;
        let found = self.find_name(file.attributes, name)?.ok_or(Errno::NODATA)?.name;
        self.read_text(found.target, found.detail as usize, &mut value).map(|()| value)
    }

    fn attributes(&mut self, caller: &Caller<'_>, place: Place<'_>) -> Result<Vec<u8>> {
        let (file, mut names) = (self.look_up(caller, place)?, Vec::new());
        for slot in self.scan(file.attributes, 0, usize::MAX)? {
            let (name, start) = (self.get::<Name>(slot.line)?, names.len());
            self.spell(&name, &mut names)?;
            names.push(0);
            if names[start..].starts_with(b"trusted.") && !caller.is_privileged() {
                names.truncate(start);
            }
        }
        Ok(names)
    }
}

impl Volume {
    pub fn attribute(&self, caller: &Caller<'_>, place: Place<'_>, name: &[u8]) -> Result<Vec<u8>> {
        self.run(|tx| tx.attribute(caller, place, name))
    }

    /// The names, each with a zero after it.
    pub fn attributes(&self, caller: &Caller<'_>, place: Place<'_>) -> Result<Vec<u8>> {
        self.run(|tx| tx.attributes(caller, place))
    }

    pub fn set_attribute(
        &self,
        caller: &Caller<'_>,
        place: Place<'_>,
        name: &[u8],
        value: &[u8],
        how: SetAttribute,
    ) -> Result<()> {
        check_length(name)?;
        if value.len() > MAX_ATTRIBUTE_BYTES {
            return Err(Errno::TOO_BIG);
        }
        self.run(|tx| {
            let mut file = tx.look_up(caller, place)?;
            check_access(caller, &file, name, WRITE)?;
            let detail = value.len() as u32;
            match (tx.find_name(file.attributes, name)?, how) {
                (Some(_), SetAttribute::Create) => return Err(Errno::EXIST),
                (None, SetAttribute::Replace) => return Err(Errno::NODATA),
                (Some(old), _) => {
                    tx.free_text(old.name.target, old.name.detail as usize)?;
                    let target = tx.write_text(value)?;
                    tx.put(old.slot.line, Name { target, detail, ..old.name })?;
                }
                (None, _) => {
                    let meaning = Name { target: tx.write_text(value)?, detail, ..Name::zeroed() };
                    file.attributes = tx.add_name(file.attributes, name, meaning)?.0;
                }
            }
            file.changed_ns = tx.now_ns()?;
            tx.save(&file)
        })
    }

    pub fn remove_attribute(&self, caller: &Caller<'_>, at: Place<'_>, name: &[u8]) -> Result<()> {
        check_length(name)?;
        self.run(|tx| {
            let mut file = tx.look_up(caller, at)?;
            check_access(caller, &file, name, WRITE)?;
            let old = tx.find_name(file.attributes, name)?.ok_or(Errno::NODATA)?;
            tx.free_text(old.name.target, old.name.detail as usize)?;
            file.attributes = tx.remove_name(file.attributes, &old)?;
            file.changed_ns = tx.now_ns()?;
            tx.save(&file)
        })
    }
}

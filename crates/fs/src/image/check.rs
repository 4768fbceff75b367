//! Verifying a volume: all that its root and its untidy inodes reach is whole, is reached once, and
//! is just what the bitmaps say is taken.

use super::Image;
use crate::layout::*;
use crate::raw::{Area, Tx};
use crate::records::*;
use crate::tree::blocks::span;
use crate::tree::table::{MAX_DEPTH, digit};
use crate::tree::untidy_slot;
use crate::{BLOCK_BYTES, MAX_FILE_BYTES, MAX_PATH_BYTES, mode};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};
use perdure_engine::{Error, ErrorKind, Result};

struct Checker<'i> {
    image: &'i Image,
    tx: Tx<'i>,
    /// A bit for each that has been reached.
    lines: Vec<u64>,
    blocks: Vec<u64>,
    unwritten: Vec<u64>,
    directories: Vec<File>,
    /// For files with several names, how many are yet to be found.
    missing_links: BTreeMap<u32, u32>,
    /// The inodes that the tables of untidy ones list, and that are yet to be found.
    untidy: BTreeSet<u32>,
    /// The inode that is being checked.
    current: u32,
}

impl Image {
    pub fn check(&self) -> Result<()> {
        self.survey().map(drop)
    }

    /// Checks the volume, and gives a bit for each block that is taken and unwritten.
    pub(super) fn survey(&self) -> Result<Vec<u64>> {
        let block_words = self.blocks.div_ceil(64) as usize;
        let mut checker = Checker {
            image: self,
            tx: Tx::of_image(self),
            lines: vec![0; self.line_groups() as usize * 8],
            blocks: vec![0; block_words],
            unwritten: vec![0; block_words],
            directories: Vec::new(),
            missing_links: BTreeMap::new(),
            untidy: BTreeSet::new(),
            current: ROOT,
        };
        checker.run().map(|()| checker.unwritten)
    }
}

fn mark(bits: &mut [u64], number: u32) -> bool {
    let bit = 1 << (number % 64);
    bits.get_mut(number as usize / 64)
        .is_some_and(|word| core::mem::replace(word, *word | bit) & bit == 0)
}

impl Checker<'_> {
    fn require(&self, is_so: bool, what: &str) -> Result<()> {
        if is_so { Ok(()) } else { Err(self.damaged(what)) }
    }

    #[cold]
    fn damaged(&self, what: &str) -> Error {
        let mut tx = Tx::of_image(self.image);
        let path = tx.file_at(self.current).and_then(|directory| tx.path_of(directory));
        let place = match path {
            Ok(path) => format!("in {}/", String::from_utf8_lossy(&path).escape_debug()),
            Err(_) => format!("at the inode in line {}", self.current),
        };
        Error::damaged(self.image.parts.head, format_args!("{what}, {place}"))
    }

    /// Reads a line that nothing else may refer to.
    fn claim<T: bytemuck::Pod>(&mut self, line: u32) -> Result<T> {
        let is_fixed = Area::Lines.fixed(line / GROUP, (line % GROUP / 64) as usize) >> (line % 64);
        let is_new = is_fixed & 1 == 0 && mark(&mut self.lines, line);
        self.require(is_new, "a line is used twice, or is out of range")?;
        self.image.load_line(line).map(bytemuck::cast)
    }

    fn run(&mut self) -> Result<()> {
        for root in UNTIDY_ROOTS {
            let table = bytemuck::cast::<_, Children>(self.image.load_line(root)?)[0];
            for slot in self.table(table)? {
                let is_new =
                    untidy_slot(slot.line) == (root, slot) && self.untidy.insert(slot.line);
                self.require(is_new, "the list of untidy files is broken")?;
            }
        }
        let root = File { line: ROOT, inode: bytemuck::cast(self.image.load_line(ROOT)?) };
        let is_root = root.is_directory() && root.blocks == ROOT && root.generation == 0;
        self.require(is_root, "the root is no directory")?;
        self.inode(&root)?;
        while let Some(directory) = self.directories.pop() {
            self.directory(&directory)?;
        }
        self.current = self.missing_links.keys().next().copied().unwrap_or(ROOT);
        self.require(self.missing_links.is_empty(), "a file counts more names than it has")?;
        while let Some(&line) = self.untidy.first() {
            self.current = line;
            let file = File { line, inode: self.claim(line)? };
            let is_orphan = file.links == 0 && !(file.is_directory() && file.content != 0);
            self.require(is_orphan, "a file with links has no name")?;
            self.inode(&file)?;
        }
        self.bitmaps()
    }

    fn bitmaps(&self) -> Result<()> {
        let groups = self.image.line_groups();
        for (area, reached, groups) in
            [(Area::Lines, &self.lines, groups), (Area::Blocks, &self.blocks, groups * 8)]
        {
            for group in 0..groups {
                let found = |word| reached.get(group as usize * 8 + word).copied().unwrap_or(0);
                if self.image.load_line(area.bitmap(group))? != core::array::from_fn(found) {
                    let what = "its bitmaps disagree with its files about what space is taken";
                    return Err(Error::damaged(self.image.parts.head, what));
                }
            }
        }
        Ok(())
    }

    fn directory(&mut self, directory: &File) -> Result<()> {
        self.current = directory.line;
        let mut links = 2u32;
        for (slot, name, text) in self.names(directory.content)? {
            let is_name = !matches!(&*text, b"." | b"..") && !text.contains(&b'/');
            self.require(is_name, "an entry has a name that none can have")?;
            let file = match self.missing_links.remove(&name.target) {
                Some(missing) => {
                    self.missing_links.extend((missing > 1).then_some((name.target, missing - 1)));
                    File {
                        line: name.target,
                        inode: bytemuck::cast(self.image.load_line(name.target)?),
                    }
                }
                None => self.first_link(directory, slot, name.target)?,
            };
            let agrees =
                (name.detail, u32::from(name.kind) << 12) == (file.generation, file.kind());
            self.require(agrees, "an entry and its inode disagree")?;
            links = links.saturating_add(file.is_directory().into());
        }
        self.require(links == directory.links, "a directory's count of links is wrong")
    }

    fn first_link(&mut self, directory: &File, slot: Slot, line: u32) -> Result<File> {
        let file = File { line, inode: self.claim(line)? };
        self.require(file.links != 0 && !file.has(LINKABLE), "a file with a name counts none")?;
        if file.is_directory() {
            let knows_place = (file.blocks, file.size) == (directory.line, slot.line.into());
            self.require(knows_place, "a directory has the wrong parent")?;
        } else if file.links > 1 {
            self.missing_links.insert(line, file.links - 1);
        }
        self.inode(&file).map(|()| file)
    }

    fn inode(&mut self, file: &File) -> Result<()> {
        self.require(file.tag == INODE_TAG, "an entry leads to no inode")?;
        let (is_listed, is_untidy) =
            (self.untidy.remove(&file.line), file.links == 0 || file.has(TRIM));
        let agrees = is_listed == is_untidy && file.has(LISTED) == is_listed;
        self.require(agrees, "an inode and the list of untidy files disagree")?;
        let is_plain = file.shape & !LISTED == 0;
        match file.kind() {
            mode::REGULAR => {
                let fits = file.size <= MAX_FILE_BYTES && u32::from(file.shape & 15) <= MAX_HEIGHT;
                self.require(fits, "a file is too long")?;
                let count = self.block_map(file, file.content, file.height(), 0)?;
                self.require(count == u64::from(file.blocks), "a file's count of blocks is wrong")?;
            }
            mode::DIRECTORY if is_plain => {
                self.directories.extend((file.links != 0 || file.line == ROOT).then_some(*file));
            }
            mode::SYMLINK if is_plain && file.size <= MAX_PATH_BYTES as u64 => {
                let target = self.text(file.content, file.size as usize)?;
                let is_path = !target.contains(&0) && (file.links == 0 || !target.is_empty());
                self.require(is_path, "a symbolic link holds no path")?;
            }
            mode::FIFO | mode::SOCKET | mode::CHARACTER | mode::BLOCK
                if is_plain && file.content == 0 => {}
            _ => return Err(self.damaged("an inode is of no known kind")),
        }
        for (_, name, _) in self.names(file.attributes)? {
            self.text(name.target, name.detail as usize)?;
        }
        Ok(())
    }

    /// Gives how many blocks it has.
    fn block_map(&mut self, file: &File, pointer: u32, height: u32, first: u64) -> Result<u64> {
        if pointer == 0 {
            return Ok(0);
        }
        if height == 0 {
            let block = pointer & !UNWRITTEN;
            let is_new =
                (1..self.image.blocks).contains(&block.into()) && mark(&mut self.blocks, block);
            self.require(is_new, "a block is used twice, or lies past the end of the data")?;
            if block != pointer {
                mark(&mut self.unwritten, block);
            }
            let may_stay =
                block != pointer || file.has(TRIM) || first < file.size.div_ceil(BLOCK_BYTES);
            return self.require(may_stay, "a file has data past its end").map(|()| 1);
        }
        let children: Children = self.claim(pointer)?;
        self.require(children != [0; 16], "a block map has an empty node")?;
        (0..).zip(children).try_fold(0, |count, (at, child)| {
            Ok(count + self.block_map(file, child, height - 1, first + at * span(height - 1))?)
        })
    }

    fn names(&mut self, table: u32) -> Result<Vec<(Slot, Name, Vec<u8>)>> {
        let mut names: Vec<(Slot, Name, Vec<u8>)> = Vec::new();
        for slot in self.table(table)? {
            let name: Name = self.claim(slot.line)?;
            let mut text = name.start[..usize::from(name.length).min(NAME_START_BYTES)].to_vec();
            text.append(&mut self.text(name.rest, name.rest_bytes())?);
            let mut alike = names.iter().rev().take_while(|other| other.0.hash == slot.hash);
            let is_sound = self.tx.hash(&text) == slot.hash && alike.all(|other| other.2 != text);
            self.require(is_sound && !text.is_empty() && !text.contains(&0), "a name is altered")?;
            names.push((slot, name, text));
        }
        Ok(names)
    }

    /// Its slots, in order.
    fn table(&mut self, table: u32) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        self.subtable(table, 0, &mut slots).map(|()| slots)
    }

    fn subtable(&mut self, table: u32, depth: u32, out: &mut Vec<Slot>) -> Result<()> {
        if table == 0 {
            return Ok(());
        }
        let line: Children = self.claim(table & !BRANCH)?;
        let is_sound = line != [0; 16] && (table & BRANCH == 0 || depth < MAX_DEPTH);
        self.require(is_sound, "a table is broken")?;
        if table & BRANCH == 0 {
            let mut bucket: Bucket = bytemuck::cast(line);
            self.require(
                bucket.iter().all(|it| it.line != 0 || it.hash == 0),
                "a table is broken",
            )?;
            bucket.sort_unstable_by_key(|slot| slot.key());
            out.extend(bucket.into_iter().filter(|slot| slot.line != 0));
            return Ok(());
        }
        for (at, child) in line.into_iter().enumerate() {
            let start = out.len();
            self.subtable(child, depth + 1, out)?;
            let belong = out[start..].iter().all(|slot| digit(slot.hash, depth) == Ok(at));
            self.require(belong, "a name is in the wrong bucket")?;
        }
        Ok(())
    }

    fn text(&mut self, first: u32, length: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut lines) = (Vec::new(), Vec::new());
        self.tx.forget_reads();
        let visited = self.tx.visit_text(first, length, |_, line, piece| {
            bytes.extend_from_slice(piece);
            lines.push(line);
            Ok(())
        });
        match visited.map_err(Error::from) {
            Err(error) if error.kind() == ErrorKind::Io => Err(self.damaged("a text is broken")),
            other => other,
        }?;
        lines.into_iter().try_for_each(|line| self.claim::<Line>(line).map(drop)).map(|()| bytes)
    }
}

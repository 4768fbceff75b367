//! Graphs in plain memory: WordNet's, and seeded random ones.

use std::collections::HashMap;
use std::fs;

use anyhow::{Context, Result};
use fastrand::Rng;

/// For each node, the numbers of those that its edges lead to.
pub type Graph = Vec<Vec<usize>>;

const WORDNET_DIR: &str = "/usr/share/wordnet";
/// Each file, and the letter by which edges refer to it.
const WORDNET_PARTS: [(&str, &str); 4] = [("noun", "n"), ("verb", "v"), ("adj", "a"), ("adv", "r")];
const MEAN_NEAR_DISTANCE: f64 = 100.0;

/// Each edge goes up or down the ring of numbers, by a distance that is distributed exponentially.
pub fn near(nodes: usize, degree: usize) -> Graph {
    random(nodes, degree, |random, from| {
        let distance = (-MEAN_NEAR_DISTANCE * (1.0 - random.f64()).ln()).ceil() as usize % nodes;
        (from + if random.bool() { distance } else { nodes - distance }) % nodes
    })
}

/// Each edge goes to any node.
pub fn scattered(nodes: usize, degree: usize) -> Graph {
    random(nodes, degree, |random, _| random.usize(..nodes))
}

fn random(nodes: usize, degree: usize, target: impl Fn(&mut Rng, usize) -> usize) -> Graph {
    let mut random = Rng::with_seed(1);
    (0..nodes).map(|from| (0..degree).map(|_| target(&mut random, from)).collect()).collect()
}

/// The first `most` synsets of Princeton University's WordNet, in the order of its files, and the
/// edges among them.
pub fn wordnet(most: usize) -> Result<Graph> {
    let mut files = Vec::new();
    for (part, letter) in WORDNET_PARTS {
        let path = format!("{WORDNET_DIR}/data.{part}");
        let text = fs::read_to_string(&path);
        files.push((
            letter,
            text.with_context(|| format!("cannot read {path}: install wordnet-base"))?,
        ));
    }
    // The licence at the top is indented.
    let lines = files.iter().flat_map(|(letter, text)| {
        text.lines().filter(|line| !line.starts_with(' ')).map(move |line| (*letter, line))
    });
    let (mut numbers, mut synsets) = (HashMap::new(), Vec::new());
    for (letter, line) in lines.take(most) {
        let (offset, targets) = parse(line).with_context(|| format!("{line:?} is not a synset"))?;
        numbers.insert((letter, offset), synsets.len());
        synsets.push(targets);
    }
    let edges =
        |targets: &Vec<_>| targets.iter().filter_map(|it| numbers.get(it).copied()).collect();
    Ok(synsets.iter().map(edges).collect())
}

/// A synset's offset, and the letter and offset of each of its targets. See `man 5 wndb`.
fn parse(line: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    let fields: Vec<_> = line.split_once('|')?.0.split(' ').collect();
    let word_count = usize::from_str_radix(fields.get(3)?, 16).ok()?;
    let (edge_count, rest) = fields.get(4 + 2 * word_count..)?.split_first()?;
    let edges = rest.get(..4 * edge_count.parse::<usize>().ok()?)?.chunks(4);
    Some((fields[0], edges.map(|edge| (edge[2], edge[1])).collect()))
}

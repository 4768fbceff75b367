use crate::{run, scaled, scratch};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::{fs, path::Path, process::Command};

const PARTS: [(&str, &str); 4] = [("noun", "n"), ("verb", "v"), ("adj", "a"), ("adv", "r")];

fn wordnet(store: &Path, arguments: &[&str]) -> Result<String, String> {
    run(Command::new(env!("CARGO_BIN_EXE_wordnet")).arg("--store").arg(store).args(arguments))
}

/// WordNet in memory. It shares no code with the example, and takes the words from the `index.*`
/// files, which the example never reads.
#[derive(Default)]
struct Model {
    edges: HashMap<String, Vec<String>>,
    senses: BTreeMap<String, Vec<String>>,
}

fn for_each_row(file: &str, mut visit: impl FnMut(&[&str])) {
    let text = fs::read_to_string(Path::new("/usr/share/wordnet").join(file));
    for line in text.expect("install wordnet-base").lines().filter(|line| !line.starts_with(' ')) {
        visit(&line.split_whitespace().collect::<Vec<_>>());
    }
}

impl Model {
    fn load() -> Self {
        let mut model = Self::default();
        for (part, letter) in PARTS {
            for_each_row(&format!("data.{part}"), |row| {
                let count_at = 4 + 2 * usize::from_str_radix(row[3], 16).unwrap();
                let pointers = row[count_at + 1..].chunks(4).take(row[count_at].parse().unwrap());
                let targets = pointers.map(|pointer| [pointer[2], pointer[1]].concat());
                model.edges.insert([letter, row[0]].concat(), targets.collect());
            });
            for_each_row(&format!("index.{part}"), |row| {
                let synsets = row.iter().rev().take(row[2].parse().unwrap());
                let senses = model.senses.entry(row[0].into()).or_default();
                senses.extend(synsets.map(|number| [letter, number].concat()));
            });
        }
        model
    }

    fn distance(&self, from: &str, to: &str) -> Option<usize> {
        let mut level: HashSet<_> = self.senses[from].iter().collect();
        let (mut seen, mut distance) = (level.clone(), 0);
        while !level.is_empty() {
            if self.senses[to].iter().any(|goal| level.contains(goal)) {
                return Some(distance);
            }
            let neighbours = level.into_iter().flat_map(|synset| &self.edges[synset]);
            level = neighbours.filter(|synset| seen.insert(*synset)).collect();
            distance += 1;
        }
        None
    }
}

/// The length of the path that a new process prints.
fn distance(store: &Path, from: &str, to: &str) -> Option<usize> {
    let printed = wordnet(store, &["path", from, to]);
    let printed = printed.inspect_err(|why| assert!(why.contains("no path"), "{why}")).ok()?;
    let lines: Vec<_> = printed.lines().map(str::to_lowercase).collect();
    let steps = lines.len() - 2;
    assert!(lines[0].contains(&from.replace('_', " ")), "{printed}");
    assert!(lines[steps].contains(&to.replace('_', " ")), "{printed}");
    assert!(lines[steps + 1].starts_with(&format!("{steps} step")), "{printed}");
    Some(steps)
}

#[test]
fn the_stored_graph_is_whole_and_its_paths_are_shortest() {
    let scratch = scratch();
    let store = scratch.path();
    wordnet(store, &["build"]).unwrap();
    let model = Model::load();
    let crossings = model
        .edges
        .iter()
        .flat_map(|(from, targets)| targets.iter().filter(move |target| target[..1] != from[..1]));
    assert_eq!(
        wordnet(store, &["count"]).unwrap(),
        format!("117659 nodes and 377592 edges, of which {} cross objects\n", crossings.count())
    );

    let words: Vec<_> = model.senses.keys().map(String::as_str).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || words[random.usize(..words.len())];
    let chosen =
        [("car", "automobile"), ("hot", "cold"), ("dog", "hot_dog"), ("dog", "hereinafter")];
    let mut lengths = HashSet::new();
    for (from, to) in chosen.into_iter().chain((0..scaled(30)).map(|_| (word(), word()))) {
        let expected = model.distance(from, to);
        assert_eq!(distance(store, from, to), expected, "from {from} to {to}");
        lengths.insert(expected);
    }
    assert!(
        [None, Some(0), Some(1), Some(8)].iter().all(|length| lengths.contains(length)),
        "{lengths:?}"
    );

    assert_eq!(
        wordnet(store, &["path", "Hot Dog", "CAT"]),
        wordnet(store, &["path", "hot_dog", "cat"])
    );
    let unknown = wordnet(store, &["path", "dog", "qwxz"]).unwrap_err();
    assert!(unknown.contains("\"qwxz\" is not in WordNet"), "{unknown}");
}

#[test]
fn a_graph_that_is_not_built_says_so() {
    let scratch = scratch();
    let store = scratch.path().join("store");
    assert!(wordnet(&store, &["path", "dog", "cat"]).unwrap_err().contains("`wordnet build`"));
    assert!(!store.exists());
    drop(perdure::Store::open(&store).unwrap());
    assert!(wordnet(&store, &["count"]).unwrap_err().contains("`wordnet build`"));
}

#[test]
fn building_again_replaces_the_graph_unless_the_source_is_bad() {
    let (store, source) = (scratch(), scratch());
    let build = || wordnet(store.path(), &["build", source.path().to_str().unwrap()]);
    let write =
        |part: &str, text| fs::write(source.path().join(format!("data.{part}")), text).unwrap();
    assert!(build().unwrap_err().contains("wordnet-base"));
    PARTS.iter().for_each(|(part, _)| write(part, ""));
    write("noun", "1 00 n 01 egg 0 000 | laid\n");
    assert!(build().unwrap().starts_with("1 nodes and 0 edges"));
    write("verb", "1 00 v 01 lay 0 001 + 1 n 0000 | make an egg\n");
    assert!(build().unwrap().starts_with("2 nodes and 1 edges"));

    write("adv", "1 00 r 01 so 0 001 + 7 n 0000 | thus\n");
    assert!(build().unwrap_err().contains("data.noun has no synset 7"));
    write("adv", "1 00 r 02 so 0 | thus\n");
    assert!(build().unwrap_err().contains("line 1 of"));
    assert_eq!(distance(store.path(), "lay", "egg"), Some(1));
    assert_eq!(distance(store.path(), "egg", "lay"), None);
}

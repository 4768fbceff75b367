//! Each collection beside its twin from `std`, with random operations that are done to both.

use fastrand::Rng;
use perdure::{
    Handle, PBytes, PDeque, PMap, PRbMap, PSet, PString, PVec, Persistent, Ptr, Ref, Result,
    WriteTx,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::{fmt::Debug, ops::Bound};

pub struct Dice {
    pub rng: Rng,
    /// Out of 100, how often an operation adds rather than takes away.
    pub growth: u8,
    /// How many different keys there are.
    pub keys: u32,
}

impl Dice {
    fn adds(&mut self) -> bool {
        self.rng.u8(..100) < self.growth
    }

    /// Says when to do something that takes in the whole collection.
    fn is_rare(&mut self) -> bool {
        self.rng.u32(..self.keys / 4 + 2) == 0
    }

    fn number(&mut self) -> u32 {
        self.rng.u32(..self.keys)
    }

    /// Some lie in place, and some on the heap.
    fn text(&mut self) -> String {
        let number = self.number();
        format!("{}{number}", "é".repeat(number as usize % 12))
    }

    fn bound<T>(&mut self, key: T) -> Bound<T> {
        match self.rng.u8(..5) {
            0 => Bound::Unbounded,
            1 | 2 => Bound::Included(key),
            _ => Bound::Excluded(key),
        }
    }

    /// Takes from both ends of two iterators, which must agree.
    fn race<T: PartialEq + Debug>(
        &mut self,
        mut ours: impl DoubleEndedIterator<Item = Result<T>>,
        mut theirs: impl DoubleEndedIterator<Item = T>,
    ) -> Result<()> {
        for _ in 0..40 {
            match self.rng.bool() {
                true => assert_eq!(ours.next().transpose()?, theirs.next()),
                false => assert_eq!(ours.next_back().transpose()?, theirs.next_back()),
            }
        }
        Ok(())
    }
}

pub trait Twin: Persistent + Default {
    type Model: Default + Clone + PartialEq + Debug;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model>;

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Self::Model,
        _: &mut Dice,
    ) -> Result<()>;

    /// Takes everything out, one item at a time.
    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()>;
}

fn text(stored: Ref<'_, PString>) -> Result<String> {
    stored.as_str().map(String::from)
}

impl Twin for PVec<PString> {
    type Model = Vec<String>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        it.iter()?.map(text).collect()
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Vec<String>,
        dice: &mut Dice,
    ) -> Result<()> {
        let (word, [at, other]) =
            (dice.text(), [(); 2].map(|()| dice.rng.usize(..model.len().max(1))));
        match (dice.is_rare(), dice.adds() || model.is_empty(), dice.rng.u8(..4)) {
            (true, _, 0) => {
                model.retain(|it| !it.ends_with("17"));
                it.retain(tx, |it| Ok(!it.as_str()?.ends_with("17")))?;
            }
            (true, _, 1) => {
                model.sort_by_key(String::len);
                it.sort_by(tx, |one, other| Ok(one.len().cmp(&other.len())))?;
            }
            (true, _, 2) => {
                model.reverse();
                it.reverse(tx)?;
            }
            (true, ..) => {
                model.sort();
                it.sort(tx)?;
            }
            (_, true, 0) => {
                it.insert(tx, at, PString::new())?.set(tx, &word)?;
                model.insert(at, word);
            }
            (_, true, _) => {
                it.push(tx, PString::new())?.set(tx, &word)?;
                model.push(word);
            }
            (.., 0) => assert_eq!(it.pop_with(tx, text)?, model.pop()),
            (.., 1) => it.remove(tx, at).map(|()| drop(model.remove(at)))?,
            (.., 2) => it.swap_remove(tx, at).map(|()| drop(model.swap_remove(at)))?,
            _ => it.swap(tx, at, other).map(|()| model.swap(at, other))?,
        }
        let it = tx.get(it)?;
        assert_eq!(it.first()?.map(text).transpose()?.as_ref(), model.first());
        assert_eq!(it.last()?.map(text).transpose()?.as_ref(), model.last());
        assert!(it.capacity() <= 4 * model.len(), "{} for {}", it.capacity(), model.len());
        dice.race(it.into_iter().map(|it| it?.as_str()), model.iter().map(|it| &**it))
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        (0..model.len()).try_for_each(|_| it.swap_remove(tx, 0))
    }
}

impl Twin for PVec<u32> {
    type Model = Vec<u32>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        it.as_slice().map(Vec::from)
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Vec<u32>,
        dice: &mut Dice,
    ) -> Result<()> {
        let more: Vec<_> = (0..dice.rng.u8(..6)).map(|_| dice.number()).collect();
        let fewer = model.len().saturating_sub(more.len());
        match (dice.is_rare(), dice.adds(), dice.rng.u8(..3)) {
            (true, true, _) => it.sort(tx).map(|()| model.sort())?,
            (true, ..) => {
                it.shrink_to_fit(tx)?;
                assert_eq!(tx.get(it)?.capacity(), model.len());
            }
            (_, true, 0) => it.extend_from_slice(tx, &more).map(|()| model.extend(more))?,
            (_, true, 1) => it.extend(tx, more.clone()).map(|()| model.extend(more))?,
            (_, true, _) => {
                model.resize(model.len() + more.len(), 7);
                it.resize(tx, model.len(), 7)?;
            }
            (.., 0) => assert_eq!(it.pop(tx)?, model.pop()),
            _ => it.truncate(tx, fewer).map(|()| model.truncate(fewer))?,
        }
        Ok(())
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        (0..model.len()).try_for_each(|_| it.pop(tx).map(drop))
    }
}

impl Twin for PMap<PString, PVec<u32>> {
    type Model = BTreeMap<String, Vec<u32>>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        let entries = it.iter().map(|it| it.and_then(|it| Ok((it.0.into(), Twin::read(it.1)?))));
        let entries: Vec<(String, Vec<u32>)> = entries.collect::<Result<_>>()?;
        assert!(it.keys().map(Result::unwrap).eq(entries.iter().map(|it| &it.0)));
        assert!(it.values().map(|it| it.unwrap().len()).eq(entries.iter().map(|it| it.1.len())));
        assert_eq!(it.len(), entries.len());
        Ok(entries.into_iter().collect())
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Self::Model,
        dice: &mut Dice,
    ) -> Result<()> {
        let (key, number) = (dice.text(), dice.number());
        assert_eq!(tx.get(it)?.get(&key)?.map(Twin::read).transpose()?.as_ref(), model.get(&key));
        if dice.is_rare() {
            model.retain(|key, list| list.len() < 2 || !key.ends_with('7'));
            it.retain(tx, |key, list| Ok(list.len() < 2 || !key.ends_with('7')))?;
        } else if !dice.adds() {
            assert_eq!(it.remove(tx, &key)?, model.remove(&key).is_some());
        } else if dice.rng.bool() {
            it.get_or_insert(tx, &key, PVec::new())?.push(tx, number)?;
            model.entry(key).or_default().push(number);
        } else {
            it.insert(tx, &key, PVec::new())?;
            model.insert(key, Vec::new());
        }
        Ok(())
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        model.keys().try_for_each(|key| it.remove(tx, key).map(drop))
    }
}

impl Twin for PSet<PBytes> {
    type Model = BTreeSet<Vec<u8>>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        assert_eq!(it.len(), it.iter().count());
        it.into_iter().map(|key| key.map(Vec::from)).collect()
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Self::Model,
        dice: &mut Dice,
    ) -> Result<()> {
        let [key, other] = [(); 2].map(|()| dice.text().bytes().map(|it| !it).collect::<Vec<_>>());
        assert_eq!(tx.get(it)?.contains(&key)?, model.contains(&key));
        match (dice.is_rare(), dice.adds(), dice.rng.u8(..4)) {
            (true, ..) => {
                model.retain(|key| key.last() != other.last());
                it.retain(tx, |key| Ok(key.last() != other.last()))?;
            }
            (_, true, 0) => {
                it.extend(tx, [&key[..], &other[..]])?;
                model.extend([key, other]);
            }
            (_, true, _) => assert_eq!(it.insert(tx, &key)?, model.insert(key)),
            _ => assert_eq!(it.remove(tx, &key)?, model.remove(&key)),
        }
        Ok(())
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        model.iter().try_for_each(|key| it.remove(tx, key).map(drop))
    }
}

/// Zeros are no value of it, so an empty place that is taken for an item shows.
#[derive(Persistent)]
#[repr(u8)]
pub enum Job {
    Named(PString) = 1,
}

fn name(job: Ref<'_, Job>) -> Ref<'_, PString> {
    job.at(|Job::Named(name)| name)
}

impl Twin for PDeque<Job> {
    type Model = VecDeque<String>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        it.iter().map(|job| text(name(job?))).collect()
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Self::Model,
        dice: &mut Dice,
    ) -> Result<()> {
        let (word, [at, other]) = (dice.text(), [(); 2].map(|()| dice.rng.usize(..=model.len())));
        let (job, take) = (Job::Named(PString::new()), |job: Ref<'_, Job>| text(name(job)));
        let label = |tx: &mut WriteTx, job| name(tx.get(job)?).handle().set(tx, &word);
        // Most go in at the back and out at the front, so that the ring turns.
        match (dice.is_rare(), dice.adds(), dice.rng.u8(..4)) {
            (true, _, 0) => {
                model.retain(|it| !it.ends_with("17"));
                it.retain(tx, |job| Ok(!name(job).as_str()?.ends_with("17")))?;
            }
            (true, _, 1) => {
                model.truncate(model.len().saturating_sub(3));
                it.truncate(tx, model.len())?;
            }
            (true, ..) if at.max(other) < model.len() => {
                model.swap(at, other);
                it.swap(tx, at, other)?;
            }
            (_, true, 0) => {
                it.push_front(tx, job).and_then(|job| label(tx, job))?;
                model.push_front(word);
            }
            (_, true, _) => {
                it.push_back(tx, job).and_then(|job| label(tx, job))?;
                model.push_back(word);
            }
            (.., 0) => assert_eq!(it.pop_back_with(tx, take)?, model.pop_back()),
            _ => assert_eq!(it.pop_front_with(tx, take)?, model.pop_front()),
        }
        let it = tx.get(it)?;
        assert_eq!(it.get(at)?.map(take).transpose()?.as_ref(), model.get(at));
        assert_eq!(it.front()?.map(take).transpose()?.as_ref(), model.front());
        assert_eq!(it.back()?.map(take).transpose()?.as_ref(), model.back());
        dice.race(it.iter().map(|job| name(job?).as_str()), model.iter().map(|it| &**it))
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        (0..model.len()).try_for_each(|_| it.pop_front_with(tx, |_| Ok(())).map(drop))
    }
}

/// Each value holds a pointer to itself, which shows that values never move.
#[derive(Persistent, Default)]
#[repr(C)]
pub struct Anchored {
    label: PString,
    itself: Ptr<Anchored>,
}

fn entry((key, value): (&i32, Ref<'_, Anchored>)) -> Result<(i32, String)> {
    assert_eq!(value.follow(|it| &it.itself)?.map(Ref::handle), Some(value.handle()));
    Ok((*key, text(value.at(|it| &it.label))?))
}

impl Twin for PRbMap<i32, Anchored> {
    type Model = BTreeMap<i32, String>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        assert!(it.keys().map(Result::unwrap).is_sorted_by(|one, other| one < other));
        assert_eq!(it.len(), it.values().count());
        it.into_iter().map(|it| entry(it?)).collect()
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Self::Model,
        dice: &mut Dice,
    ) -> Result<()> {
        let [key, other] = [(); 2].map(|()| dice.number() as i32 - dice.keys as i32 / 2);
        let take = |key: &i32, value: Ref<'_, Anchored>| entry((key, value));
        assert_eq!(tx.get(it)?.contains_key(&key)?, model.contains_key(&key));
        match (dice.is_rare(), dice.adds(), dice.rng.u8(..8)) {
            (true, ..) => {
                model.retain(|key, _| key % 50 != 7);
                it.retain(tx, |key, _| Ok(key % 50 != 7))?;
            }
            (_, true, _) => {
                let (value, label) = (it.insert(tx, &key, Anchored::default())?, dice.text());
                value.at(|it| &it.label).set(tx, &label)?;
                tx.point(value.at(|it| &it.itself), value)?;
                model.insert(key, label);
            }
            (.., 0) => assert_eq!(it.pop_first_with(tx, take)?, model.pop_first()),
            (.., 1) => assert_eq!(it.pop_last_with(tx, take)?, model.pop_last()),
            _ => assert_eq!(it.remove(tx, &key)?, model.remove(&key).is_some()),
        }
        let (it, owned) = (tx.get(it)?, |(key, label): (&i32, &String)| (*key, label.clone()));
        assert_eq!(
            it.first_key_value()?.map(entry).transpose()?,
            model.first_key_value().map(owned)
        );
        assert_eq!(it.last_key_value()?.map(entry).transpose()?, model.last_key_value().map(owned));
        let range = (dice.bound(key), dice.bound(key + other / 16));
        let within = model.iter().filter(|it| std::ops::RangeBounds::contains(&range, it.0));
        let within: Vec<_> = within.collect();
        dice.race(it.range(range).map(|it| entry(it?)), within.into_iter().map(owned))
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        model.keys().try_for_each(|key| it.remove(tx, key).map(drop))
    }
}

impl Twin for PRbMap<PString, PDeque<u32>> {
    type Model = BTreeMap<String, VecDeque<u32>>;

    fn read(it: Ref<'_, Self>) -> Result<Self::Model> {
        let items = |queue: Ref<'_, PDeque<u32>>| -> Result<_> {
            queue.into_iter().map(|item| Ok(*item?)).collect()
        };
        it.iter().map(|it| it.and_then(|(key, queue)| Ok((key.into(), items(queue)?)))).collect()
    }

    fn step(
        it: Handle<Self>,
        tx: &mut WriteTx,
        model: &mut Self::Model,
        dice: &mut Dice,
    ) -> Result<()> {
        let (key, more) = (dice.text(), 0..dice.number() % 300);
        if dice.adds() {
            let (queue, twin) =
                (it.get_or_insert(tx, &key, PDeque::new())?, model.entry(key.clone()).or_default());
            queue.extend(tx, more.clone())?;
            twin.extend(more);
            assert_eq!(
                (queue.pop_front(tx)?, queue.pop_back(tx)?),
                (twin.pop_front(), twin.pop_back())
            );
        } else {
            assert_eq!(it.remove(tx, &key)?, model.remove(&key).is_some());
        }
        let ours = tx.get(it)?.range(&*key..).map(|it| Ok(it?.0));
        dice.race(ours, model.range(key.clone()..).map(|it| &**it.0))
    }

    fn drain(it: Handle<Self>, tx: &mut WriteTx, model: &Self::Model) -> Result<()> {
        (0..model.len()).try_for_each(|_| it.pop_last_with(tx, |_, _| Ok(())).map(drop))
    }
}

/// Makes a test of each collection from a generic function.
macro_rules! for_each_twin {
    ($test:ident) => {
        $crate::twins::for_each_twin! { $test:
            vector_of_strings: perdure::PVec<perdure::PString>;
            vector_of_numbers: perdure::PVec<u32>;
            hash_map: perdure::PMap<perdure::PString, perdure::PVec<u32>>;
            hash_set: perdure::PSet<perdure::PBytes>;
            deque: perdure::PDeque<$crate::twins::Job>;
            red_black_map: perdure::PRbMap<i32, $crate::twins::Anchored>;
            red_black_map_of_deques: perdure::PRbMap<perdure::PString, perdure::PDeque<u32>>;
        }
    };
    ($test:ident: $($name:ident: $twin:ty;)*) => {
        mod $test {$(
            #[test]
            fn $name() {
                super::$test::<$twin>();
            }
        )*}
    };
}

pub(crate) use for_each_twin;

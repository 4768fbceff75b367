//! Accounts in a ring of objects. Each transfer follows from its teller and its serial number, so
//! the serial numbers alone say what every balance must be.

use perdure::{Error, PString, Persistent, Ptr, ReadTx, Ref, Result, Store, WriteTx};

const BRANCHES: usize = 5;
const ACCOUNTS: usize = 16;
const TELLERS: usize = 4;
const OPENING_BALANCE: i64 = 1000;

#[derive(Persistent, Default)]
#[repr(C)]
struct Branch {
    balances: [i64; ACCOUNTS],
    /// Rewritten at changing lengths, so that kills also strike the allocator.
    memo: PString,
    next: Ptr<Branch>,
}

struct Movement {
    from: (usize, usize),
    to: (usize, usize),
    amount: i64,
}

fn movements(teller: usize, serial: u64) -> impl Iterator<Item = Movement> {
    let mut rng = fastrand::Rng::with_seed(serial * TELLERS as u64 + teller as u64);
    (0..rng.usize(1..=6)).map(move |_| Movement {
        from: (rng.usize(..BRANCHES), rng.usize(..ACCOUNTS)),
        to: (rng.usize(..BRANCHES), rng.usize(..ACCOUNTS)),
        amount: rng.i64(1..500),
    })
}

fn branch_name(branch: usize) -> String {
    format!("/bank/{}", branch % BRANCHES)
}

fn serial_name(teller: usize) -> String {
    format!("/bank/teller-{teller}")
}

pub fn found(store: &Store) -> Result<()> {
    store.write(|tx| {
        let branch = || Branch { balances: [OPENING_BALANCE; ACCOUNTS], ..Branch::default() };
        let ring = (0..BRANCHES).map(|at| tx.create(&branch_name(at), branch()));
        let ring = ring.collect::<Result<Vec<_>>>()?;
        for (at, branch) in ring.iter().enumerate() {
            tx.point(branch.at(|branch| &branch.next), ring[(at + 1) % BRANCHES])?;
        }
        (0..TELLERS).try_for_each(|teller| tx.create(&serial_name(teller), 0u64).map(drop))
    })
}

/// Makes the teller's next transfer, and gives its serial number.
pub fn transfer(store: &Store, teller: usize, is_deferred: bool) -> Result<u64> {
    let body = |tx: &mut WriteTx| {
        let counter = tx.open::<u64>(&serial_name(teller))?.handle();
        let serial = *tx.get(counter)? + 1;
        tx.set(counter, serial)?;
        for Movement { from, to, amount } in movements(teller, serial) {
            for ((branch, account), change) in [(from, -amount), (to, amount)] {
                let branch = tx.open::<Branch>(&branch_name(branch))?.handle();
                let balance = branch.at(|branch| &branch.balances).get(account);
                tx.update(balance.expect("an account"), |balance| *balance += change)?;
                branch.at(|branch| &branch.memo).set(tx, &"m".repeat(amount as usize))?;
            }
        }
        Ok(serial)
    };
    if is_deferred { store.write_deferred(body) } else { store.write(body) }
}

/// Every branch, reached through the pointers of the ring.
fn ring(tx: &ReadTx, first: usize) -> Result<Vec<Ref<'_, Branch>>> {
    let mut ring = vec![tx.open::<Branch>(&branch_name(first))?];
    while ring.len() < BRANCHES {
        let next = ring[ring.len() - 1].follow(|branch| &branch.next)?;
        ring.push(next.ok_or_else(|| Error::other("the ring is broken"))?);
    }
    Ok(ring)
}

pub fn audit_totals(tx: &ReadTx, first: usize) -> Result<()> {
    let total: i64 = ring(tx, first)?.iter().flat_map(|branch| branch.balances).sum();
    if total != OPENING_BALANCE * (BRANCHES * ACCOUNTS) as i64 {
        return Err(Error::other(format!("the total has changed to {total}")));
    }
    Ok(())
}

/// Compares every balance with a replay of the transfers, and gives the tellers' serial numbers.
pub fn audit_history(tx: &ReadTx) -> Result<String> {
    let found: Vec<_> = ring(tx, 0)?.iter().map(|branch| branch.balances).collect();
    let serials = (0..TELLERS).map(|teller| Ok(*tx.open::<u64>(&serial_name(teller))?));
    let serials = serials.collect::<Result<Vec<_>>>()?;
    let mut expected = [[OPENING_BALANCE; ACCOUNTS]; BRANCHES];
    for (teller, &last) in serials.iter().enumerate() {
        for Movement { from, to, amount } in (1..=last).flat_map(|at| movements(teller, at)) {
            expected[from.0][from.1] -= amount;
            expected[to.0][to.1] += amount;
        }
    }
    if found != expected {
        return Err(Error::other(format!("the balances are not those after {serials:?}")));
    }
    Ok(serials.iter().map(u64::to_string).collect::<Vec<_>>().join(" "))
}

/// For each branch of the ring, `ADDRESS=PLACE:SUM`.
pub fn branches(store: &Store) -> Result<String> {
    let describe = |branch: Ref<'_, Branch>| {
        let sum: i64 = branch.balances.iter().sum();
        format!("{:p}={:?}:{sum}", branch.into_ref(), branch.handle())
    };
    store.read(|tx| Ok(ring(tx, 0)?.into_iter().map(describe).collect::<Vec<_>>().join(" ")))
}

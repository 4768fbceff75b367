//! The checksums and hashes that are part of the format.

use crate::header;
use siphasher::sip::SipHasher13;

/// The checksum of headers and log records: XXH3, 64 bits.
#[inline]
pub fn of(bytes: &[u8], seed: u64) -> u64 {
    twox_hash::XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// The hash of map keys. It is keyed, so that nobody can choose keys that collide.
#[inline]
pub fn key_hash(bytes: &[u8], seed: u64) -> u64 {
    SipHasher13::new_with_keys(seed, 0).hash(bytes)
}

/// A bijection that spreads every bit over the word, and keeps zero.
#[inline]
pub const fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    word ^ word >> 29
}

/// What `bytes`, lying at `offset` in an object, add to its content sum. Both are multiples of 8.
///
/// The sum has one term per word, so a commit updates it from the words it changes alone, and
/// damage elsewhere stays detectable. Zeros add nothing, so growth leaves it as it is.
pub fn content_sum(offset: u64, bytes: &[u8]) -> u64 {
    let mut sum = 0u64;
    let mut at = offset;
    for word in bytes.as_chunks::<8>().0 {
        if !header::UNSUMMED.contains(&at) {
            let term = mix(u64::from_le_bytes(*word)).wrapping_mul(at | 1);
            sum = sum.wrapping_add(mix(term));
        }
        at += 8;
    }
    sum
}

//! Self-attention, in f32. Each SIMD lane holds one query, so the softmax needs no sums across lanes.

use std::f32::consts::LOG2_E;

use rten_simd::ops::{BitOps, FloatOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::activation::exp2;
use super::{MAX_LANES, aligned};

/// A head's width must be a multiple of this.
pub const HEAD_STEP: usize = 32;
const LANE_NUMBERS: [f32; MAX_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

#[derive(Clone, Copy)]
pub struct Heads {
    pub count: usize,
    pub width: usize,
}

/// Rotary position embedding: for each position, the cosines and then the sines for one half of a head.
pub struct Rotary(Vec<f32>);

impl Rotary {
    pub fn new(theta: f64, head_width: usize, positions: usize) -> Rotary {
        let rates: Vec<f64> =
            (0..head_width / 2).map(|pair| theta.powf(-2.0 * pair as f64 / head_width as f64)).collect();
        let row = |position: usize| {
            let angles = rates.iter().map(move |rate| (position as f64 * rate) as f32);
            angles.clone().map(f32::cos).chain(angles.map(f32::sin))
        };
        Rotary((0..positions).flat_map(row).collect())
    }
}

pub struct Attention<'a> {
    pub heads: Heads,
    /// How far to each side a token looks, if that is limited.
    pub reach: Option<usize>,
    pub rotary: Option<&'a Rotary>,
}

#[derive(Default)]
pub struct AttentionScratch(Vec<f32>);

impl Attention<'_> {
    /// `qkv` holds the queries, keys and values, a row for each token. Only as many tokens ask as `results` has rows.
    pub fn apply(&self, qkv: [&[f32]; 3], results: &mut [f32], scratch: &mut AttentionScratch) {
        Attend { attention: self, qkv, results, scratch: &mut scratch.0 }.dispatch();
    }

    /// Copies one head's query or key, giving it its position.
    #[inline(always)]
    fn place<I: Isa>(&self, isa: I, position: usize, from: &[f32], to: &mut [f32]) {
        let Some(Rotary(table)) = self.rotary else { return copy(isa, from, to) };
        let (ops, half) = (isa.f32(), to.len() / 2);
        let table = &table[position * to.len()..];
        for low in (0..half).step_by(ops.len()) {
            let (a, b) = (ops.load(&from[low..]), ops.load(&from[low + half..]));
            let (cosine, sine) = (ops.load(&table[low..]), ops.load(&table[low + half..]));
            ops.store(ops.mul_sub_from(b, sine, ops.mul(a, cosine)), &mut to[low..]);
            ops.store(ops.mul_add(a, sine, ops.mul(b, cosine)), &mut to[low + half..]);
        }
    }
}

/// Too short to be worth a call to memcpy.
#[inline(always)]
fn copy<I: Isa>(isa: I, from: &[f32], to: &mut [f32]) {
    let ops = isa.f32();
    for (from, to) in from.chunks_exact(ops.len()).zip(to.chunks_exact_mut(ops.len())) {
        ops.store(ops.load(from), to);
    }
}

struct Attend<'a> {
    attention: &'a Attention<'a>,
    qkv: [&'a [f32]; 3],
    results: &'a mut [f32],
    scratch: &'a mut Vec<f32>,
}

impl SimdOp for Attend<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        // The widest vectors come with twice the registers. A width that is known here simplifies every address.
        match (isa.f32().len(), self.attention.heads.width) {
            (MAX_LANES, HEAD_STEP) => self.run::<I, 8>(isa, HEAD_STEP),
            (MAX_LANES, width) => self.run::<I, 8>(isa, width),
            (_, HEAD_STEP) => self.run::<I, 4>(isa, HEAD_STEP),
            (_, width) => self.run::<I, 4>(isa, width),
        }
    }
}

impl Attend<'_> {
    /// A tile is `TILE` keys by two vectors of queries, or as many queries by two vectors of a value's places.
    #[inline(always)]
    fn run<I: Isa, const TILE: usize>(self, isa: I, width: usize) {
        let Attend { attention, qkv, results, scratch } = self;
        let (ops, count, group) = (isa.f32(), attention.heads.count, 2 * isa.f32().len());
        let all = count * width;
        let (tokens, asking) = (qkv[1].len() / all, results.len() / all);
        let padded = tokens.next_multiple_of(TILE);
        scratch.clear();
        let scratch = aligned(scratch, 2 * padded * width + (padded + width) * group + width);
        let (keys, rest) = scratch.split_at_mut(padded * width);
        // In strips: the first `group` places of every token, then the next.
        let (values, rest) = rest.split_at_mut(padded * width);
        let (scores, rest) = rest.split_at_mut(padded * group);
        // For each place in a head, one lane per token of the group.
        let (queries, rest) = rest.split_at_mut(width * group);
        let query = &mut rest[..width];

        for head in 0..count {
            let part = |token: usize, part: usize| &qkv[part][token * all + head * width..][..width];
            for token in 0..tokens {
                attention.place(isa, token, part(token, 1), &mut keys[token * width..][..width]);
                for (strip, places) in part(token, 2).chunks_exact(group).enumerate() {
                    copy(isa, places, &mut values[(strip * padded + token) * group..][..group]);
                }
            }
            for first in (0..asking).step_by(group) {
                let members = group.min(asking - first);
                for lane in 0..members {
                    attention.place(isa, first + lane, part(first + lane, 0), query);
                    for (place, value) in queries.chunks_exact_mut(group).zip(&*query) {
                        place[lane] = *value;
                    }
                }
                let reach = attention.reach.unwrap_or(tokens);
                let (start, end) = (first.saturating_sub(reach) / TILE * TILE, tokens.min(first + members + reach));
                let scores = &mut scores[..(end - start).next_multiple_of(TILE) * group];
                for (tile, scores) in scores.chunks_exact_mut(TILE * group).enumerate() {
                    let sums = multiply::<I, TILE>(isa, &keys[(start + tile * TILE) * width..], [width, 1], queries);
                    for (sum, scores) in sums.as_flattened().iter().zip(scores.chunks_exact_mut(ops.len())) {
                        ops.store(*sum, scores);
                    }
                }
                let (real, padding) = scores.split_at_mut((end - start) * group);
                if attention.reach.is_some() {
                    mask(isa, real, first - start, reach);
                }
                let shares = exponentiate(isa, real, LOG2_E / (width as f32).sqrt());
                padding.fill(0.0);
                for (strip, values) in values.chunks_exact(padded * group).enumerate() {
                    let values = &values[start * group..][..scores.len()];
                    for tile in (0..members).step_by(TILE) {
                        let sums = multiply::<I, TILE>(isa, &scores[tile..], [1, group], values);
                        for (lane, sums) in (tile..members).zip(sums) {
                            let result = &mut results[(first + lane) * all + head * width + strip * group..][..group];
                            for (sum, result) in sums.into_iter().zip(result.chunks_exact_mut(ops.len())) {
                                ops.store(ops.mul(sum, ops.splat(shares[lane])), result);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// One tile of a product: its row `r` is the sum over `k` of `scalars[r * by_row + k * by_depth]` times row `k` of
/// `rows`. Rows are two vectors long, and come in fours.
#[inline(always)]
#[expect(unsafe_code)]
fn multiply<I: Isa, const TILE: usize>(
    isa: I,
    scalars: &[f32],
    [by_row, by_depth]: [usize; 2],
    rows: &[f32],
) -> [[I::F32; 2]; TILE] {
    let (ops, lanes) = (isa.f32(), isa.f32().len());
    assert!((TILE - 1) * by_row + (rows.len() / (2 * lanes)).saturating_sub(1) * by_depth < scalars.len());
    let mut sums = [[ops.zero(); 2]; TILE];
    for (four, rows) in rows.chunks_exact(8 * lanes).enumerate() {
        for (k, row) in (4 * four..).zip(rows.chunks_exact(2 * lanes)) {
            let (low, high) = (ops.load(row), ops.load(&row[lanes..]));
            for (r, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the largest index was checked above.
                let scalar = ops.splat(unsafe { *scalars.get_unchecked(r * by_row + k * by_depth) });
                *sums = [ops.mul_add(scalar, low, sums[0]), ops.mul_add(scalar, high, sums[1])];
            }
        }
    }
    sums
}

/// Rules out the keys that are beyond a query's reach. The first query stands where the key `first` does.
#[inline(always)]
fn mask<I: Isa>(isa: I, scores: &mut [f32], first: usize, reach: usize) {
    let (ops, lanes) = (isa.f32(), isa.f32().len());
    for (key, row) in scores.chunks_exact_mut(2 * lanes).enumerate() {
        if key + reach >= first + 2 * lanes && key <= first + reach {
            continue;
        }
        for (half, scores) in row.chunks_exact_mut(lanes).enumerate() {
            let offset = (first + half * lanes) as f32 - key as f32;
            let distance = ops.abs(ops.add(ops.load(&LANE_NUMBERS), ops.splat(offset)));
            let is_near = ops.le(distance, ops.splat(reach as f32));
            ops.store(ops.select(ops.load(scores), ops.splat(-1e30), is_near), scores);
        }
    }
}

/// The softmax but for its division: gives one over each query's total.
#[inline(always)]
fn exponentiate<I: Isa>(isa: I, scores: &mut [f32], scale: f32) -> [f32; 2 * MAX_LANES] {
    let (ops, lanes) = (isa.f32(), isa.f32().len());
    let mut peaks = [ops.splat(f32::MIN); 2];
    for row in scores.chunks_exact(2 * lanes) {
        peaks = [ops.max(peaks[0], ops.load(row)), ops.max(peaks[1], ops.load(&row[lanes..]))];
    }
    let mut totals = [ops.zero(); 2];
    for row in scores.chunks_exact_mut(2 * lanes) {
        for (half, scores) in row.chunks_exact_mut(lanes).enumerate() {
            let weight = exp2(isa, ops.mul(ops.sub(ops.load(scores), peaks[half]), ops.splat(scale)));
            totals[half] = ops.add(totals[half], weight);
            ops.store(weight, scores);
        }
    }
    let mut shares = [0.0; 2 * MAX_LANES];
    for (total, shares) in totals.into_iter().zip(shares.chunks_exact_mut(lanes)) {
        ops.store(ops.reciprocal(total), shares);
    }
    shares
}

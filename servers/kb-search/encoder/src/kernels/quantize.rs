//! Rows of f32 to rows of bytes, each with a scale of its own: one per token, or per output of a layer.
//!
//! Each row is first rotated by a Walsh-Hadamard transform. Rotating both sides leaves a product as it was, but it
//! spreads the few huge values that transformers have over many places, so no calibration is needed.
//!
//! The scale is then chosen to fill the [`Range`] that this processor's kernel can take.

use rten_simd::ops::{BitOps, FloatOps, NarrowSaturate, NumOps};
use rten_simd::{Isa, Simd, SimdOp};

use super::x86::Panels;
use super::{Activation, MAX_LANES, Norm, aligned};

/// The size of the rotation. Rows are padded with zeros to a multiple of it.
const ROTATION: usize = 128;
/// In each block of this many values, those at 4n and 4n + 1 form one group, and the rest another.
pub const BLOCK: usize = 64;
/// The number of rows is padded to a multiple of this, the height of the x86 kernels' tiles.
pub const ROW_STEP: usize = 6;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Values lie within this of zero, and are stored with it added.
    pub value: u8,
    /// The greatest length of a group before rounding, which adds at most 2.83.
    group: f32,
}

#[derive(Clone, Copy)]
pub struct Range {
    pub inputs: Limits,
    pub weights: Limits,
}

/// For kernels that sum in 32 bits.
pub const FULL: Range = {
    let limits = Limits { value: 127, group: f32::INFINITY };
    Range { inputs: limits, weights: limits }
};

/// For the AVX2 kernel, which sums in 16 bits. Weights get the larger share of them: their errors repeat in every
/// token, so pooling does not cancel them.
pub const NARROW: Range =
    Range { inputs: Limits { value: 75, group: 147.5 }, weights: Limits { value: 109, group: 215.0 } };
/// Two products of a stored input and a weight fit in 16 bits.
const _: () = assert!(2 * (2 * NARROW.inputs.value as i32) * NARROW.weights.value as i32 <= i16::MAX as i32);
/// So, by Cauchy-Schwarz, does the dot product of two groups.
const _: () = assert!((NARROW.inputs.group + 2.83) * (NARROW.weights.group + 2.83) <= i16::MAX as f32);

impl Default for Range {
    fn default() -> Range {
        Range::of(Panels::available(0, 0).next().as_ref())
    }
}

impl Range {
    /// What `kernel`, or else the general one, can take.
    pub(super) fn of(kernel: Option<&Panels>) -> Range {
        if kernel.is_some_and(Panels::sums_in_16_bits) { NARROW } else { FULL }
    }
}

#[derive(Default)]
pub struct Quantized {
    pub(super) bytes: Vec<u8>,
    pub(super) scales: Vec<f32>,
    /// The length of a row, padded.
    pub(super) depth: usize,
    pub(super) range: Range,
    row: Vec<f32>,
}

pub(super) fn padded(width: usize) -> usize {
    width.next_multiple_of(ROTATION)
}

/// What is done to a layer's inputs.
pub enum Preparation {
    Nothing,
    Norm(Norm),
    /// Each place is multiplied by its factor.
    Scale(Vec<f32>),
}

/// What is done to each row first, while it is in the cache anyway.
#[derive(Clone, Copy)]
enum Before<'a> {
    Preparation(&'a Preparation),
    Activation(Activation),
}

impl Quantized {
    pub(super) fn within(range: Range) -> Quantized {
        Quantized { range, ..Quantized::default() }
    }

    pub fn set(&mut self, rows: &[f32], width: usize, preparation: &Preparation) {
        let before = Before::Preparation(preparation);
        Quantize { limits: self.range.inputs, into: self, rows, stride: width, width, before }.dispatch();
    }

    pub(super) fn set_weights(&mut self, rows: &[f32], width: usize) {
        let before = Before::Preparation(&Preparation::Nothing);
        Quantize { limits: self.range.weights, into: self, rows, stride: width, width, before }.dispatch();
    }

    /// Where rows are longer than `width`, the rest of each is a gate, by which the activated values are multiplied.
    pub fn set_activated(&mut self, rows: &[f32], stride: usize, width: usize, activation: Activation) {
        let before = Before::Activation(activation);
        Quantize { limits: self.range.inputs, into: self, rows, stride, width, before }.dispatch();
    }

    /// Weights without their offset, row after row.
    pub(super) fn signed(&self) -> impl Iterator<Item = i8> {
        self.bytes[..self.scales.len() * self.depth]
            .iter()
            .map(|byte| byte.wrapping_sub(self.range.weights.value).cast_signed())
    }
}

struct Quantize<'a> {
    into: &'a mut Quantized,
    rows: &'a [f32],
    stride: usize,
    width: usize,
    before: Before<'a>,
    limits: Limits,
}

impl SimdOp for Quantize<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        let Quantize { into, rows, stride, width, before, limits } = self;
        into.depth = padded(width);
        let size = (rows.len() / stride).next_multiple_of(ROW_STEP) * into.depth;
        into.bytes.resize(size.max(into.bytes.len()), 0);
        into.scales.clear();
        let row = aligned(&mut into.row, into.depth);
        for (source, bytes) in rows.chunks_exact(stride).zip(into.bytes.chunks_exact_mut(into.depth)) {
            let (values, padding) = row.split_at_mut(width);
            padding.fill(0.0);
            match before {
                Before::Activation(activation) => activate(isa, activation, source, values),
                Before::Preparation(Preparation::Nothing) => values.copy_from_slice(source),
                Before::Preparation(Preparation::Norm(norm)) => {
                    values.copy_from_slice(source);
                    norm.apply_to_row(isa, values);
                }
                Before::Preparation(Preparation::Scale(factors)) => {
                    for ((value, source), factor) in values.iter_mut().zip(source).zip(factors) {
                        *value = source * factor;
                    }
                }
            }
            let blocks = row.as_chunks_mut().0;
            for block in &mut *blocks {
                rotate(isa, block);
            }
            for three in blocks.as_chunks_mut().0 {
                mix(three);
            }
            let step = step(isa, row, limits);
            round(isa, row, step, limits.value, bytes);
            // The transform is not normalised: it lengthens a row by this much.
            into.scales.push(step / (ROTATION as f32).sqrt());
        }
    }
}

#[inline(always)]
fn activate<I: Isa>(isa: I, activation: Activation, source: &[f32], values: &mut [f32]) {
    let ops = isa.f32();
    let (source, gate) = source.split_at(values.len());
    for (source, values) in source.chunks_exact(ops.len()).zip(values.chunks_exact_mut(ops.len())) {
        ops.store(activation.apply(isa, ops.load(source)), values);
    }
    for (value, gate) in values.iter_mut().zip(gate) {
        *value *= gate;
    }
}

/// Every value is combined with those at a distance of 1, 2, 4 and so on: first within a vector, then across them.
#[inline(always)]
fn rotate<I: Isa>(isa: I, block: &mut [f32; ROTATION]) {
    let (ops, lanes) = (isa.f32(), isa.f32().len());
    for values in block.chunks_exact_mut(4 * lanes) {
        let mut vectors = [ops.zero(); 4];
        for (vector, values) in vectors.iter_mut().zip(values.chunks_exact(lanes)) {
            let pairs = combine_lanes::<I, 2>(isa, combine_lanes::<I, 1>(isa, ops.load(values)));
            *vector = combine_lanes::<I, 8>(isa, combine_lanes::<I, 4>(isa, pairs));
        }
        for (vector, values) in combine_four(isa, vectors).into_iter().zip(values.chunks_exact_mut(lanes)) {
            ops.store(vector, values);
        }
    }
    for distance in [4 * lanes, 8 * lanes, 16 * lanes] {
        for values in block.chunks_exact_mut(2 * distance) {
            let (low, high) = values.split_at_mut(distance);
            for (low, high) in low.chunks_exact_mut(lanes).zip(high.chunks_exact_mut(lanes)) {
                let (a, b) = (ops.load(low), ops.load(high));
                ops.store(ops.add(a, b), low);
                ops.store(ops.sub(a, b), high);
            }
        }
    }
}

#[inline(always)]
fn combine_four<I: Isa>(isa: I, [a, b, c, d]: [I::F32; 4]) -> [I::F32; 4] {
    let ops = isa.f32();
    let [a, b, c, d] = [ops.add(a, b), ops.sub(a, b), ops.add(c, d), ops.sub(c, d)];
    [ops.add(a, c), ops.add(b, d), ops.sub(a, c), ops.sub(b, d)]
}

/// Of each two lanes at this distance, the first becomes their sum and the second their difference.
#[inline(always)]
fn combine_lanes<I: Isa, const DISTANCE: usize>(isa: I, vector: I::F32) -> I::F32 {
    let (ops, values) = (isa.f32(), vector.to_array());
    if DISTANCE >= ops.len() {
        return vector;
    }
    let (mut partners, mut signs) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
    for lane in 0..ops.len() {
        (partners[lane], signs[lane]) = (values[lane ^ DISTANCE], if lane & DISTANCE == 0 { 1.0 } else { -1.0 });
    }
    ops.mul_add(vector, ops.load(&signs), ops.load(&partners))
}

/// A reflection that evens out three blocks, since widths are often three times a power of two.
#[inline(always)]
fn mix([a, b, c]: &mut [[f32; ROTATION]; 3]) {
    for ((a, b), c) in a.iter_mut().zip(b).zip(c) {
        let shift = (*a + *b + *c) * (2.0 / 3.0);
        (*a, *b, *c) = (*a - shift, *b - shift, *c - shift);
    }
}

/// The smallest step between integers that keeps every value and every group within its limit.
#[inline(always)]
fn step<I: Isa>(isa: I, row: &[f32], limits: Limits) -> f32 {
    let ops = isa.f32();
    // `f32::max` costs three instructions, to treat NaN specially.
    let greater = |a: f32, b: f32| if a > b { a } else { b };
    let (mut largest, mut longest) = (ops.zero(), 0.0_f32);
    for block in row.as_chunks::<BLOCK>().0 {
        let (mut squares, mut peak) = (ops.zero(), ops.zero());
        for values in block.chunks_exact(ops.len()) {
            let values = ops.load(values);
            squares = ops.mul_add(values, values, squares);
            peak = ops.max(peak, ops.abs(values));
        }
        largest = ops.max(largest, peak);
        let mut lanes = [0.0; 4];
        for (index, square) in squares.to_array().into_iter().enumerate() {
            lanes[index % 4] += square;
        }
        longest = greater(longest, greater(lanes[0] + lanes[1], lanes[2] + lanes[3]));
    }
    let largest = largest.to_array().into_iter().fold(f32::MIN_POSITIVE * 1e3, greater);
    (largest / f32::from(limits.value)).max(longest.sqrt() / limits.group)
}

#[inline(always)]
fn round<I: Isa>(isa: I, row: &[f32], step: f32, zero: u8, bytes: &mut [u8]) {
    let (ops, lanes) = (isa.f32(), isa.u8().len());
    let (scale, zero) = (ops.splat(step.recip()), ops.splat(zero.into()));
    for (values, bytes) in row.chunks_exact(lanes).zip(bytes.chunks_exact_mut(lanes)) {
        let mut integers = [isa.i32().zero(); 4];
        for (integers, values) in integers.iter_mut().zip(values.chunks_exact(ops.len())) {
            *integers = ops.to_int_round(ops.mul_add(ops.load(values), scale, zero));
        }
        let [a, b, c, d] = integers;
        let narrow = isa.i16().narrow_saturate(isa.i32().narrow_saturate(a, b), isa.i32().narrow_saturate(c, d));
        isa.u8().store(narrow, bytes);
    }
}

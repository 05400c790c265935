//! The int8 product for processors that have AVX2 but no AVX-512 VNNI.
//!
//! AVX2 multiplies bytes into 16-bit sums, and the usual kernel spends half its multiplier time widening each one to
//! 32 bits. This one widens once per block of 64, which is exact because of the [`NARROW`] range: partial
//! sums may wrap around, but a block's true sum fits.

#![expect(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::offset_of;

use crate::kernels::linear::{Output, PANEL};
use crate::kernels::quantize::{BLOCK, NARROW, Quantized, ROW_STEP};

/// A vector holds four weights for each of eight outputs.
const VECTORS: usize = PANEL / 8;
const STEPS: usize = BLOCK / 4;
/// A query has few tiles, and would wait for its weights to come from memory. So each tile fetches one of this many
/// shares of every block of the next panel.
const SHARES: usize = 3;
const SHARE_BYTES: usize = size_of::<Block>().div_ceil(SHARES);

/// The weights of one panel of outputs for one block of inputs.
#[repr(C, align(64))]
struct Block {
    steps: [[__m256i; VECTORS]; STEPS],
    /// What the sums start from: it cancels the offset in the stored inputs.
    start: [__m256i; VECTORS],
}

/// Exists only where the processor has AVX2 and FMA.
pub struct Panels {
    blocks: Vec<Block>,
    depth: usize,
}

impl Panels {
    pub fn new(outputs: usize, depth: usize) -> Option<Panels> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"))
            .then(|| Panels { blocks: Vec::with_capacity(outputs / PANEL * depth / BLOCK), depth })
    }

    pub fn push(&mut self, rows: &Quantized) {
        // SAFETY: `new` checked for the features.
        unsafe { self.pack(&rows.bytes) }
    }

    pub fn multiply(&self, rows: &Quantized, scales: &[f32], bias: &[f32], results: &mut [f32], output: Output) {
        assert_eq!(rows.depth, self.depth);
        // SAFETY: `new` checked for the features.
        unsafe { self.multiply_tiles(rows, scales, bias, results, output) }
    }

    #[target_feature(enable = "avx2,fma")]
    fn pack(&mut self, bytes: &[u8]) {
        let [zero, input_zero] =
            [NARROW.weights, NARROW.inputs].map(|limits| _mm256_set1_epi8(limits.value.cast_signed()));
        let rows: [_; PANEL] =
            std::array::from_fn(|row| bytes[row * self.depth..][..self.depth].as_chunks::<BLOCK>().0);
        for index in 0..self.depth / BLOCK {
            let rows = rows.map(|row| &row[index]);
            let mut start = [_mm256_setzero_si256(); VECTORS];
            let mut steps = [start; STEPS];
            for (step, vectors) in steps.iter_mut().enumerate() {
                for (half, (vector, start)) in vectors.iter_mut().zip(&mut start).enumerate() {
                    let at = |lane: usize| four(rows[8 * half + lane], step);
                    *vector = _mm256_sub_epi8(
                        _mm256_setr_epi32(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)),
                        zero,
                    );
                    *start = _mm256_sub_epi16(*start, _mm256_maddubs_epi16(input_zero, *vector));
                }
            }
            self.blocks.push(Block { start, steps });
        }
    }

    #[target_feature(enable = "avx2,fma")]
    fn multiply_tiles(&self, rows: &Quantized, scales: &[f32], bias: &[f32], results: &mut [f32], output: Output) {
        let outputs = scales.len();
        for (panel, blocks) in self.blocks.chunks_exact(self.depth / BLOCK).enumerate() {
            let columns = |values: &[f32]| [load(&values[panel * PANEL..]), load(&values[panel * PANEL + 8..])];
            let (scales, bias) = (columns(scales), columns(bias));
            let tiles = rows.bytes.chunks_exact(ROW_STEP * self.depth).zip(rows.scales.chunks(ROW_STEP));
            for (tile, ((bytes, row_scales), results)) in tiles.zip(results.chunks_mut(ROW_STEP * outputs)).enumerate()
            {
                let ahead = blocks.as_ptr_range().end.wrapping_byte_add(tile % SHARES * SHARE_BYTES);
                let mut totals = [[_mm256_setzero_si256(); VECTORS]; ROW_STEP];
                match row_scales.len() {
                    ..=2 => add_products::<2>(bytes, blocks, &mut totals, ahead),
                    3..=4 => add_products::<4>(bytes, blocks, &mut totals, ahead),
                    _ => add_products::<ROW_STEP>(bytes, blocks, &mut totals, ahead),
                }
                for (row, (totals, &row_scale)) in totals.iter().zip(row_scales).enumerate() {
                    let results = &mut results[row * outputs + panel * PANEL..][..PANEL];
                    for (half, results) in results.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                        let scale = _mm256_mul_ps(scales[half], _mm256_set1_ps(row_scale));
                        let mut value = _mm256_fmadd_ps(_mm256_cvtepi32_ps(totals[half]), scale, bias[half]);
                        if matches!(output, Output::Add) {
                            value = _mm256_add_ps(value, load(results));
                        }
                        // SAFETY: `results` is eight values long.
                        unsafe { _mm256_storeu_ps(results.as_mut_ptr(), value) };
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn four(block: &[u8; BLOCK], step: usize) -> i32 {
    i32::from_ne_bytes(block.as_chunks().0[step])
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn load(values: &[f32]) -> __m256 {
    // SAFETY: the slice is eight values long.
    unsafe { _mm256_loadu_ps(values[..8].as_ptr()) }
}

/// Adds to `totals` the products of a tile's first `ROWS` rows and a panel; the other totals mean nothing.
/// `ahead` may point anywhere.
///
/// Twelve sums, two vectors of weights, an input and a product fill the sixteen registers. From intrinsics, the
/// compiler makes a sixth more instructions, on addresses and loops.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn add_products<const ROWS: usize>(
    bytes: &[u8],
    blocks: &[Block],
    totals: &mut [[__m256i; VECTORS]; ROW_STEP],
    ahead: *const Block,
) {
    const { assert!(ROW_STEP == 6 && VECTORS == 2 && STEPS == 16) };
    let depth = blocks.len() * BLOCK;
    assert!(depth > 0 && bytes.len() == ROW_STEP * depth);
    // SAFETY: it reads `blocks` and six rows of `depth` bytes, writes `totals`, and declares the registers it changes.
    unsafe {
        asm!(
            // The row at `at` times the weights in ymm12 and ymm13, added to its two sums.
            r".macro row at, low, high, first",
            r"  vpbroadcastd ymm14, [\at]",
            r"  vpmaddubsw ymm15, ymm14, ymm12",
            r"  vpmaddubsw ymm14, ymm14, ymm13",
            r"  .if \first",
            r"    vpaddw \low, ymm15, [rsi + {start}]",
            r"    vpaddw \high, ymm14, [rsi + {start} + 32]",
            r"  .else",
            r"    vpaddw \low, \low, ymm15",
            r"    vpaddw \high, \high, ymm14",
            r"  .endif",
            r".endm",
            r"2:",
            r".irp step, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
            r"  vmovdqa ymm12, [rsi + 64 * \step]",
            r"  vmovdqa ymm13, [rsi + 64 * \step + 32]",
            r"  .if \step * 64 < {share}",
            r"    prefetcht1 [r8 + 64 * \step]",
            r"  .endif",
            r"  row rax+4*\step, ymm0, ymm1, \step==0",
            r"  row rax+rcx+4*\step, ymm2, ymm3, \step==0",
            r"  .if {rows} > 2",
            r"  row rax+2*rcx+4*\step, ymm4, ymm5, \step==0",
            r"  row rdx+4*\step, ymm6, ymm7, \step==0",
            r"  .endif",
            r"  .if {rows} > 4",
            r"  row rdx+rcx+4*\step, ymm8, ymm9, \step==0",
            r"  row rdx+2*rcx+4*\step, ymm10, ymm11, \step==0",
            r"  .endif",
            r".endr",
            r".purgem row",
            r"vpbroadcastw ymm15, word ptr [r10]",
            r".irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
            r"  vpmaddwd ymm\sum, ymm\sum, ymm15",
            r"  vpaddd ymm\sum, ymm\sum, [rdi + 32 * \sum]",
            r"  vmovdqa [rdi + 32 * \sum], ymm\sum",
            r".endr",
            r"add rax, {block}",
            r"add rdx, {block}",
            r"add rsi, {size}",
            r"add r8, {size}",
            r"dec r9",
            r"jnz 2b",
            start = const offset_of!(Block, start),
            size = const size_of::<Block>(),
            rows = const ROWS,
            block = const BLOCK,
            share = const SHARE_BYTES,
            in("rax") bytes.as_ptr(),
            in("rdx") bytes[3 * depth..].as_ptr(),
            in("rcx") depth,
            in("rsi") blocks.as_ptr(),
            in("rdi") totals,
            in("r8") ahead,
            in("r9") blocks.len(),
            in("r10") &1_i16,
            clobber_abi("sysv64"),
            options(nostack),
        );
    }
}

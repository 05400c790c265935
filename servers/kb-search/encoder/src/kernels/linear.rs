//! A dense layer, in int8.

use std::cell::Cell;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::NdTensorView;

use super::quantize::{self, Quantized, Range};
use super::x86::Panels;

/// Outputs are loaded, and computed, this many at a time.
pub const PANEL: usize = 16;

#[derive(Clone, Copy)]
pub enum Output {
    Replace,
    Add,
}

pub struct Linear {
    inputs: usize,
    scales: Vec<f32>,
    bias: Vec<f32>,
    weights: Weights,
}

enum Weights {
    /// For other processors, through rten-gemm.
    General {
        packed: PackedBMatrix<i8>,
        offsets: Vec<i32>,
    },
    X86(Panels),
}

thread_local! {
    static GEMM: GemmExecutor<u8, i8, i32> = GemmExecutor::new();
    static PRODUCTS: Cell<Vec<i32>> = Cell::default();
}

impl Linear {
    /// `read` fills in the weights of one panel of outputs, given its index.
    pub fn new<E>(inputs: usize, bias: Vec<f32>, read: impl Fn(usize, &mut [f32]) -> Result<(), E>) -> Result<Self, E> {
        let kernel = Panels::available(bias.len(), quantize::padded(inputs)).next();
        Self::with_kernel(kernel, Range::default(), inputs, bias, read)
    }

    fn with_kernel<E>(
        mut panels: Option<Panels>,
        range: Range,
        inputs: usize,
        bias: Vec<f32>,
        read: impl Fn(usize, &mut [f32]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut rows, mut quantized) = (vec![0.0; PANEL * inputs], Quantized::within(range));
        let (mut scales, mut plain) = (Vec::new(), Vec::new());
        for panel in 0..bias.len() / PANEL {
            read(panel, &mut rows)?;
            quantized.set_weights(&rows, inputs);
            scales.extend(&quantized.scales);
            match &mut panels {
                Some(panels) => panels.push(&quantized),
                None => plain.extend(quantized.signed()),
            }
        }
        let weights = panels.map(Weights::X86).unwrap_or_else(|| {
            let matrix = NdTensorView::from_data([bias.len(), quantized.depth], &plain[..]);
            let offset = |row: &[i8]| i32::from(range.inputs.value) * row.iter().copied().map(i32::from).sum::<i32>();
            let offsets = plain.chunks(quantized.depth).map(offset).collect();
            Weights::General { packed: GEMM.with(|gemm| gemm.prepack_b(matrix.transposed())), offsets }
        });
        Ok(Linear { inputs, scales, bias, weights })
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    pub fn apply(&self, rows: &Quantized, results: &mut [f32], output: Output) {
        let (packed, offsets) = match &self.weights {
            Weights::X86(panels) => return panels.multiply(rows, &self.scales, &self.bias, results, output),
            Weights::General { packed, offsets } => (packed, offsets),
        };
        let count = rows.scales.len();
        let left =
            GemmInputA::Unpacked(NdTensorView::from_data([count, rows.depth], &rows.bytes[..count * rows.depth]));
        let mut products = PRODUCTS.take();
        products.resize(results.len(), 0);
        GEMM.with(|gemm| gemm.gemm(&mut products, left, GemmInputB::Packed(packed), GemmOptions::default()))
            .expect("the shapes were checked when the model was loaded");
        let lines = results.chunks_mut(self.outputs()).zip(products.chunks(self.outputs()));
        for ((results, products), row_scale) in lines.zip(&rows.scales) {
            let columns = offsets.iter().zip(&self.scales).zip(&self.bias);
            for ((result, product), ((offset, scale), bias)) in results.iter_mut().zip(products).zip(columns) {
                let value = (product - offset) as f32 * (row_scale * scale) + bias;
                *result = if matches!(output, Output::Add) { *result + value } else { value };
            }
        }
        PRODUCTS.set(products);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows that equal the weights make every sum as large as it can be, which is where 16 bits would overflow.
    #[test]
    fn every_kernel_agrees_with_f32_even_on_the_largest_sums() {
        const OUTPUTS: usize = 6 * PANEL;
        let mut random = fastrand::Rng::with_seed(1);
        for (count, inputs, spikes) in [(13, 384, 0), (16, 384, 1), (11, 160, 3), (14, 1536, 2)] {
            let size = if spikes == 0 { 1.0 } else { 0.001 };
            let mut weights: Vec<f32> = (0..OUTPUTS * inputs).map(|_| size * (random.f32() - 0.5)).collect();
            for row in weights.chunks_mut(inputs) {
                (0..spikes).for_each(|_| row[random.usize(..inputs)] = 4.0 * random.f32() - 2.0);
            }
            let product = |kernel, range| {
                let mut rows = Quantized::within(range);
                rows.set(&weights[..count * inputs], inputs, &quantize::Preparation::Nothing);
                let read = |panel: usize, rows: &mut [f32]| {
                    rows.copy_from_slice(&weights[panel * rows.len()..][..rows.len()]);
                    Ok::<(), ()>(())
                };
                let mut results = vec![1.0; count * OUTPUTS];
                let linear = Linear::with_kernel(kernel, range, inputs, vec![0.5; OUTPUTS], read).unwrap();
                linear.apply(&rows, &mut results, Output::Add);
                results
            };
            let row = |index: usize| &weights[index * inputs..][..inputs];
            let dot = |a: usize, b: usize| row(a).iter().zip(row(b)).map(|(a, b)| a * b).sum::<f32>();
            // Where the general kernel saturates there is AVX2, so it is never given the full range.
            let general_alone = (!GEMM.with(GemmExecutor::may_saturate)).then_some(None);
            for kernel in Panels::available(OUTPUTS, quantize::padded(inputs)).map(Some).chain(general_alone) {
                let range = Range::of(kernel.as_ref());
                for (index, (own, general)) in product(kernel, range).into_iter().zip(product(None, range)).enumerate()
                {
                    let (a, b) = (index / OUTPUTS, index % OUTPUTS);
                    assert!((own - general).abs() < 1e-4, "{own} against {general}");
                    assert!((own - 1.5 - dot(a, b)).abs() < 0.02 * (dot(a, a) * dot(b, b)).sqrt() + 1e-5);
                }
            }
        }
    }
}

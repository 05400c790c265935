//! The arithmetic. Each kernel is written once and compiled for every instruction set that rten-simd knows, which
//! picks one at run time. The exception is the int8 product on x86, in `x86`.

mod activation;
mod attention;
mod linear;
mod norm;
mod quantize;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use activation::Activation;
pub use attention::{Attention, AttentionScratch, HEAD_STEP, Heads, Rotary};
pub use linear::{Linear, Output, PANEL};
pub use norm::Norm;
pub use quantize::{Preparation, Quantized};

/// The most values in any vector.
const MAX_LANES: usize = 16;

/// Room for `length` values in `buffer`, starting on a cache line so that no vector straddles two.
pub fn aligned(buffer: &mut Vec<f32>, length: usize) -> &mut [f32] {
    const LINE: usize = 16;
    buffer.resize(buffer.len().max(length + LINE), 0.0);
    let start = buffer.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
    &mut buffer[start..][..length]
}

/// Stands in for the x86 kernels elsewhere.
#[cfg(not(target_arch = "x86_64"))]
mod x86 {
    pub enum Panels {}

    impl Panels {
        pub fn available(_outputs: usize, _depth: usize) -> impl Iterator<Item = Panels> {
            std::iter::empty()
        }

        pub fn sums_in_16_bits(&self) -> bool {
            match *self {}
        }

        pub fn push(&mut self, _rows: &super::Quantized) {
            match *self {}
        }

        pub fn multiply(&self, _: &super::Quantized, _: &[f32], _: &[f32], _: &mut [f32], _: super::Output) {
            match *self {}
        }
    }
}

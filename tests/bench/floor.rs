//! The least time in which AVX2 can embed: a model's multiply-adds at the processor's peak, and nothing else.

use toolrack_tests::bench::timed;

pub const WHAT: &str = "Its floor on AVX2: the multiply-adds alone";
const WIDTH: usize = 384;
const INNER: usize = 1536;

/// The multiply-adds of the dense layers, in int8, and of attention, in f32.
#[derive(Clone, Copy, Default)]
pub struct Work {
    dense: usize,
    attention: usize,
}

impl Work {
    /// For passages of these lengths, in tokens.
    pub fn of_minilm(lengths: impl IntoIterator<Item = usize>) -> Work {
        let layers = lengths.into_iter().flat_map(|length| [length; 6]);
        layers.fold(Work::default(), |work, length| work.with_layer(length, length, 2, length))
    }

    /// Every third layer looks at all tokens, and the others 64 to each side. Only the first token is pooled.
    pub fn of_default_model(lengths: impl IntoIterator<Item = usize>) -> Work {
        let mut work = Work::default();
        for length in lengths {
            let mut asking = 1;
            for layer in (0..12).rev() {
                let reach = if layer % 3 == 0 { length } else { 64 };
                let tokens = length.min(asking + reach);
                (work, asking) = (work.with_layer(tokens, asking, 3, reach), tokens);
            }
        }
        work
    }

    fn with_layer(self, tokens: usize, asking: usize, inner_matrices: usize, reach: usize) -> Work {
        let pairs: usize = (0..asking).map(|token| tokens.min(token + reach + 1) - token.saturating_sub(reach)).sum();
        let dense = WIDTH * (2 * WIDTH * (tokens + asking) + inner_matrices * INNER * asking);
        Work { dense: self.dense + dense, attention: self.attention + 2 * WIDTH * pairs }
    }

    /// In milliseconds, on every core. `None` where the encoder has other instructions.
    pub fn floor(self) -> Option<f64> {
        let cores = std::thread::available_parallelism().ok()?.get();
        let share = peak::of(self.dense / cores, self.attention / cores)?;
        Some(timed(|| std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(&share)))))
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod peak {
    /// Repeats the instructions `$each` on twelve sums, in registers.
    macro_rules! repeat {
        ($times:expr, $($each:literal),+) => {
            // SAFETY: `of` checks for the instructions, which change only registers that are declared.
            unsafe {
                std::arch::asm!(
                    "vzeroall", "2:", ".irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11", $($each,)+ ".endr",
                    "dec rcx", "jnz 2b", in("rcx") $times.max(1), clobber_abi("sysv64"),
                )
            }
        };
    }

    pub fn of(dense: usize, attention: usize) -> Option<impl Fn() + Sync> {
        let is_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        (is_avx2 && !is_x86_feature_detected!("avx512f")).then_some(move || {
            repeat!(dense / (12 * 32), "vpmaddubsw ymm15, ymm13, ymm14", r"vpaddw ymm\sum, ymm\sum, ymm15");
            repeat!(attention / (12 * 8), r"vfmadd231ps ymm\sum, ymm13, ymm14");
        })
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod peak {
    pub fn of(_dense: usize, _attention: usize) -> Option<fn()> {
        None
    }
}

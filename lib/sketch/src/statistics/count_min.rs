//! The count-min sketch (Cormode and Muthukrishnan, 2005).
//!
//! Each value adds its rows to one cell in each of a few *layers*. Other values can only add to a
//! cell, so the least of a value's cells is never below its true count.

const LAYERS: usize = 4;
const WIDTH_BITS: usize = 12;
const WIDTH: usize = 1 << WIDTH_BITS;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct CountMin {
    /// Layer by layer. A cell that is full stands for any count.
    #[serde(with = "super::wire::long_array")]
    cells: Box<[u32; LAYERS * WIDTH]>,
    pub(super) rows: u64,
}

impl Default for CountMin {
    fn default() -> Self {
        Self { cells: Box::new([0; LAYERS * WIDTH]), rows: 0 }
    }
}

/// From the hash's low bits, since a distinct sample picks values by the high ones.
#[inline]
fn cells_of(hash: u64) -> [usize; LAYERS] {
    std::array::from_fn(|layer| layer * WIDTH + (hash >> (layer * WIDTH_BITS)) as usize % WIDTH)
}

pub(super) fn saturated(rows: u64) -> u32 {
    u32::try_from(rows).unwrap_or(u32::MAX)
}

impl CountMin {
    pub const BYTES: usize = LAYERS * WIDTH * size_of::<u32>();

    #[inline]
    pub fn add(&mut self, hash: u64, rows: u64) {
        self.rows += rows;
        for cell in cells_of(hash) {
            self.cells[cell] = self.cells[cell].saturating_add(saturated(rows));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        for (ours, theirs) in self.cells.iter_mut().zip(other.cells.iter()) {
            *ours = ours.saturating_add(*theirs);
        }
    }

    /// At least the rows of the value with this hash.
    pub fn estimate(&self, hash: u64) -> u64 {
        cells_of(hash)
            .iter()
            .fold(self.rows, |least, cell| least.min(self.count(self.cells[*cell])))
    }

    /// The rows of an equi-join of two sketched columns, without those that collisions add.
    ///
    /// Two rows with different values share a cell once in `WIDTH` times, so a layer's inner
    /// product is on average `join + (pairs - join) / WIDTH`. This solves that for each layer.
    pub fn inner_product(&self, other: &Self) -> f64 {
        let (pairs, width) = (self.rows as f64 * other.rows as f64, WIDTH as f64);
        let product = |(ours, theirs): (&[u32], &[u32])| {
            ours.iter()
                .zip(theirs)
                .map(|(a, b)| self.count(*a) as f64 * other.count(*b) as f64)
                .sum()
        };
        let mut products: Vec<f64> = self.layers().zip(other.layers()).map(product).collect();
        products.sort_unstable_by(f64::total_cmp);
        let median = products[LAYERS / 2 - 1].midpoint(products[LAYERS / 2]);
        ((median - pairs / width) / (1.0 - 1.0 / width)).clamp(0.0, products[0])
    }

    /// No value has more rows than this.
    pub(super) fn most_rows(&self) -> u64 {
        let fullest = self.layers().filter_map(|layer| layer.iter().max());
        fullest.map(|cell| self.count(*cell)).fold(self.rows, u64::min)
    }

    /// By how much a value's cells exceed the average cell: its rows, give or take the noise.
    pub(super) fn excess(&self, hash: u64) -> f64 {
        let sum: f64 = cells_of(hash).iter().map(|cell| f64::from(self.cells[*cell])).sum();
        sum / LAYERS as f64 - self.rows as f64 / WIDTH as f64
    }

    /// The variance of [`Self::excess`].
    pub(super) fn noise(&self) -> f64 {
        let mean = self.rows as f64 / WIDTH as f64;
        let squares: f64 = self.cells.iter().map(|cell| (f64::from(*cell) - mean).powi(2)).sum();
        squares / (self.cells.len() * LAYERS) as f64
    }

    fn layers(&self) -> impl Iterator<Item = &[u32]> {
        self.cells.chunks(WIDTH)
    }

    fn count(&self, cell: u32) -> u64 {
        if cell == u32::MAX { self.rows } else { cell.into() }
    }
}

//! The local index, its scan kernels and the shard service. Internal to Quadrat.

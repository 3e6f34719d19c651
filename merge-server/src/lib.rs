//! Plans SQL, fans it out, merges the replies and routes loads. Internal to Quadrat.

"""A seeded generator of valid ONNX graphs, and a shrinker for those that the compiler gets wrong."""

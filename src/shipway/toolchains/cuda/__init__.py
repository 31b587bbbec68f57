"""The CUDA toolkit and its libraries."""

"""Text algorithms. Most are Numba kernels over Arrow buffers, imported only where needed."""

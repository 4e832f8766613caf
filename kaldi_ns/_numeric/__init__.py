"""Array types, compilation, BLAS threads, and arithmetic that becomes vector code."""

"""The search algorithms. Pure: no files, no MPI, no Keras."""

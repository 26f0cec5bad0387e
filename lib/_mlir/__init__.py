"""The MLIR operations that open-source kernels build by hand, done on Dirk's own values."""

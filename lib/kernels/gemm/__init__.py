"""The matrix product, on which convolution and level-3 BLAS are built too."""

# Most products need none of these, so they are read only when they are first used.
__deferred__ = {
    "amax": "",
    "derivatives": "",
    "groups": "",
    "indexed": "",
    "recompute": "",
    "scales": "",
    "triangles": "",
    "views": "",
}

"""Attention by mma.sync, for every GPU from sm_80 on. It is written to be short, and needs no workspace.

A block of four warps keeps a tile of 64 rows, and walks along the blocks of columns that they see."""

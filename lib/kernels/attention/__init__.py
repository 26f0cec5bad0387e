"""Attention. The files here are what its kernels share, and each folder has the kernels of one family.

problem.py   the tensors, and each sequence's place in them
masks.py     which keys a query sees, and so which blocks a tile must visit
scores.py    what becomes of a dot product: the scale, the cap, the user's function and the bias
softmax.py   the online softmax"""

"""Attention: a drawer of seeded problems, a reference in f64, and the tests of each kernel against it."""

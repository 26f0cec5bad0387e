"""What a mixture of experts needs beside its grouped products.

Each token has `top_k` slots, and each chooses an expert. Sorted by expert, the slots are the products' rows."""

"""Studio: a local page on which to find runs, plans and batches, read them and decide."""

"""Studio: a local page that shows runs, plans, batches and the config."""

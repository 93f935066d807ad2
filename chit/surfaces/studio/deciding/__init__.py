"""The next steps that a view offers, as things that can be done on the page."""

"""One adapter a file: a command line in, a reply out."""

- id: chit-check
  name: chit check
  description: Find the faults in chit's config, routines and manifests, without calling an agent.
  entry: chit check --changed
  language: python
  files: \.json$
  # A commit that only deletes a routine file passes no file names, and still breaks the config.
  always_run: true
  require_serial: true

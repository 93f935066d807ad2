"""The template grammar and the published JSON Schemas, installed as `chit.grammar`."""

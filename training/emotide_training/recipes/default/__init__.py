"""The recipe of the default model. docs/model.md explains it."""

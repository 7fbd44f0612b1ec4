"""Commands: parse, call, print. Heavy libraries are imported inside a command, to keep `--help` quick."""

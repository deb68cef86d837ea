"""The `minidoop` subcommands, which Hadoop does not have."""

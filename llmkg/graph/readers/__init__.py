"""Readers that turn graph files into batches. Start at `files.read_files`."""

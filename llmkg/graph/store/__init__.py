"""The embedded store: `embedded` reads it and `writing` changes it. See docs/store.md."""

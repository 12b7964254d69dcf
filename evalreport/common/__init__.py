"""Plumbing that every package uses: errors, phrases, hashes, threads, caches and the plugin registries."""

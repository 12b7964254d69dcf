"""The built-in analyses. Like plugins, they use only the public API."""

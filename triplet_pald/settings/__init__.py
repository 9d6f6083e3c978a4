"""A survey's settings and wording, and study.toml, the file that holds them."""

"""Read batch scripts: their directives, and the shell code below them."""

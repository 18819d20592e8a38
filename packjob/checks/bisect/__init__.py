"""Find the smallest change that turns a good run into a bad one."""

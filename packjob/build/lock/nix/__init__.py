"""Run Nix, and lock a user's flake."""

"""Nix itself, and a flake of the user's."""

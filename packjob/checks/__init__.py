"""verify, diff and sbom."""

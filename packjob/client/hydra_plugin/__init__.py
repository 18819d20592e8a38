"""The launcher "packjob" of Hydra."""

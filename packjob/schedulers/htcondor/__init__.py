"""HTCondor, in the docker universe."""

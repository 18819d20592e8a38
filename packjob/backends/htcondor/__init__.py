"""HTCondor, in the docker, container and vanilla universes."""

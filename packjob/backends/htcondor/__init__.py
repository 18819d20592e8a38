"""Run jobs on HTCondor, in the docker, container and vanilla universes."""

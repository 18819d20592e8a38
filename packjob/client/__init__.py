"""Call Python functions on a site: the Executor, and the plugins for submitit and Hydra.

This runs in the user's own environment, from Python 3.9 on, and imports only cloudpickle and the
plugin's host. It leaves the work to a packjob process, and it travels to the job with the calls.
"""

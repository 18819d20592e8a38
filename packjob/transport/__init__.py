"""Run commands and move files on a site, which is this machine or a remote one."""

"""The schedulers, and the hosts on which they are reached."""

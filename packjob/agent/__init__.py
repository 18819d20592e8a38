"""The agent that runs inside the image: standard library only, on Python 3.8 and later."""

"""Start a command inside an image, with bubblewrap, Apptainer or Docker."""

"""One backend for each scheduler, and the code that several backends share."""

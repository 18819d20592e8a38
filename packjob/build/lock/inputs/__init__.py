"""Pin the inputs that come from the Hugging Face Hub or from a web address."""

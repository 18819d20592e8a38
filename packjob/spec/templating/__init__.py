"""Variables and the `{{...}}` templates that use them."""

"""The kinds of dependency file. Each gives its statements cheaply, and its demands in full."""
